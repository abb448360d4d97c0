"""A candidate's fresh trials, and their figures."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from optimizer.errors import TooManyErrors
from optimizer.models.prices import Price
from optimizer.rollouts.agent_mix import SINGLE_AGENT, AgentMix
from optimizer.rollouts.rollout import Rollout
from optimizer.stats.intervals import wilson

ByCase = dict[str, list[Rollout]]
Rounds = Sequence[ByCase]
Measure = Callable[[Rollout], float]
MAX_ERROR_SHARE = 0.2  # With more trials missing, those that are left are no fair sample.
_BY_CHANCE = 1.5  # Standard errors. Three errors against none are more than that.


def pooled(rounds: Rounds) -> list[Rollout]:
    return [rollout for one in rounds for found in one.values() for rollout in found]


def means(rounds: Rounds, measure: Measure = lambda rollout: rollout.score) -> dict[str, float]:
    """By case, with each round counted once however often it ran the case. Errors are left out."""
    found: dict[str, list[float]] = {}
    for one in rounds:
        for name, rollouts in one.items():
            if values := [measure(rollout) for rollout in rollouts if not rollout.error]:
                found.setdefault(name, []).append(sum(values) / len(values))
    return {name: sum(values) / len(values) for name, values in found.items()}


def need_few_errors(rollouts: Sequence[Rollout], mix: AgentMix) -> None:
    for agent in mix.weights or [""]:
        own = [rollout for rollout in rollouts if mix.agent(rollout.case_id) == agent]
        errors = [rollout.error for rollout in own if rollout.error]
        if len(errors) > MAX_ERROR_SHARE * len(own):
            raise TooManyErrors(
                f"{len(errors)} of {len(own)} rollouts{f' of {agent}' if agent else ''} ended in "
                f"errors, too many for a fair score. The last: {errors[-1]}."
            )


@dataclass(frozen=True)
class Figures:
    """Means per task, in which each case counts once however many trials it had."""

    score: float
    interval: tuple[float, float]
    cost: float
    seconds: float
    turns: float
    cases: int

    @classmethod
    def of(
        cls,
        rounds: Rounds,
        price: Price,
        only: Collection[str] | None = None,
        mix: AgentMix = SINGLE_AGENT,
    ) -> "Figures | None":
        if only is not None:
            rounds = [{name: one[name] for name in one if name in only} for one in rounds]
        if not (scores := means(rounds)):
            return None

        def mean(measure: Measure) -> float:
            return fmean(mix.by_case(means(rounds, measure)))

        score, cases = fmean(mix.by_case(scores)), len({*map(mix.case_id, scores)})
        return cls(
            score=score,
            interval=wilson(score, cases),
            cost=mean(lambda rollout: price.cost(rollout.trace)),
            seconds=mean(lambda rollout: rollout.trace.seconds),
            turns=mean(lambda rollout: len(rollout.trace.turns)),
            cases=cases,
        )


@dataclass(frozen=True)
class Comparison:
    original: Rounds = ()
    candidate: Rounds = ()
    own_errors: int = 0
    """Errors that follow the candidate, and so count as its failures."""

    @classmethod
    def of(cls, original: Rounds, candidate: Rounds) -> "Comparison":
        """An outage strikes both sides alike. More errors than that are the candidate's doing."""
        sides = pooled(original), pooled(candidate)
        before, after = (sum(bool(rollout.error) for rollout in side) for side in sides)
        share = len(sides[1]) / (len(sides[0]) + len(sides[1]))
        spread = (share * (1 - share) * (before + after)) ** 0.5
        if after - share * (before + after) <= _BY_CHANCE * spread:
            return cls(original, candidate)
        # A case that only ever ends in errors, as when a filter refuses it, is nobody's failure.
        works = means(original)
        failed = [{name: _failed(one[name], name in works) for name in one} for one in candidate]
        return cls(original, failed, after - sum(bool(r.error) for r in pooled(failed)))

    @property
    def unscored(self) -> list[str]:
        scored = self.differences()
        return [name for one in self.candidate[:1] for name in one if name not in scored]

    def differences(self, measure: Measure = lambda rollout: rollout.score) -> dict[str, float]:
        """The candidate less the original, for each case that both were scored on."""
        before = means(self.original, measure)
        after: Mapping[str, float] = means(self.candidate, measure)
        return {name: mean - before[name] for name, mean in after.items() if name in before}


def _failed(rollouts: list[Rollout], counts: bool) -> list[Rollout]:
    return [replace(r, score=0.0, error=None) if r.error and counts else r for r in rollouts]
