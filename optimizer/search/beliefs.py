"""How likely it is that a case got worse, given a few noisy trials on each side."""

from functools import cache
from math import comb

Tally = tuple[int, int]
"""Trials that passed, and trials that failed."""

# A case's pass rate and how common it is. In published runs most cases nearly always pass or
# nearly always fail, and a fifth to a half of them flip.
_RATES = {0.04: 0.18, 0.3: 0.08, 0.55: 0.08, 0.8: 0.08, 0.97: 0.58}
# What a loss leaves of the pass rate, and how common that is.
_LOSSES = {0.1: 0.85, 0.5: 0.15}

SURE, UNLIKELY = 0.93, 0.12  # Between these, another trial is cheaper than a wrong guess.
_SUSPICIOUS = 1 / 12
MAX_TRIALS = 10  # Both sides together. A case that is still unclear by then is just flaky.


@cache
def chance_worse(before: Tally, after: Tally, prior: float) -> float:
    same = sum(w * _chance(before, rate) * _chance(after, rate) for rate, w in _RATES.items())
    could_fall = {rate: weight for rate, weight in _RATES.items() if rate > 0.5}
    worse = sum(
        weight * share * _chance(before, rate) * _chance(after, rate * left)
        for rate, weight in could_fall.items()
        for left, share in _LOSSES.items()
    ) / sum(could_fall.values())
    return prior * worse / (prior * worse + (1 - prior) * same)


def more_trials(before: Tally, after: Tally, prior: float) -> tuple[int, int]:
    """How many more trials each side should get: none once the matter is clear."""
    if sum(before) + sum(after) >= MAX_TRIALS:
        return 0, 0
    if not sum(before) or not sum(after):
        return int(not sum(before)), int(not sum(after))
    if not UNLIKELY < chance_worse(before, after, prior) < SURE:
        return 0, 0
    # After mixed results the doubt is about this side; after only failures, about the other.
    return int(not after[0] or sum(before) < sum(after) - 1), int(
        bool(after[0]) or sum(after) <= sum(before) + 1
    )


def looks_worse(before: Tally, after: Tally) -> bool:
    """It passed every trial, and now fails so many that chance would do it once in twelve."""
    trials, failures = sum(before) + sum(after), after[1]
    return not before[1] and comb(sum(after), failures) < _SUSPICIOUS * comb(trials, failures)


def _chance(tally: Tally, rate: float) -> float:
    return rate ** tally[0] * (1 - rate) ** tally[1]
