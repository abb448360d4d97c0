"""A sparse regression as a sum of single effects, after SuSiE (Wang and others, 2020).

Outcomes come in groups. An effect has a column, a factor, and a reach: the share of one group's
outcomes that it applies to. An outcome's expectation is its base level times the factor of each
effect that reaches it and whose column is hit. `likelihoods` defines the terms.

A Gibbs sampler takes one effect out of each group, and draws it again from all columns at once, so
columns that the data cannot tell apart share their probability. The posterior averages those
conditional distributions and not the draws, which makes a probability of 1% as exact as one of 50%.

Where columns are many, each group considers a shortlist of them, drawn anew for each fit by their
prior and a score test. The work then grows with the outcomes, not with outcomes times columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optimizer.stats.likelihoods import Array, Cells, Design, Likelihood

REACHES = np.array([0.15, 0.5, 0.9], np.float32)
MAX_EFFECTS = 8  # In one group.
_MANY_COLUMNS, _SHORTLIST = 256, 40
_SPILLOVER = 0.25  # Further groups that a column is expected to affect, for each that it does.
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
    """One effect's distribution given the others, as moments by outcome and shortlisted column."""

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
    _shortlists: Array
    """By outcome."""
    _likelihood: Likelihood
    _scans: int

    def predict(self, hits: Array, columns: Array | slice = slice(None)) -> Array:
        """Returns expectations by treatment and outcome. `hits` is by treatment and `columns`."""
        return np.asarray(self.level * np.exp(hits @ self._log_factors[columns]))

    def information(self, hits: Array, of_interest: Array) -> Array:
        """Returns a measurement's information gain on these columns, by treatment and outcome."""
        total, asked = np.zeros((len(hits), len(self.level)), np.float32), hits * of_interest
        for one in self._over_all_columns:
            others = np.exp((hits[:, one.other_columns] * one.other_logs).sum(2))
            mean = others * (one.level - asked @ one.drop.T)
            square = others**2 * (one.level_squared - asked @ one.drop_squared.T)
            total[:, one.rows] += self._likelihood.information(mean, (square - mean**2).clip(0))
        return total / self._scans

    @cached_property
    def _log_factors(self) -> Array:
        return np.ascontiguousarray(np.log1p(-self.drop).T)

    @cached_property
    def _over_all_columns(self) -> list[_Conditional]:
        return [
            replace(
                one,
                other_columns=np.take_along_axis(own, one.other_columns, 1),
                drop=_scatter(one.drop, own, len(self.chance)),
                drop_squared=_scatter(one.drop_squared, own, len(self.chance)),
            )
            for one in self._conditionals
            for own in [self._shortlists[one.rows]]
        ]


