"""95% confidence intervals. Trials of one case are not independent, so n counts cases."""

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
    """Returns Student's t interval for the mean."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return -math.inf, math.inf
    half = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - half, fmean(values) + half


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Returns a t interval for paired differences in score, with one pseudo-case added.

    It is half won and half lost. Without it, few or no differences would give a width near zero.
    """
    from scipy.special import stdtrit

    cases, mean = len(differences), fmean(differences)
    variance = (sum((d - mean) ** 2 for d in differences) + 1) / cases
    half = float(stdtrit(cases, 0.975)) * math.sqrt(variance / cases)
    return max(-1.0, mean - half), min(1.0, mean + half)


def detectable_loss(differences: Sequence[float], deterministic: bool = False) -> float:
    """Returns the smallest loss of score that this eval detects with 80% power.

    It is the larger of two limits: the noise of the paired trials, and the chance that a fault
    which touches some share of real tasks touches none of these cases.
    """
    cases = len(differences)
    if cases < 2:
        return 1.0
    noise = (_Z + NormalDist().inv_cdf(_POWER)) * stdev(differences) / math.sqrt(cases)
    # A deterministic agent must lose two cases, which has 80% probability if three are expected.
    unseen = 3 / cases if deterministic else 1 - (1 - _POWER) ** (1 / cases)
    return min(1.0, max(noise, unseen))
