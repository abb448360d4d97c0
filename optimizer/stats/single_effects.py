"""A sparse regression as a sum of single effects, after SuSiE (Wang and others, 2020).

Outcomes come in groups. An effect has a column, a factor, and a share of one group's outcomes that
it reaches. An outcome's expectation is its base level times the factor of each effect that reaches
it and whose column is hit.

A Gibbs sampler takes one effect out of each group, and draws it again from all columns at once, so
columns that the data cannot tell apart share their probability. The posterior averages those
conditional distributions and not the draws, which makes a probability of 1% as exact as one of 50%.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optimizer.stats.likelihoods import Array, Cells, Likelihood

REACHES = np.array([0.15, 0.5, 0.9], np.float32)
MOST_EFFECTS = 8  # In one group.
_SPREADS = 0.25  # Further groups that a column is expected to affect, for each that it does.
_FAMILY_PRIOR = 0.5  # The shape of a family's gamma prior. Its members mostly agree.


@dataclass(frozen=True)
class Prior:
    rates: Array
    """The expected number of effects, by group and column."""
    kinds: Array
    """By column. How often a kind has effects is learned from all its columns."""
    families: Array
    """By column. Near-copies share one."""
    causes: Array
    """By column. An edit's help and its harm share one."""


@dataclass(frozen=True)
class _Conditional:
    """One effect's distribution given the others, as moments by outcome and column."""

    rows: Array
    other_columns: Array
    other_logs: Array
    level: Array
    drop: Array
    level_squared: Array
    drop_squared: Array


@dataclass(frozen=True)
class Posterior:
    level: Array
    """By outcome, with no column hit."""
    drop: Array
    """By outcome and column: the expected share of the level that a hit takes away."""
    reach: Array
    """By outcome and column: the probability of an effect."""
    chance: Array
    """By column: the probability of an effect on any outcome."""
    _conditionals: Sequence[_Conditional]
    _likelihood: Likelihood
    _scans: int

    def predict(self, hits: Array, columns: Array | slice = slice(None)) -> Array:
        """By treatment and outcome. `hits` is by treatment and column, for these columns."""
        found: Array = self.level * np.exp(hits @ np.log1p(-self.drop[:, columns]).T)
        return found

    def information(self, hits: Array, of_interest: Array) -> Array:
        """What a measurement would tell of these columns, by treatment and outcome."""
        total, asked = np.zeros((len(hits), len(self.level)), np.float32), hits * of_interest
        for one in self._conditionals:
            others = np.exp((hits[:, one.other_columns] * one.other_logs).sum(2))
            mean = others * (one.level - asked @ one.drop.T)
            square = others**2 * (one.level_squared - asked @ one.drop_squared.T)
            total[:, one.rows] += self._likelihood.information(mean, (square - mean**2).clip(0))
        return total / self._scans


