"""The rollouts so far, as the arrays that a regression takes."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from optimizer.search.effects.case_parts import CasePart
from optimizer.stats.likelihoods import Array, Design


class Observations:
    """The values of one measure, by case part and candidate number."""

    def __init__(self, parts: Iterable[CasePart]) -> None:
        self.parts = sorted(parts)
        self.groups = [[*same] for _, same in groupby(self.parts, lambda one: one[:3])]
        self.group_of = np.repeat(np.arange(len(self.groups)), [*map(len, self.groups)])
        self.strata = np.unique([one.stratum for one in self.parts], return_inverse=True)[1]
        self._rows = {(one.case, one.name, one.call): n for n, one in enumerate(self.parts)}
        self._cells: list[dict[int, int]] = [{} for _ in self.parts]
        self._moments = np.zeros((3, len(self.parts), 1), np.float32)
        self._candidates = np.zeros((len(self.parts), 1), int)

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
        return Design(self._moments, self._candidates, hits, self.strata)

    def positions(self, cases: Sequence[str]) -> Array:
        """Returns, by part, the position of its case in `cases`."""
        position = {case: number for number, case in enumerate(cases)}
        return np.array([position[part.case] for part in self.parts])
