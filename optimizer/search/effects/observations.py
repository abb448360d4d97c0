"""The rollouts so far, as the arrays that a regression takes."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from optimizer.search.effects.case_parts import Outcome
from optimizer.stats.likelihoods import Array, Design


class Observations:
    """Of one measure, by outcome and candidate. A candidate is known by its number."""

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self.outcomes = sorted(outcomes)
        self.groups = [[*same] for _, same in groupby(self.outcomes, lambda one: one[:3])]
        self.group_of = np.repeat(np.arange(len(self.groups)), [*map(len, self.groups)])
        self._rows = {(one.case, one.part, one.call): n for n, one in enumerate(self.outcomes)}
        self._cells: list[dict[int, int]] = [{} for _ in self.outcomes]
        self._moments = np.zeros((3, len(self.outcomes), 1), np.float32)
        self._candidates = np.zeros((len(self.outcomes), 1), int)

    def add(self, candidate: int, case: str, part: str, call: int, value: float) -> None:
        if (row := self._rows.get((case, part, call))) is None:
            return
        cell = self._cells[row].setdefault(candidate, len(self._cells[row]))
        if cell == self._candidates.shape[1]:
            self._moments = np.pad(self._moments, [(0, 0), (0, 0), (0, 1)])
            self._candidates = np.pad(self._candidates, [(0, 0), (0, 1)])
        self._moments[:, row, cell] += 1, value, value**2
        self._candidates[row, cell] = candidate

    def design(self, hits: Array) -> Design:
        """`hits` is by candidate and column."""
        return Design(self._moments, self._candidates, hits)

    def positions(self, cases: Sequence[str]) -> Array:
        """By outcome, that of its case."""
        position = {case: number for number, case in enumerate(cases)}
        return np.array([position[outcome.case] for outcome in self.outcomes])
