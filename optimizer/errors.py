"""The ways in which Stripback stops. Each message says what happened, where, and what to do."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(Exception):
    """Something that the user must correct: a file, a key, a server that will not start."""


class Incomplete(Exception):
    """The job stopped before its end. What was paid for is stored, so running again resumes."""


class TooManyErrors(Incomplete):
    """An outage stopped the job. Its errors say nothing of any candidate, and are tried again."""


class Outage(Exception):
    """A provider or a server failed in passing. It is retried, and never counts as a score."""


class TaskTimeout(Outage):
    """A whole task ran out of time. Its text may be the cause, so a retry would hide a failure."""


class ScorerError(Exception):
    """A rollout could not be scored. It is recorded as an error, not as a wrong answer."""


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str], most: int = 15) -> str:
    """The fix for a name that is not among `known`, as a sentence."""
    names = list(known)
    if match := nearest(word, names):
        return f'Did you mean "{match}"?'
    return f"Use one of: {', '.join(names[:most])}{', …' if len(names) > most else ''}."


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def one_line(problem: object, most: int = 300) -> str:
    """Somebody else's error, cut to fit into one of our messages."""
    while isinstance(problem, BaseExceptionGroup):
        problem = problem.exceptions[0]
    text = " ".join(str(problem).split()).rstrip(".") or type(problem).__name__
    return text if len(text) <= most else text[:most] + "…"
