"""The fitted model's predictions of score, cost and latency for any subset of the edits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optimizer.search.effects.edit_pool import EditPool
from optimizer.search.effects.exposure import Exposure
from optimizer.search.effects.priors import Column
from optimizer.stats.likelihoods import Array
from optimizer.stats.single_effects import Posterior

# The first is under a half, as two columns may share one effect.
LIKELY, PROBABLE, SURE = 0.3, 0.8, 0.95
# An argument that comes right in a case that fails on another one would pass a case like it.
# So where edits are weighed, no part of a case counts as less likely right than this.
_PART_FLOOR = 0.25


@dataclass(frozen=True)
class Prediction:
    pool: EditPool
    columns: Sequence[Column]
    helps_at_most: Array
    """By edit: even odds for one that no rollout had, and 0 for one that is ruled out."""
    cases: Sequence[str]
    weights: Array
    agents: Array
    posteriors: Mapping[str, Posterior]
    """Of `score` and `cost`, and of `seconds` where those are limited."""
    positions: Mapping[str, Array]
    groups: Mapping[str, Array]
    """By measure and part, as are the positions of the cases."""
    diffuse: float
    """The share of the score that the original text is worth beyond its single effects."""
    sent_token_cost: float
    """What a token of text adds to a task's cost if it is in every request."""
    exposure: Exposure | None
    """None where no agent defers tools."""
    cost_unit: float
    usual_seconds: float
    stakes: Array | None = None
    """By case, the share of tasks that fail with it, where recorded steps stand for tasks."""

    def by_case(
        self, measure: str, subsets: Array, columns: Array | None = None, floor: float = 0
    ) -> Array:
        """Predicts by subset and case. With `columns`, only those have an effect."""
        some = np.arange(len(self.columns)) if columns is None else columns
        hits = self.pool.hits(subsets, [self.columns[number] for number in some.tolist()])
        levels = self.posteriors[measure].predict(hits, some)
        if floor:
            levels += self._is_a_part * floor * (1 - levels)
        order = np.argsort(self.positions[measure], kind="stable")
        starts = np.searchsorted(self.positions[measure][order], np.arange(len(self.cases)))
        found: Array = np.multiply.reduceat(levels[:, order], starts, 1)
        return found

    def score(self, subsets: Array, columns: Array | None = None, floor: float = 0) -> Array:
        if self.stakes is None:
            found: Array = self.by_case("score", subsets, columns, floor) @ self.weights
        else:
            both = np.vstack([subsets, self.pool.is_original])
            scores = self.by_case("score", both, columns, floor)
            found = scores[-1] @ self.weights + (scores[:-1] - scores[-1]) @ self.stakes
        return found * (1 - self.diffuse * self.pool.missing_share(subsets) * (columns is None))

    def cost(self, subsets: Array, columns: Array | None = None) -> Array:
        work = self.by_case("cost", subsets, columns) @ self.weights * self.cost_unit
        text = self.pool.size(subsets, self.exposure) + self._held_tokens
        found: Array = work + self.sent_token_cost * text
        return found

    @cached_property
    def text_costs(self) -> Array:
        """By edit, what its text adds to a task's cost. Text that is never loaded adds nothing."""
        sent = self.exposure.of(self.pool.edits) if self.exposure else self.pool.tokens
        return np.asarray(self.sent_token_cost * sent)

    @cached_property
    def _held_tokens(self) -> float:
        held = self.pool.held
        return float(self.exposure.of(held.edits).sum()) if self.exposure else held.tokens

    def seconds(self, subsets: Array) -> Array:
        """Unless latency was fitted, it is taken to be proportional to the cost."""
        if "seconds" not in self.posteriors:
            work = self.by_case("cost", np.vstack([subsets, self.pool.is_original])) @ self.weights
            return np.asarray(self.usual_seconds * work[:-1] / work[-1])
        return np.asarray(self.by_case("seconds", subsets) @ self.weights)

    def worth(self, subsets: Array, rate: float, columns: Array | None = None) -> Array:
        """The keep rule as a number: score, less `rate` times the cost as a share of today's."""
        found: Array = self.score(subsets, columns, _PART_FLOOR)
        return found - rate * self.cost(subsets, columns) / self.original_cost

    @cached_property
    def original_cost(self) -> float:
        return float(self.cost(self.pool.is_original[None])[0])

    @cached_property
    def chances(self) -> Array:
        """By column, the probability of an effect on any measure."""
        return np.asarray(np.max([one.chance for one in self.posteriors.values()], 0))

    @cached_property
    def likely(self) -> Array:
        return np.flatnonzero(self.chances >= LIKELY)

    @cached_property
    def of_interest(self) -> Array:
        """A mask by column. Harm from an edit that does not help is not worth measuring."""
        return np.array([not c.is_harm or self.helps[c.first] >= LIKELY for c in self.columns])

    @cached_property
    def helps(self) -> Array:
        """By edit, the probability that it raises a score or lowers a cost."""
        return np.asarray(np.minimum(self._by_edit(is_harm=False), self.helps_at_most))

    @cached_property
    def harms(self) -> Array:
        return self._by_edit(is_harm=True)

    def reached(self, edits: Sequence[int], is_harm: bool, measure: str = "score") -> list[str]:
        """Returns the cases that these edits probably affect, the surest first."""
        own = [
            number
            for number, column in enumerate(self.columns)
            if column.is_harm == is_harm and not column.edits.isdisjoint(edits)
        ]
        reach = np.zeros(len(self.cases))
        np.maximum.at(reach, self.positions[measure], self.posteriors[measure].reach[:, own].sum(1))
        return [self.cases[n] for n in np.argsort(-reach, kind="stable") if reach[n] > 0.6]

    @cached_property
    def _is_a_part(self) -> Array:
        positions = self.positions["score"]
        return np.asarray(np.bincount(positions)[positions] > 1)

    def _by_edit(self, is_harm: bool) -> Array:
        found = np.zeros(len(self.pool.edits))
        for column, chance in zip(self.columns, self.chances, strict=True):
            for number in column.edits if column.is_harm == is_harm else ():
                found[number] += chance
        return np.minimum(found, 1)
