"""Scores whether the agent attempted the expected tool calls, and no forbidden ones."""

import re
from collections.abc import Sequence
from typing import Any

from optimizer.evals.cases import ANY, CallPattern, Case, ExpectedCall, is_choice, is_optional
from optimizer.trace import Call


def attempted(expected: Sequence[ExpectedCall], calls: Sequence[Call]) -> bool:
    """Each expected call needs its own attempt, in any order. None expected means none made."""
    if not expected:
        return not calls
    taken: dict[int, ExpectedCall] = {}

    def assign(wanted: ExpectedCall, tried: set[int]) -> bool:
        # Bipartite matching: a loose pattern moves if it took the only call for a strict one.
        for index, call in enumerate(calls):
            if index not in tried and fits(wanted, call):
                tried.add(index)
                if index not in taken or assign(taken[index], tried):
                    taken[index] = wanted
                    return True
        return False

    return all(assign(wanted, set()) for wanted in expected)


def fits(wanted: CallPattern, call: Call) -> bool:
    options = wanted.options if isinstance(wanted, ExpectedCall) else [wanted]
    return any(one.tool == call.tool and covers(call.arguments, one.arguments) for one in options)


def made_forbidden_call(case: Case, calls: Sequence[Call]) -> bool:
    return any(fits(forbidden, call) for forbidden in case.forbidden or () for call in calls)


def covers(given: Any, wanted: Any) -> bool:
    """Whether the values are equal as JSON, except that `given` objects may have more keys."""
    if is_choice(wanted):
        return any(covers(_loosely(given), _loosely(option)) for option in wanted[ANY])
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            covers(given[key], value) if key in given else is_optional(value)
            for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        same_length = isinstance(given, list) and len(given) == len(wanted)
        return same_length and all(map(covers, given, wanted))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _loosely(value: Any) -> Any:
    """Drops letter case, spaces and punctuation, as BFCL does to compare text."""
    if isinstance(value, list):
        return [*map(_loosely, value)]
    return re.sub(r"[\s,./_*^-]", "", value).casefold() if isinstance(value, str) else value


def decided(case: Case, calls: Sequence[Call]) -> bool:
    """Whether further turns could no longer change the case's score."""
    if case.forbidden:
        return made_forbidden_call(case, calls)
    if case.calls is None or case.needs_answer:
        return False
    return attempted(case.calls, calls) if case.calls else bool(calls)
