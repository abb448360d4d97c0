"""A sequential test that one arm scores no worse than another, by more than a margin.

An arm is measured in rounds. A round runs every case at least once, and noisy cases more often.
How often is fixed before the round begins, so each round's mean is unbiased.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

Round = Mapping[str, Sequence[float]]
"""Scores by case."""

# Pocock's boundary: the same number of standard errors at every look. docs/benchmarks.md gives the
# share of runs that ship a loss all the same.
BOUNDARY = 2.2
_MOST_REPEATS = 3
_USUAL_VARIANCE, _PRIOR_TRIALS = 0.05, 2  # A case is taken to be this noisy until it shows more.


@dataclass(frozen=True)
class Estimate:
    loss: float
    error: float
    """The standard error over repeated trials of these same cases."""
    least_error: float
    """That which a loss of the whole margin would bring. Trials that all agree show no less."""

    @property
    def at_most(self) -> float:
        return self.loss + BOUNDARY * max(self.error, self.least_error)


def estimate(
    control: Sequence[Round], treated: Sequence[Round], weights: Mapping[str, float], margin: float
) -> Estimate:
    """Over the cases in `weights`, each of which has a score in both arms."""
    total, loss, variance, least = sum(weights.values()), 0.0, 0.0, 0.0
    for case, weight in weights.items():
        (before, a), (after, b) = _mean(control, case), _mean(treated, case)
        share = weight / total
        loss += share * (before - after)
        variance += share**2 * (a * _variance(control, case) + b * _variance(treated, case))
        least += share**2 * b * margin * (1 - margin)
    return Estimate(loss, math.sqrt(variance), math.sqrt(least))


def repeats(arms: Sequence[Sequence[Round]], cases: Sequence[str]) -> dict[str, int]:
    """For the next round, in proportion to each case's noise (Neyman's allocation)."""

    def noise(case: str) -> float:
        degrees = [max(0, sum(len(one.get(case, ())) for one in arm) - 1) for arm in arms]
        squares = sum(n * _variance(arm, case) for n, arm in zip(degrees, arms, strict=True) if n)
        prior = _PRIOR_TRIALS * _USUAL_VARIANCE
        return math.sqrt((squares + prior) / (sum(degrees) + _PRIOR_TRIALS))

    by_case = {case: noise(case) for case in cases}
    usual = median(by_case.values())
    return {case: min(_MOST_REPEATS, max(1, int(own / usual))) for case, own in by_case.items()}


def rounds_needed(error_of_one: float, room: float) -> int:
    """To show four times in five that a loss which lies `room` inside the margin does so."""
    return math.ceil(((BOUNDARY + 0.84) * error_of_one / room) ** 2)


def margin_supported(error_of_one: float, rounds: int) -> float:
    """The narrowest that so many rounds show four times in five, when nothing is lost."""
    return (BOUNDARY + 0.84) * error_of_one / math.sqrt(rounds)


def _mean(arm: Sequence[Round], case: str) -> tuple[float, float]:
    """With its variance, as a multiple of that of one trial."""
    scored = [one[case] for one in arm if one.get(case)]
    means = [sum(scores) / len(scores) for scores in scored]
    return sum(means) / len(means), sum(1 / len(scores) for scores in scored) / len(scored) ** 2


def _variance(arm: Sequence[Round], case: str) -> float:
    scores = [score for one in arm for score in one.get(case, ())]
    if len(scores) < 2:
        return 0.25  # The most that a score from 0 to 1 can have.
    mean = fmean(scores)
    return sum((score - mean) ** 2 for score in scores) / (len(scores) - 1)
