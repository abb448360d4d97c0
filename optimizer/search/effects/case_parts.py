"""Splits a case into parts that pass or fail apart: each expected call, and each argument."""

from collections.abc import Iterator
from typing import NamedTuple

from optimizer.evals.cases import Case
from optimizer.evals.scorers.expected_calls import covers, fits
from optimizer.rollouts.rollout import Rollout

CHOICE, REST = "(tool)", "(rest)"


class CasePart(NamedTuple):
    """A case's score is the product of its parts' scores. The first three fields name a group."""

    agent: str
    tools: tuple[str, ...]
    name: str
    """An argument's name, `CHOICE` or `REST`."""
    case: str
    call: int = 0

    @property
    def stratum(self) -> str:
        """Parts that fail about as often. An agent may often miss the tool, and never an argument.

        If they shared a prior, the model would explain the usual failures with effects.
        """
        return f"{self.agent} {self.name if self.name in (CHOICE, REST) else '(argument)'}"


def parts_of(case: Case, agent: str, tools: tuple[str, ...]) -> list[CasePart]:
    """`tools` are those that the case calls or should call."""
    found = [
        CasePart(agent, (call.tool,), part, case.id, number)
        for number, call in enumerate(case.calls or ())
        for part in (CHOICE, *(() if call.others else call.arguments))
    ]
    is_one_call = len(case.calls or ()) == 1 and not (case.needs_answer or case.limits_calls)
    return found if is_one_call else [*found, CasePart(agent, tools, REST, case.id)]


def observed(case: Case, rollout: Rollout) -> Iterator[tuple[str, int, float]]:
    """Yields the name, the call's position and the score of each part that the rollout reached."""
    all_right = True
    for number, wanted in enumerate(case.calls or ()):
        tries = [call for call in rollout.trace.calls if call.tool == wanted.tool]
        if wanted.others:
            tries = [call for call in rollout.trace.calls if fits(wanted, call)]
        yield CHOICE, number, float(bool(tries))
        checks = {} if wanted.others else wanted.arguments
        marks = [[covers(call.arguments, {k: v}) for k, v in checks.items()] for call in tries]
        best = max(marks, key=sum, default=[])
        yield from ((name, number, float(mark)) for name, mark in zip(checks, best, strict=False))
        all_right = all_right and bool(tries) and all(best)
    if all_right:
        yield REST, 0, rollout.score