class Sampler:
    """Goes on from where it stood, for as long as the outcomes stay and columns are only added."""

    def __init__(self, likelihood: Likelihood, groups: Array, rng: np.random.Generator) -> None:
        self._likelihood, self._groups, self._rng = likelihood, groups, rng
        self._sizes = np.bincount(groups)
        self._columns = np.full((len(self._sizes), MOST_EFFECTS), -1)
        self._logs = np.zeros((len(groups), MOST_EFFECTS), np.float32)
        """By outcome: the log factor of each of its group's effects, or 0 if that misses it."""
        self._counts = np.zeros(0)
        self._shapes = np.ones((len(REACHES), len(likelihood.factors)))

    def logs(self, cells: Cells) -> Array:
        """What the present effects do, by outcome and cell."""
        return self._applied(cells, np.arange(len(self._groups)))

    def sample(self, cells: Cells, prior: Prior, offsets: Array, scans: int) -> Posterior:
        """`offsets` are known log factors, by outcome and cell."""
        outcomes, _, columns = cells.hits.shape
        level, visits = np.zeros(outcomes), np.zeros(outcomes)
        drop, reach = np.zeros((2, outcomes, columns), np.float32)
        chance, conditionals = np.zeros(columns), list[_Conditional]()
        for scan in range(scans):
            self._likelihood.learn(cells, self.logs(cells) + offsets)
            own = self._rates(prior)
            rates, shapes = own + self._spread(prior.causes), self._shapes / self._shapes.sum()
            self._shapes = np.ones_like(self._shapes)
            found, drawn = np.zeros((2, *rates.shape))
            # Each group draws its effects again, and then new ones until one draw is empty.
            is_growing = np.ones(len(self._sizes), bool)
            for slot in range(MOST_EFFECTS):
                if not (active := is_growing | (self._columns[:, slot] >= 0)).any():
                    break
                one, reached, odds, real = self._draw(cells, offsets, rates, shapes, active, slot)
                is_growing &= self._columns[:, slot] >= 0
                found[active] += real.clip(0, 1) * (1 - found[active])
                drawn[active] += odds
                level[one.rows] += one.level
                visits[one.rows] += 1
                drop[one.rows] += one.drop
                reach[one.rows] += reached
                conditionals += [one] * (scan >= scans - 2)
            chance += 1 - np.prod(1 - found, axis=0)
            self._counts = (drawn * own / rates).sum(0)
            self._close_gaps()
        level /= visits
        shares = np.minimum(drop / (scans * level[:, None]), 0.93).astype(np.float32)
        return Posterior(
            level.astype(np.float32),
            shares,
            np.minimum(reach / scans, 1),
            chance / scans,
            conditionals,
            self._likelihood,
            min(scans, 2),
        )

    def _draw(
        self, cells: Cells, offsets: Array, rates: Array, shapes: Array, active: Array, slot: int
    ) -> tuple[_Conditional, Array, Array, Array]:
        """Also returns the effect's probability by outcome and column, and by group and column.

        The last leaves out effects that happen to reach no outcome.
        """
        rows, sizes = np.flatnonzero(active[self._groups]), self._sizes[active]
        group, factors = np.repeat(np.arange(len(sizes)), sizes), self._likelihood.factors
        self._logs[rows, slot] = 0
        others = self._columns[self._groups[rows]], self._logs[rows]
        own = cells if len(rows) == len(self._groups) else cells.of(rows)
        found = self._likelihood.ratios(own, self._applied(own, rows) + offsets[rows])

        # The axes are the outcome or the group, then the reach, the factor and the column.
        share = REACHES[:, None, None]
        reached = share * found.ratio[:, None]
        terms = reached + (1 - share)
        reached /= terms
        members = (group == np.arange(len(sizes))[:, None]).astype(np.float32)
        evidence = (members @ np.log(terms).reshape(len(rows), -1)).reshape(-1, *terms.shape[1:])
        top = evidence.max(axis=(1, 2, 3), keepdims=True).clip(0)
        prior = (shapes[:, :, None] * rates[active][:, None, None]).astype(np.float32)
        odds, nothing = prior * np.exp(np.maximum(evidence - top, -60)), np.exp(-top.clip(0, 60))
        total = odds.sum(axis=(1, 2, 3), keepdims=True) + nothing
        odds /= total
        self._shapes += odds.sum(axis=(0, 3))

        sums = odds.reshape(len(sizes), -1).cumsum(1)
        picks = (sums < self._rng.random((len(sizes), 1))).sum(1)
        exists = picks < sums.shape[1]
        wide, factor, column = np.unravel_index(picks * exists, odds.shape[1:])
        chances = reached[np.arange(len(rows)), wide[group], factor[group], column[group]]
        is_reached = exists[group] & (self._rng.random(len(rows)) < chances)
        self._columns[active, slot] = np.where(exists, column, -1)
        self._logs[rows, slot] = np.log(factors[factor[group]]) * is_reached

        reached *= odds[group]
        chance = reached.sum(1)
        plain, weighted = found.plain_level, chance * found.level
        squared, unreached = weighted * found.level, 1 - chance.sum(axis=(1, 2))
        conditional = _Conditional(
            rows,
            *others,
            level=unreached * plain + weighted.sum(axis=(1, 2)),
            drop=(1 - factors) @ weighted,
            level_squared=unreached * plain**2 + squared.sum(axis=(1, 2)),
            drop_squared=(1 - factors**2) @ squared,
        )
        missing_all = prior * (1 - share) ** sizes[:, None, None, None] * nothing / total
        drawn = odds.sum(axis=(1, 2))
        return conditional, chance.sum(1), drawn, drawn - missing_all.sum(axis=(1, 2))

    def _applied(self, cells: Cells, rows: Array) -> Array:
        used = int(np.nonzero(self._columns >= 0)[1].max(initial=0)) + 1
        columns = self._columns[self._groups[rows], :used]
        hits = cells.hits[np.arange(len(rows))[:, None], :, columns]
        found: Array = (self._logs[rows, None, :used] @ hits)[:, 0]
        return found

    def _rates(self, prior: Prior) -> Array:
        """The prior, moved by what was found of the same kind and family."""
        expected = prior.rates.sum(0)
        counts = np.append(self._counts, expected[len(self._counts) :])
        kind = (1 + np.bincount(prior.kinds, counts)) / (1 + np.bincount(prior.kinds, expected))
        expected = expected * kind[prior.kinds]
        found, due = (
            np.bincount(prior.families, x)[prior.families] - x for x in (counts, expected)
        )
        family = (_FAMILY_PRIOR + found) / (_FAMILY_PRIOR + due)
        rates: Array = prior.rates * kind[prior.kinds] * family
        return rates

    def _spread(self, causes: Array) -> Array:
        """A cause with an effect in one group is likelier to have one in the others."""
        present = np.zeros((len(self._sizes), len(causes)))
        groups, slots = np.nonzero(self._columns >= 0)
        present[groups, causes[self._columns[groups, slots]]] = 1
        return np.asarray(_SPREADS * (present.sum(0) - present)[:, causes] / len(present))

    def _close_gaps(self) -> None:
        order = np.argsort(self._columns < 0, axis=1, kind="stable")
        self._columns = np.take_along_axis(self._columns, order, 1)
        self._logs = np.take_along_axis(self._logs, order[self._groups], 1)
