"""A rollout, and the one protocol through which the search gets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from optimizer.errors import Incomplete
from optimizer.evals.cases import Case
from optimizer.evals.scorers.registry import PASS_MARK
from optimizer.surface.edits import Candidate
from optimizer.trace import Trace


@dataclass(frozen=True, slots=True)
class Draw:
    """Which trial this is. Within a run, the same draw is the same rollout; any other is fresh."""

    purpose: str
    test: str = ""
    index: int = 0


@dataclass(frozen=True, slots=True)
class Rollout:
    case_id: str
    trace: Trace
    score: float = 0.0
    error: str | None = None
    """An outage or a scorer's failure. Not scored, unless errors follow its candidate."""

    @property
    def passed(self) -> bool:
        return self.score >= PASS_MARK


@dataclass(frozen=True)
class Reserve:
    """What the search must leave for the check."""

    rollouts: int
    usd_a_rollout: float
    before: int
    """The rollouts that were run before the search could begin."""


class SearchOver(Incomplete):
    """Only the reserve is left. Its argument is the key of the limit."""


class RolloutSource(Protocol):
    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        """One for each case, in the same order. Raises Incomplete when no more can be had."""
