"""The statistics of an ablation: each arm's effects, and whether noise could explain them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, get_args

from optimizer.evals.scorers.registry import PASS_THRESHOLD
from optimizer.stats.intervals import mean_interval, paired_interval

Measure = Literal["score", "cost", "seconds", "turns", "calls"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
Samples = Mapping[str, Sequence[Mapping[Measure, float]]]
"""By case, the figures of each trial that ended without an error."""

ALPHA = 0.05  # For each measure, the chance that noise alone gets any arm marked.
_ROUNDING = 1e-9  # Means of the same values can differ by this share of them.


@dataclass(frozen=True)
class Effect:
    """The mean per task without the part, less that with it, paired by case."""

    change: float
    interval: tuple[float, float] | None
    """Of this arm alone, with no correction. One case gives none."""
    control: float
    """The baseline's mean on the same cases."""
    p: float
    real: bool = False


@dataclass(frozen=True)
class OwnCases:
    """Passes and trials on an arm's own cases.

    A loss on four cases drowns in the noise of fifty, so these are also tested apart.
    """

    cases: tuple[str, ...]
    with_it: tuple[int, int]
    without: tuple[int, int]
    p: float
    real: bool = False


@dataclass(frozen=True)
class Contrast:
    """An arm against its baseline."""

    cases: int
    effects: Mapping[Measure, Effect]
    own: OwnCases | None


def case_means(samples: Samples, measure: Measure) -> dict[str, float]:
    return {name: fmean(s[measure] for s in found) for name, found in samples.items() if found}


def contrast(
    arm: Samples, control: Samples, own_cases: Sequence[str] = (), deterministic: bool = False
) -> Contrast:
    """At least one case must have been scored on both sides."""
    paired = [name for name in arm if arm[name] and control[name]]
    effects = {}
    for measure in MEASURES:
        after, before = (case_means(side, measure) for side in (arm, control))
        effects[measure] = _effect([(after[name], before[name]) for name in paired], measure)
    own = _own_cases(arm, control, [name for name in own_cases if name in paired])
    if deterministic:
        # Its arms run one after another, so a drift in speed would pass for an effect.
        # And its only trial of a case is the one that picked the case.
        effects["seconds"] = replace(effects["seconds"], p=1.0)
        own = own and replace(own, p=1.0)
    return Contrast(len(paired), effects, own)


def corrected(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Returns them with `p` adjusted for the number of arms, and `real` set."""
    by_measure = {m: iter(holm([c.effects[m].p for c in contrasts])) for m in MEASURES}
    on_own = iter(holm([c.own.p for c in contrasts if c.own]))
    marked = []
    for found in contrasts:
        effects = {
            measure: replace(effect, p=(p := next(by_measure[measure])), real=p <= ALPHA)
            for measure, effect in found.effects.items()
        }
        own = found.own and replace(found.own, p=(p := next(on_own)), real=p <= ALPHA)
        marked.append(Contrast(found.cases, effects, own))
    return marked


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment. It holds although arms that share a baseline are not independent."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = min(1.0, max(floor, (len(p_values) - rank) * p_values[index]))
    return adjusted


def _effect(pairs: Sequence[tuple[float, float]], measure: Measure) -> Effect:
    differences = [0.0 if math.isclose(a, b, rel_tol=_ROUNDING) else a - b for a, b in pairs]
    change, control, cases = fmean(differences), fmean(b for _, b in pairs), len(pairs)
    if cases < 2:
        return Effect(change, None, control, p=1.0)
    if measure == "score":
        interval = paired_interval(differences)
        return Effect(change, interval, control, _p_value(change, interval, freedom=cases))
    interval = mean_interval(differences)
    # Equal differences have no spread, but a few tossed coins often land alike too.
    all_alike = min(1.0, 2 * 0.5 ** sum(map(bool, differences)))
    return Effect(change, interval, control, max(all_alike, _p_value(change, interval, cases - 1)))


def _p_value(change: float, interval: tuple[float, float], freedom: int) -> float:
    """Derives p from Student's interval, so that the two never contradict each other."""
    from scipy.special import stdtr, stdtrit

    half = max(change - interval[0], interval[1] - change)  # A score's is cut at one end.
    if half <= 0:
        return float(change == 0)
    return 2 * float(stdtr(freedom, -abs(change) / half * stdtrit(freedom, 0.975)))


def _own_cases(arm: Samples, control: Samples, names: Sequence[str]) -> OwnCases | None:
    if not names:
        return None
    without, with_it = (
        [(sum(s["score"] >= PASS_THRESHOLD for s in side[name]), len(side[name])) for name in names]
        for side in (arm, control)
    )
    chance = _chance_of_so_few(without, with_it)
    return OwnCases(tuple(names), _total(with_it), _total(without), chance)


def _total(tallies: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return sum(passes for passes, _ in tallies), sum(trials for _, trials in tallies)


def _chance_of_so_few(
    without: Sequence[tuple[int, int]], with_it: Sequence[tuple[int, int]]
) -> float:
    """An exact permutation test of so few passes without, stratified by case."""
    chances = [1.0]  # By the number of passes without.
    for (passed, drawn), (others_passed, others) in zip(without, with_it, strict=True):
        passes, trials = passed + others_passed, drawn + others
        before, chances = chances, [0.0] * (len(chances) + drawn)
        for here in range(drawn + 1):
            ways = math.comb(passes, here) * math.comb(trials - passes, drawn - here)
            for so_far, chance in enumerate(before):
                chances[so_far + here] += chance * (ways / math.comb(trials, drawn))
    return min(1.0, sum(chances[: _total(without)[0] + 1]))
