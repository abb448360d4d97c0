"""The leave-one-out study: a short pilot says where trials are worth paying for, then all arms run.

The pilot picks cases and arms, so its trials are evidence for none of them.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from optimizer.ablation import effects
from optimizer.ablation.arms import Arm, Kind, hiding
from optimizer.ablation.effects import LeftOut, Measure, Samples, compare_arm, corrected
from optimizer.ablation.result import Ablation
from optimizer.ablation.tool_use import tool_use
from optimizer.errors import Incomplete
from optimizer.evals.cases import Case
from optimizer.evaluation.comparison import MAX_ERROR_SHARE, ByCase
from optimizer.evaluation.trials import Trials
from optimizer.models.prices import Price
from optimizer.rollouts.concurrency import gather_all
from optimizer.surface.edits import Candidate
from optimizer.trace import Trace

PILOT_TRIALS = 2  # The fewest that can disagree.
OWN_CASES = 6  # So many, with every trial, settle whether an arm's own cases need it.
_BEHAVIOUR: tuple[Measure, ...] = ("score", "turns", "calls")  # Less text always costs less.

Plan = Mapping[Candidate, Mapping[str, int]]
"""How many trials each candidate gets of each case."""


@dataclass
class Study:
    trials: Trials
    cases: Sequence[Case]
    price: Price
    times: int
    thorough: bool = False
    """Whether every arm gets every trial, and every tool its own arm."""
    seed: int = 0
    on_plan: Callable[[str, int], None] = lambda stage, rollouts: None
    _attempts: list[tuple[Case, Trace]] = field(default_factory=list, init=False)

    def most_rollouts(self, arms: Sequence[Arm]) -> int:
        candidates = len({side for arm in arms for side in (arm.candidate, arm.control)})
        may_pool = not self.thorough and sum(arm.kind == "tools" for arm in arms) > 1
        if self.trials.deterministic:
            return len(self.cases) * (candidates + may_pool)
        # Splitting a pool costs its own arm, and a second baseline.
        return len(self.cases) * (self._pilot_times + self.times * (candidates + 2 * may_pool))

    async def run(self, arms: Sequence[Arm], tools: Sequence[str], empty: Ablation) -> Ablation:
        """Returns a copy of `empty` with the findings filled in."""
        first = arms[0].control
        self.on_plan("the pilot", len(self.cases) * self._pilot_times)
        pilot = await self.trials.by_case(first, self.cases, "pilot", self._pilot_times)
        _check_errors(len(self.cases) * self._pilot_times, sum(map(len, pilot.values())))
        unsteady = {name for name, found in pilot.items() if len({r.score for r in found}) != 1}
        arms, uncalled = self._pooled(self._with_own_cases(arms, pilot))

        samples = await self._measure(arms, unsteady, "arms", watched=first)
        once = self.trials.deterministic
        baselines = {arm.baseline: effects.means(samples[arm.control]) for arm in arms}
        found = {arm: compare_arm(arm, samples, once) for arm in arms}
        if any(map(_blames_pool, corrected(found))):
            samples = await self._measure(uncalled, unsteady, "parts")
            found |= {arm: compare_arm(arm, samples, once) for arm in uncalled}
        results = sorted(corrected(found), key=lambda one: get_args(Kind).index(one.kind))
        needed = [one.hidden[0] for one in results if len(one.hidden) == 1 and one.is_missed]
        uses = tool_use(tools, self._attempts, needed)
        findings = {"stopped": None, "baselines": baselines, "arms": results, "tools": uses}
        return empty.model_copy(update=findings)

    @property
    def _pilot_times(self) -> int:
        return 1 if self.trials.deterministic else min(PILOT_TRIALS, self.times)

    def _with_own_cases(self, arms: Sequence[Arm], pilot: ByCase) -> list[Arm]:
        callers: dict[str, Counter[str]] = defaultdict(Counter)
        for case in self.cases:
            called = [{call.tool for call in rollout.trace.calls} for rollout in pilot[case.id]]
            for tools in [*called, {call.tool for call in case.calls or ()}]:
                for tool in tools:
                    callers[tool][case.id] += 1
        # A case that fails anyway has nothing to lose, so it comes last.
        failing = {name for name, found in pilot.items() if not any(r.passed for r in found)}

        def own_cases(arm: Arm) -> tuple[str, ...]:
            names = [name for name in arm.own_cases if name in pilot]
            if arm.kind == "tools":
                names = [name for name, _ in callers[arm.name].most_common()]
                names.sort(key=failing.__contains__)
            return tuple(names[:OWN_CASES])

        return [replace(arm, own_cases=own_cases(arm)) for arm in arms]

    def _pooled(self, arms: list[Arm]) -> tuple[list[Arm], list[Arm]]:
        """Tools that nothing called are hidden together. Returns the arms, and the pool's parts."""
        uncalled = [arm for arm in arms if arm.kind == "tools" and not arm.own_cases]
        if self.thorough or len(uncalled) < 2:
            return arms, []
        pool = hiding([arm.name for arm in uncalled], uncalled[0].control)
        return [*(arm for arm in arms if arm.kind != "tools" or arm.own_cases), pool], uncalled

    def _plan(self, arms: Sequence[Arm], unsteady: set[str]) -> Plan:
        """Repeats go where they tell most: to the baselines, and to unsteady and own cases."""
        repeated: dict[Candidate, set[str]] = defaultdict(set)
        everywhere = {case.id for case in self.cases}
        for arm in arms:
            repeated[arm.control] = everywhere
            more = everywhere if self.thorough else {*unsteady, *arm.own_cases}
            repeated[arm.candidate] = repeated[arm.candidate] | more
        times = 1 if self.trials.deterministic else self.times
        return {
            candidate: {case.id: times if case.id in names else 1 for case in self.cases}
            for candidate, names in repeated.items()
        }

    def _in_order(self, plan: Plan) -> list[tuple[Candidate, Case]]:
        if self.trials.deterministic:  # A local model reuses the prompt of the rollout before.
            return [(candidate, case) for candidate in plan for case in self.cases]
        # All trials of a case run close together and shuffled, or a slow minute at the provider
        # would count as one arm's latency.
        order, chance = [], random.Random(self.seed)
        for case in self.cases:
            block = [(side, case) for side, times in plan.items() for _ in range(times[case.id])]
            order += chance.sample(block, len(block))
        return order

    async def _measure(
        self,
        arms: Sequence[Arm],
        unsteady: set[str],
        purpose: str,
        watched: Candidate | None = None,
    ) -> Mapping[Candidate, Samples]:
        plan = self._plan(arms, unsteady)
        order = self._in_order(plan)
        known = len(self.cases) * self.trials.deterministic  # The pilot was its baseline.
        self.on_plan("the arms" if watched else "each uncalled tool", len(order) - known)

        async def sample(candidate: Candidate, case: Case) -> dict[Measure, float] | None:
            [rollout] = await self.trials.run(candidate, [case], purpose)
            if rollout.error:
                return None
            if candidate == watched:
                self._attempts.append((case, rollout.trace))
            # A scorer counts any attempt at an expected call, even one at a tool that is not there.
            impossible = any(
                {one.tool for one in call.options} <= candidate.hidden for call in case.calls or ()
            )
            return {
                "score": 0.0 if impossible else rollout.score,
                "cost": self.price.cost(rollout.trace),
                "seconds": rollout.trace.seconds,
                "turns": len(rollout.trace.turns),
                "calls": len(rollout.trace.calls),
            }

        samples: dict[Candidate, dict[str, list[dict[Measure, float]]]] = {
            candidate: {case.id: [] for case in self.cases} for candidate in plan
        }
        results = await gather_all(sample(*job) for job in order)
        for (candidate, case), result in zip(order, results, strict=True):
            if result:
                samples[candidate][case.id].append(result)
        for candidate, found in samples.items():
            _check_errors(sum(plan[candidate].values()), sum(map(len, found.values())))
        return samples


def _blames_pool(arm: LeftOut) -> bool:
    return len(arm.hidden) > 1 and any(arm.changes[measure].real for measure in _BEHAVIOUR)


def _check_errors(asked: int, scored: int) -> None:
    if asked - scored > MAX_ERROR_SHARE * asked:
        raise Incomplete(
            f"{asked - scored} of one candidate's {asked} rollouts ended in errors, "
            "too many for a fair score."
        )
