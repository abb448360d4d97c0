"""A rollout, and the one protocol through which the search gets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel, Field

from optimizer.errors import Incomplete
from optimizer.evals.cases import PASS_THRESHOLD, Case
from optimizer.surface.edits import Candidate
from optimizer.trace import Trace


@dataclass(frozen=True, slots=True)
class Draw:
    """Identifies a trial. Within a run, the same draw gives the same rollout."""

    purpose: str
    test: str = ""
    index: int = 0


@dataclass(frozen=True, slots=True)
class Rollout:
    case_id: str
    trace: Trace
    score: float = 0.0
    error: str | None = None
    """An outage or a scorer's failure. It counts as a fail only if the candidate causes it."""

    @property
    def passed(self) -> bool:
        return self.score >= PASS_THRESHOLD


@dataclass(frozen=True)
class Reserve:
    """The part of the budget that the search must leave for the check."""

    rollouts: int
    usd_a_rollout: float
    before: int
    """The rollouts that were run before the search could begin."""
    spare: int = 0
    """Rollouts to leave besides, up to a quarter of those that the search could have."""


class Spent(BaseModel):
    rollouts: int
    usd: float
    unpriced: list[str] = Field(default=[], exclude_if=lambda models: not models)
    """The models whose price is unknown, and so is not in `usd`."""


class OutOfRollouts(Incomplete):
    """`budget.rollouts` is used up."""


class SearchBudgetUsed(Incomplete):
    """Only the reserve is left of the budget. The argument is the config key of the limit."""


class RolloutSource(Protocol):
    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        """Returns one for each case, in order. Raises Incomplete when no more can be run."""