class Sampler:
    """A Gibbs sampler whose chain continues across fits. Columns may be added, but not outcomes."""

    def __init__(self, likelihood: Likelihood, groups: Array, rng: np.random.Generator) -> None:
        self._likelihood, self._groups, self._rng = likelihood, groups, rng
        self._sizes = np.bincount(groups)
        self._columns = np.full((len(self._sizes), MAX_EFFECTS), -1)
        self._logs = np.zeros((len(groups), MAX_EFFECTS), np.float32)
        """By outcome: the log factor of each of its group's effects, or 0 if that misses it."""
        self._counts: Array = np.zeros(0)
        self._expected: Array = np.zeros(0)
        """By column, the effects that the last scan found, and that the prior had expected."""
        self._shapes = np.ones((len(REACHES), len(likelihood.factors)))

    def present(self, design: Design) -> tuple[Cells, Array]:
        """Returns the cells, and each one's log factor under the chain's current effects."""
        cells = design.cells(self._columns[self._groups])
        return cells, (cells.hits @ self._logs[..., None])[..., 0]

    def sample(self, design: Design, prior: Prior, offsets: Array, scans: int) -> Posterior:
        """`offsets` are known log factors, by outcome and cell."""
        outcomes, columns = len(self._groups), design.hits.shape[1]
        lists = self._shortlists(design, prior, offsets)
        cells = design.cells(own := lists[self._groups])
        # For the scans, an effect's column is its position in the shortlist.
        positions = (self._columns[..., None] == lists[:, None]).argmax(2)
        self._columns = np.where(self._columns < 0, -1, positions)
        self._scan(cells, prior, offsets, lists)  # Burn-in, as there are new measurements.
        done = [self._scan(cells, prior, offsets, lists) for _ in range(scans)]
        self._columns = np.where(self._columns < 0, -1, np.take_along_axis(lists, self._columns, 1))

        level, visits = np.zeros((2, outcomes), np.float32)
        drop, reach = np.zeros((2, outcomes, lists.shape[1]), np.float32)
        for one, reached in (draw for draws, _ in done for draw in draws):
            level[one.rows] += one.level
            visits[one.rows] += 1
            drop[one.rows] += one.drop
            reach[one.rows] += reached
        level /= visits
        return Posterior(
            level,
            _scatter(np.minimum(drop / (scans * level[:, None]), 0.93), own, columns),
            _scatter(np.minimum(reach / scans, 1), own, columns),
            np.mean([chance for _, chance in done], 0),
            [one for draws, _ in done[-2:] for one, _ in draws],
            own,
            self._likelihood,
            min(scans, 2),
        )

    def _shortlists(self, design: Design, prior: Prior, offsets: Array) -> Array:
        """Returns the columns that each group considers, including those of its current effects."""
        groups, columns = prior.rates.shape
        if columns <= _MANY_COLUMNS:
            return np.tile(np.arange(columns), (groups, 1))
        cells, logs = self.present(design)
        residuals = self._likelihood.residuals(cells, logs + offsets)
        hit, moved = design.totals(cells.counts), design.totals(residuals)
        total = np.maximum(cells.counts.sum(1, keepdims=True), 1)
        nats = moved.clip(0) ** 2 / (1 + 2 * hit * (1 - hit / total))
        starts = np.cumsum(self._sizes) - self._sizes
        odds = np.add.reduceat((nats - 0.5).clip(0), starts) + np.log(prior.rates + 1e-12)
        odds += self._rng.gumbel(size=odds.shape) / 2
        group, slot = np.nonzero(self._columns >= 0)
        odds[group, self._columns[group, slot]] = np.inf
        return np.argpartition(-odds, _SHORTLIST, 1)[:, :_SHORTLIST]

    def _scan(
        self, cells: Cells, prior: Prior, offsets: Array, lists: Array
    ) -> tuple[list[tuple[_Conditional, Array]], Array]:
        """Each group draws its effects again, and then new ones until one draw is empty.

        Returns each draw with its reach, and by column the probability of any effect.
        """
        self._likelihood.fit_prior(cells, self._sum_logs(cells, np.arange(len(offsets))) + offsets)
        listed_rates = np.take_along_axis(prior.rates, lists, 1)
        own = listed_rates * self._prior_factors(prior)[lists]
        rates = own + self._spillover(prior.causes[lists])
        shapes, self._shapes = self._shapes / self._shapes.sum(), np.ones_like(self._shapes)
        missed, drawn, draws = np.ones(rates.shape), np.zeros(rates.shape), []
        is_growing = np.ones(len(self._sizes), bool)
        for slot in range(MAX_EFFECTS):
            if not (active := is_growing | (self._columns[:, slot] >= 0)).any():
                break
            one, reached, odds, real = self._draw(cells, offsets, rates, shapes, active, slot)
            is_growing &= self._columns[:, slot] >= 0
            missed[active] *= 1 - real.clip(0, 1)
            drawn[active] += odds
            draws.append((one, reached))
        columns, flat = len(prior.kinds), lists.ravel()
        self._counts = np.bincount(flat, (drawn * own / rates).ravel(), columns)
        self._expected = np.bincount(flat, listed_rates.ravel(), columns)
        self._close_gaps()
        return draws, 1 - np.exp(np.bincount(flat, np.log(missed.clip(1e-12)).ravel(), columns))

    def _draw(
        self, cells: Cells, offsets: Array, rates: Array, shapes: Array, active: Array, slot: int
    ) -> tuple[_Conditional, Array, Array, Array]:
        """Redraws the effect in this slot of each active group, and returns its distribution.

        Its probability follows: by outcome and column, by group and column, and the latter again
        without effects that reach no outcome.
        """
        rows, sizes = np.flatnonzero(active[self._groups]), self._sizes[active]
        group, factors = np.repeat(np.arange(len(sizes)), sizes), self._likelihood.factors
        self._logs[rows, slot] = 0
        others = self._columns[self._groups[rows]], self._logs[rows]
        own = cells if len(rows) == len(self._groups) else cells.select(rows)
        found = self._likelihood.ratios(own, self._sum_logs(own, rows) + offsets[rows])

        # The axes are the outcome or the group, then the reach, the factor and the column.
        share = REACHES[:, None, None]
        reached = share * found.ratio[:, None]
        terms = reached + (1 - share)
        reached /= terms
        members = (group == np.arange(len(sizes))[:, None]).astype(np.float32)
        evidence = (members @ np.log(terms).reshape(len(rows), -1)).reshape(-1, *terms.shape[1:])
        top = evidence.max(axis=(1, 2, 3), keepdims=True).clip(0)
        prior = (shapes[:, :, None] * rates[active][:, None, None]).astype(np.float32)
        odds, null = prior * np.exp(np.maximum(evidence - top, -60)), np.exp(-top.clip(0, 60))
        total = odds.sum(axis=(1, 2, 3), keepdims=True) + null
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
        plain, weighted = found.null_level, chance * found.level
        squared, unreached = weighted * found.level, 1 - chance.sum(axis=(1, 2))
        conditional = _Conditional(
            rows,
            *others,
            level=unreached * plain + weighted.sum(axis=(1, 2)),
            drop=(1 - factors) @ weighted,
            level_squared=unreached * plain**2 + squared.sum(axis=(1, 2)),
            drop_squared=(1 - factors**2) @ squared,
        )
        missing_all = prior * (1 - share) ** sizes[:, None, None, None] * null / total
        drawn = odds.sum(axis=(1, 2))
        return conditional, chance.sum(1), drawn, drawn - missing_all.sum(axis=(1, 2))

    def _sum_logs(self, cells: Cells, rows: Array) -> Array:
        used = int(np.nonzero(self._columns >= 0)[1].max(initial=0)) + 1
        columns = self._columns[self._groups[rows], :used]
        hits = cells.hits[np.arange(len(rows))[:, None], :, columns]
        return np.asarray((self._logs[rows, None, :used] @ hits)[:, 0])

    def _prior_factors(self, prior: Prior) -> Array:
        """Returns a factor on each column's prior, from the effects in its kind and family."""
        new = (0, len(prior.kinds) - len(self._counts))
        counts, expected = np.pad(self._counts, new), np.pad(self._expected, new)
        kind = (1 + np.bincount(prior.kinds, counts)) / (1 + np.bincount(prior.kinds, expected))
        expected = expected * kind[prior.kinds]
        found = np.bincount(prior.families, counts)[prior.families] - counts
        predicted = np.bincount(prior.families, expected)[prior.families] - expected
        return np.asarray(kind[prior.kinds] * (_FAMILY_PRIOR + found) / (_FAMILY_PRIOR + predicted))

    def _spillover(self, causes: Array) -> Array:
        """Returns a further prior rate for causes that have an effect in another group."""
        present = np.zeros((len(causes), causes.max(initial=0) + 1), np.float32)
        groups, slots = np.nonzero(self._columns >= 0)
        present[groups, causes[groups, self._columns[groups, slots]]] = 1
        elsewhere = present.sum(0)[causes] - np.take_along_axis(present, causes, 1)
        return np.asarray(_SPILLOVER * elsewhere / len(present))

    def _close_gaps(self) -> None:
        order = np.argsort(self._columns < 0, axis=1, kind="stable")
        self._columns = np.take_along_axis(self._columns, order, 1)
        self._logs = np.take_along_axis(self._logs, order[self._groups], 1)


def _scatter(values: Array, shortlists: Array, columns: int) -> Array:
    found = np.zeros((len(values), columns), np.float32)
    np.put_along_axis(found, shortlists, values, 1)
    return found
