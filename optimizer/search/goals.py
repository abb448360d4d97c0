"""What it takes for a trial of an open case to count as mended."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from optimizer.evals.cases import Case
from optimizer.rollouts.rollout import Rollout
from optimizer.trace import Trace

SAME_COST = 1.1  # Two trials within a tenth of each other differ by wording, not by work.
SAME_SPENDING = 1.02


def work(trace: Trace, prompt_tokens: int | None) -> int:
    """The tokens that a rollout would have used behind a prompt of this size, or behind its own.

    It compares what agents did under candidates whose instructions differ in length.
    """
    shift = 0 if prompt_tokens is None else prompt_tokens - trace.prompt_tokens
    return max(1, sum(turn.usage.input + shift + turn.usage.output for turn in trace.turns))


@dataclass(frozen=True)
class Goal:
    """To pass the case, and for one that got dearer, to pass it within `max_work`."""

    case: Case
    max_work: float = math.inf
    prompt_tokens: int | None = 0
    """None where nothing regressed, and any saving counts."""

    @property
    def is_thrift(self) -> bool:
        return self.prompt_tokens is None

    @property
    def is_saving(self) -> bool:
        return self.max_work < math.inf

    def met(self, rollout: Rollout) -> bool:
        return rollout.passed and (
            not self.is_saving or work(rollout.trace, self.prompt_tokens) <= self.max_work
        )

    def tally(self, rollouts: Iterable[Rollout]) -> tuple[int, int]:
        """How many met the goal, and how many missed it."""
        met = [self.met(rollout) for rollout in rollouts]
        return sum(met), len(met) - sum(met)

    def compare(self, one: Rollout, other: Rollout) -> int:
        """1 when `one` did better, -1 when `other` did, else 0."""
        if not (self.is_saving and one.passed and other.passed):
            return one.passed - other.passed
        ratio = work(other.trace, self.prompt_tokens) / work(one.trace, self.prompt_tokens)
        same = SAME_SPENDING if self.is_thrift else SAME_COST
        return (ratio > same) - (ratio < 1 / same)
