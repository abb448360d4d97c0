"""Step 8: the final comparison, its figures and its verdict."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from optimizer.errors import Incomplete
from optimizer.evals.cases import Case
from optimizer.models.prices import Price
from optimizer.rollouts.mix import ALONE, Mix
from optimizer.rollouts.rollout import Rollout
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.intervals import mean_interval, paired_interval, wilson
from optimizer.search.state import Search
from optimizer.surface.edits import Candidate

Verdict = Literal["improved", "unchanged", "regressed", "incomplete"]
ByCase = dict[str, list[Rollout]]
MAX_ERROR_SHARE = 0.2  # With more trials missing, those that are left are no fair sample.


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
        cls, trials: ByCase, price: Price, only: Collection[str] | None = None, mix: Mix = ALONE
    ) -> "Figures | None":
        scored = {
            name: found
            for name, found in trials.items()
            if found and (only is None or name in only)
        }
        if not scored:
            return None

        def mean(measure: Callable[[Rollout], float]) -> float:
            means = {name: fmean(map(measure, found)) for name, found in scored.items()}
            return fmean(mix.by_case(means))

        score, cases = mean(lambda rollout: rollout.score), len({*map(mix.case_id, scored)})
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
    original: ByCase
    stripped: ByCase
    optimized: ByCase

    @property
    def unscored(self) -> list[str]:
        return [
            name for name, found in self.optimized.items() if not (found and self.original[name])
        ]

    def differences(
        self, measure: Callable[[Rollout], float] = lambda r: r.score
    ) -> dict[str, float]:
        """Optimized less original, for each case that both were scored on."""
        return {
            name: fmean(map(measure, found)) - fmean(map(measure, self.original[name]))
            for name, found in self.optimized.items()
            if found and self.original[name]
        }


async def measure(
    search: Search, candidate: Candidate, cases: Sequence[Case], purpose: str, times: int
) -> ByCase:
    found = await search.trials.by_case(candidate, cases, purpose, times)
    for agent in search.mix.weights or [""]:
        own = search.mix.of_agent(agent, found)
        asked = len(own) * (1 if search.trials.deterministic else times)
        if (errors := asked - sum(map(len, own.values()))) > MAX_ERROR_SHARE * asked:
            whose = f" of {agent}" if agent else ""
            raise Incomplete(
                f"{errors} of {asked} rollouts{whose} ended in errors, too many for a fair score."
            )
    return found


async def compare(search: Search, cases: Sequence[Case], trials: int) -> Comparison:
    plan = [(search.original, trials), (search.incumbent, trials)]
    plan += [(search.stripped, 1)] if search.kept else []  # Else the optimized is the stripped.
    found = await side_by_side(
        measure(search, candidate, cases, "final", times) for candidate, times in plan
    )
    return Comparison(original=found[0], stripped=found[-1], optimized=found[1])


def verdict(
    comparison: Comparison, worse: Collection[str], price: Price, mix: Mix = ALONE
) -> Verdict:
    """`worse` are the cases that are confirmed worse, other than by a refusal on cost."""
    changes = comparison.differences()
    low, high = paired_interval(mix.by_case(changes))
    each = ([*mix.of_agent(agent, changes).values()] for agent in mix.weights)
    if high < 0 or worse or any(paired_interval(own)[1] < 0 for own in each if own):
        return "regressed"
    costs = mix.by_case(comparison.differences(lambda rollout: price.cost(rollout.trace)))
    prompts = mix.by_case(comparison.differences(lambda rollout: rollout.trace.prompt_tokens))
    # A shorter prompt is no accident of the trials, so then the mean alone may speak.
    cheaper = mean_interval(costs)[1] < 0 or (sum(costs) < 0 and sum(prompts) < 0)
    return "improved" if cheaper or low > 0 else "unchanged"
