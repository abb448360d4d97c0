"""Step 6: confirms each addition on fresh trials with and without it, whatever the model says.

The model picks the best of many ideas from the same trials that it rates them on, and the check
only bounds the loss. Neither shows that an addition does any good.
"""

import math
from collections.abc import Callable, Sequence
from itertools import cycle, islice

import numpy as np

from optimizer.rollouts.rollout import Rollout, SearchBudgetUsed
from optimizer.search.failure_clusters import LOWER_SCORE
from optimizer.search.problem import Problem
from optimizer.search.result_types import Refusal
from optimizer.search.sweeps import Sweeps
from optimizer.stats.likelihoods import Array
from optimizer.stats.noninferiority import BOUNDARY
from optimizer.surface.edits import Edit

LOOKS = (6, 12, 24, 48)  # The pairs of trials after which the test may end.


class Additions:
    def __init__(self, problem: Problem, sweeps: Sweeps, known: Sequence[Edit]) -> None:
        """`known` are the edits that the last run kept, which have had such a test."""
        self._problem, self._sweeps, self._pool = problem, sweeps, sweeps.pool
        self._confirmed = {*sweeps.pool.numbers(known)}
        self.refused: dict[Edit, Refusal] = {}

    def unconfirmed(self, subset: Array) -> list[int]:
        added = np.flatnonzero(subset & ~self._pool.is_original).tolist()
        return [number for number in added if number not in self._confirmed]

    async def confirm(self, subset: Array) -> None:
        """Tests the subset's additions in turn, and rules out the first that is not confirmed."""
        for number in self.unconfirmed(subset):
            sides = np.array([subset, self._pool.without(subset, [number])])
            cases, measure = self._claim(sides)
            try:
                gains = await self._gains(sides, cases, measure)
            except SearchBudgetUsed:
                self._refuse(number, cases, "the budget left no room to confirm that it helps")
                raise
            if not self._is_shown(gains):
                better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
                pairs = f"{better} of {len(gains)} fresh pairs of trials, and worse in {worse}"
                self._refuse(number, cases, f"it did better in only {pairs}")
                break
            self._confirmed.add(number)

    def _refuse(self, number: int, cases: list[str], reason: str) -> None:
        edit = self._pool.edits[number]
        self.refused[edit] = Refusal.of(edit, ground="unconfirmed", reason=reason, cases=cases)
        self._sweeps.rule_out(number)

    def _claim(self, sides: Array) -> tuple[list[str], Callable[[Rollout], float]]:
        """Returns the cases that should gain most, and what they should gain: score or cost."""
        prediction, rules = self._sweeps.prediction, self._problem.rules
        scores, costs = (prediction.by_case(name, sides) for name in ("score", "cost"))
        gains, savings = scores[0] - scores[1], costs[1] - costs[0]
        is_saving = gains.max() < min(LOWER_SCORE, savings.max())
        expected = savings if is_saving else gains
        order = np.argsort(-expected, kind="stable")
        cases = [prediction.cases[n] for n in order if expected[n] >= expected.max() / 2]
        return cases, lambda r: -rules.price.cost(r.trace) if is_saving else r.score

    async def _gains(
        self, sides: Array, cases: Sequence[str], measure: Callable[[Rollout], float]
    ) -> list[float]:
        gains, done, names = list[float](), 0, cycle(cases)
        for pairs in [len(cases)] if self._problem.rules.deterministic else LOOKS:
            batch, done = [*islice(names, pairs - done)], pairs
            found = zip(*await self._sweeps.run((side, batch) for side in sides), strict=True)
            gains += [measure(a) - measure(b) for a, b in found if not (a.error or b.error)]
            if self._is_shown(gains) or (pairs > LOOKS[0] and sum(gains) <= 0):
                break
        return gains

    def _is_shown(self, gains: Sequence[float]) -> bool:
        """A sign-flip test. The trials of a deterministic agent are exact."""
        error = 0 if self._problem.rules.deterministic else math.hypot(*gains)
        return sum(gains) > BOUNDARY * error
