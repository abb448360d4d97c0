"""Scores whether a reply states the expected answer: a text, a number, or rows in any order."""

import re
from typing import Any

from optimizer.evals.cases import Case
from optimizer.evals.scorers.answer_rows import states_rows
from optimizer.evals.scorers.normalize import (
    Tolerance,
    counts_as_digits,
    fold,
    normalize_dates,
    tokens,
)
from optimizer.trace import Trace

_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
# "No" counts only where it stands alone, so that "I have no idea" is not a verdict.
_VERDICT = re.compile(
    r"""(?P<negated>(?:\bnot|n['\u2019]t)\ [*_`"']*)?
        (?<![^\W_])(?P<word>(?:yes|true|false)(?![^\W_])
          | no(?=[*_`"']*\ *(?:[,;:!()\u2013\u2014]|\.(?!\ ?\d)|-\ |because\b|$)))""",
    re.M | re.X,
)
_QUESTION_REPEATED = re.compile(r"\b(?:yes or no|true or false)\b")
# In capitals these are grades, states or countries. In lower case they are common words.
_ALSO_WORDS = {"A", "I", "IN", "OR", "ME", "US", "IT", "IS", "AT", "BE", "TO", "AS", "ON", "AN"}
_NUMBERED = re.compile(r"^[ \t]*\d{1,3}[.)](?=[ \t]+\S)", re.M)


def score_answer(case: Case, reply: str, _: Trace) -> float:
    """Beside a judge or a function, `answer` is only their reference and is not matched."""
    return bool(case.judge or case.scorer) or states(reply, case.answer, case.tolerance)


def states(reply: str, expected: Any, tolerance: object = None) -> bool:
    within = Tolerance.parse(tolerance)
    if isinstance(expected, list | dict):
        rows = expected if isinstance(expected, list) else [expected]
        return any(states_rows(text, rows, within) for text in {reply, normalize_dates(reply)})
    written = str(expected).strip()
    if fold(reply).strip() == fold(written):
        return True
    if (truth := _TRUTH.get(fold(written).rstrip("."))) is not None:
        return _verdict(fold(reply)) == truth
    if written in _ALSO_WORDS:
        return bool(re.search(rf"\b{written}\b", reply)) or tokens(reply) == tokens(written)
    if not tokens(written):
        return fold(written) in fold(reply).rstrip(". ")
    if len(_NUMBERED.findall(reply)) > 1 and not _NUMBERED.search(written):
        reply = _NUMBERED.sub("", reply)  # A list's numbering is not part of the answer.
    in_digits = normalize_dates(written), normalize_dates(counts_as_digits(reply))
    return any(within.find(*map(tokens, pair)) for pair in [(written, reply), in_digits])


def _verdict(reply: str) -> bool | None:
    first = _VERDICT.search(_QUESTION_REPEATED.sub("", reply))
    return None if first is None else _TRUTH[first["word"]] != bool(first["negated"])
