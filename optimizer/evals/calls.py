"""Whether the agent attempted the expected tool calls."""

from collections.abc import Sequence
from typing import Any

from optimizer.evals.cases import Case, ExpectedCall
from optimizer.trace import Call


def attempted(expected: Sequence[ExpectedCall], calls: Sequence[Call]) -> bool:
    """Each expected call needs its own attempt, in any order. None expected means none made."""
    if not expected:
        return not calls
    taken: dict[int, ExpectedCall] = {}

    def place(wanted: ExpectedCall, tried: set[int]) -> bool:
        # A loose expectation gives way when it holds the only call that fits a strict one.
        for index, call in enumerate(calls):
            if index not in tried and fits(wanted, call):
                tried.add(index)
                if index not in taken or place(taken[index], tried):
                    taken[index] = wanted
                    return True
        return False

    return all(place(wanted, set()) for wanted in expected)


def fits(wanted: ExpectedCall, call: Call) -> bool:
    return wanted.tool == call.tool and covers(call.arguments, wanted.arguments)


def covers(given: Any, wanted: Any) -> bool:
    """Equal as JSON, but that an object may have more keys than those wanted."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            key in given and covers(given[key], value) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        return (
            isinstance(given, list)
            and len(given) == len(wanted)
            and all(map(covers, given, wanted))
        )
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def decided(case: Case, calls: Sequence[Call]) -> bool:
    """Whether further turns could no longer change the case's score."""
    if case.calls is None or case.needs_answer:
        return False
    return attempted(case.calls, calls) if case.calls else bool(calls)
