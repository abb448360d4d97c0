"""95% intervals. Trials of one case are not independent, so the number of cases is n."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

_Z = NormalDist().inv_cdf(0.975)
_POWER = 0.8


def wilson(score: float, cases: int) -> tuple[float, float]:
    spread = _Z**2 / cases
    centre = (score + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (score * (1 - score) + spread / 4)) / (1 + spread)
    return max(0.0, min(score, centre - half)), min(1.0, max(score, centre + half))


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Student's, for paired differences."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return -math.inf, math.inf
    half = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - half, fmean(values) + half


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """For differences in score. Where none or few differ, Student's alone would claim certainty.

    So one imagined case is added, half of it won and half lost.
    """
    from scipy.special import stdtrit

    cases, mean = len(differences), fmean(differences)
    variance = (sum((d - mean) ** 2 for d in differences) + 1) / cases
    half = float(stdtrit(cases, 0.975)) * math.sqrt(variance / cases)
    return max(-1.0, mean - half), min(1.0, mean + half)


def detectable_loss(differences: Sequence[float], deterministic: bool = False) -> float:
    """The smallest loss of score that this eval would show four times in five.

    It is the larger of two limits: the noise of the paired trials, and the chance that a fault
    which touches some share of real tasks touches none of these cases.
    """
    cases = len(differences)
    if cases < 2:
        return 1.0
    noise = (_Z + NormalDist().inv_cdf(_POWER)) * stdev(differences) / math.sqrt(cases)
    # A deterministic agent must lose two cases. Four times in five, three expected gives two.
    unseen = 3 / cases if deterministic else 1 - (1 - _POWER) ** (1 / cases)
    return min(1.0, max(noise, unseen))
