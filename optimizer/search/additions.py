"""Step 6: confirms each addition on fresh trials with and without it, whatever the model says.

The model picks the best of many ideas from the same trials that it rates them on, and the check
only bounds the loss. Neither shows that an addition does any good.
"""

import math
from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from optimizer.evaluation.comparison import Measure
from optimizer.search.problem import Problem
from optimizer.search.result_types import Refusal
from optimizer.search.sweeps import Sweeps
from optimizer.stats.likelihoods import Array
from optimizer.stats.noninferiority import BOUNDARY
from optimizer.surface.edits import Edit

LOOKS = (6, 12, 24, 48)  # The pairs of trials after which the test may end.
_MINOR = 0.25  # Of an addition's larger gain. A smaller one beside it is not tested.


class Additions:
    def __init__(self, problem: Problem, sweeps: Sweeps, known: Sequence[Edit]) -> None:
        """`known` are the edits that the last run kept, which `Sweeps.retest` runs in and out."""
        self._problem, self._sweeps, self._pool = problem, sweeps, sweeps.pool
        self._confirmed = {*sweeps.pool.numbers(known)}
        self.refused: dict[Edit, Refusal] = {}

    def unconfirmed(self, subset: Array) -> list[int]:
        added = np.flatnonzero(subset & ~self._pool.is_original).tolist()
        return [number for number in added if number not in self._confirmed]

    async def confirm(self, subset: Array) -> None:
        """Tests the subset's additions in turn, up to the first that is not confirmed."""
        for number in self.unconfirmed(subset):
            edit = self._pool.edits[number]
            is_first_test = self.refused.pop(edit, None) is None
            reason, gets_another_test = "the budget left no room to confirm that it helps", False
            try:
                reason = await self._objection(subset, number)
                if reason and is_first_test:
                    gets_another_test = await self._lacked_another(subset, number)
            finally:  # The budget may end either step.
                if reason:
                    self.refused[edit] = Refusal.of(edit, ground="unconfirmed", reason=reason)
                if reason and not gets_another_test:
                    self._sweeps.rule_out(number)
            if reason:
                break
            self._confirmed.add(number)

    async def _objection(self, subset: Array, number: int) -> str:
        """Returns nothing if the addition brings one of the gains that it is chosen for."""
        sides, results = np.array([subset, self._pool.without(subset, [number])]), []
        for cases, measure in self._claims(sides):
            if self._is_shown(gains := await self._gains(sides, cases, measure)):
                return ""
            better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
            results.append(f"{better} of {len(gains)} pairs of trials, and worse in {worse}")
        return f"it did better in only {results[0]}"

    async def _lacked_another(self, subset: Array, number: int) -> bool:
        """Searches on, and returns whether it is then chosen beside other additions."""
        await self._sweeps.explore()
        chosen = self._sweeps.choice().subset
        return bool(chosen[number] and (chosen & ~subset & ~self._pool.is_original).any())

    def _claims(self, sides: Array) -> list[tuple[list[str], Measure]]:
        """Returns what it should gain, score or cost or both, with the cases that gain most."""
        prediction, price = self._sweeps.prediction, self._problem.rules.price
        scores, costs = (prediction.by_case(name, sides) for name in ("score", "cost"))
        saved = np.diff(prediction.cost(sides))[0] / prediction.original_cost
        claims: list[tuple[float, Array, Measure]] = [
            (-np.diff(prediction.score(sides))[0], scores[0] - scores[1], lambda r: r.score),
            (
                self._problem.config.rate * saved,
                costs[1] - costs[0],
                lambda r: -price.cost(r.trace),
            ),
        ]
        claims.sort(key=lambda claim: -claim[0])
        return [
            ([prediction.cases[n] for n in _largest(by_case)], measure)
            for worth, by_case, measure in claims
            if worth >= min(claims[0][0], _MINOR * claims[0][0])
        ]

    async def _gains(self, sides: Array, cases: Sequence[str], measure: Measure) -> list[float]:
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


def _largest(gains: Array) -> Array:
    """Returns the positions of those that reach half of the largest, in order of size."""
    order = np.argsort(-gains, kind="stable")
    return np.asarray(order[gains[order] >= min(gains.max(), gains.max() / 2)])
