"""A rollout, and the one protocol through which the search gets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from optimizer.evals.cases import Case
from optimizer.evals.scoring import PASS_MARK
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
    """An outage or a scorer's failure. Such a rollout stays outside every score."""

    @property
    def passed(self) -> bool:
        return self.score >= PASS_MARK


class RolloutSource(Protocol):
    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        """One for each case, in the same order. Raises Incomplete when no more can be had."""
