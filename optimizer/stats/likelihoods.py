"""Likelihoods of scores and costs, where effects multiply an unknown base level.

An outcome is one measured quantity, a treatment is a setting under which it is measured, and a
column is a possible cause of an effect. "By outcome and cell" gives an array's axes.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_MAX_LOG = 40.0  # Keeps products of ratios inside float32.


@dataclass(frozen=True)
class Cells:
    """Sufficient statistics by outcome and cell. A cell is one outcome under one treatment."""

    counts: Array
    sums: Array
    squares: Array
    hits: Array
    """By outcome, cell and column: 1 where that column's effect would apply."""
    strata: Array
    """By outcome. Those of one stratum share the prior of their base level."""

    def select(self, rows: Array) -> "Cells":
        moments = self.counts[rows], self.sums[rows], self.squares[rows]
        return Cells(*moments, self.hits[rows], self.strata[rows])


@dataclass(frozen=True)
class Design:
    """All measurements, with the design matrix `hits` stored once for each treatment."""

    moments: Array
    """Counts, sums and squares, each by outcome and cell."""
    treatments: Array
    """By outcome and cell."""
    hits: Array
    """By treatment and column."""
    strata: Array

    def cells(self, columns: Array) -> Cells:
        """Expands the design matrix for these columns, which are given by outcome."""
        counts, sums, squares = self.moments
        hits = self.hits[self.treatments[..., None], columns[:, None]]
        return Cells(counts, sums, squares, hits, self.strata)

    def totals(self, values: Array) -> Array:
        """Sums `values` over the cells that each column hits, by outcome and column."""
        by_treatment = np.zeros((len(values), len(self.hits)), np.float32)
        np.add.at(by_treatment, (np.arange(len(values))[:, None], self.treatments), values)
        return np.asarray(by_treatment @ self.hits)


@dataclass(frozen=True)
class LikelihoodRatios:
    """The likelihood ratio of one more effect against none, by outcome, factor and column."""

    ratio: Array
    level: Array
    """The posterior mean of the base level, given that effect."""
    null_level: Array
    """The same without it, by outcome."""


class Likelihood(Protocol):
    factors: Array

    def ratios(self, cells: Cells, logs: Array) -> LikelihoodRatios:
        """`logs` has the sum of the known effects' log factors, by outcome and cell."""

    def fit_prior(self, cells: Cells, logs: Array) -> None:
        """Estimates the prior that outcomes share (empirical Bayes)."""

    def residuals(self, cells: Cells, logs: Array) -> Array:
        """Returns each cell's standardized residual. One more effect would make it positive."""

    def information(self, mean: Array, variance: Array) -> Array:
        """Returns the nats gained from one measurement whose expectation has this variance."""


class PassRate:
    """Scores from 0 to 1. A fraction counts as that share of a pass."""

    factors = np.array([0.08, 0.5, 0.8], np.float32)
    _RATES = np.array([0.015, 0.25, 0.5, 0.72, 0.85, 0.93, 0.985], np.float32)
    _PRIOR_COUNTS = np.array([1.0, 0.4, 0.5, 0.4, 0.4, 0.7, 3.0])  # Most always pass, or never.
    _BORROWED = 8  # The most outcomes that the other strata count for. A small one needs them.
    _FLOOR = 0.05  # The least share of the base rate. A second fault breaks a case no further.

    def __init__(self, strata: int) -> None:
        self._set_prior(np.zeros((strata, len(self._RATES))))

    def ratios(self, cells: Cells, logs: Array) -> LikelihoodRatios:
        log_factors = np.log(np.append(np.float32(1), self.factors))  # The first is no effect.
        fit = self._log_likelihood(cells, logs[..., None] + log_factors)
        weights = self._log_posterior(cells, fit[:, :, 0].sum(1))
        change = (fit[:, :, 1:] - fit[:, :, :1]).reshape(*logs.shape, -1)
        joint = (change.transpose(0, 2, 1) @ cells.hits).reshape(
            len(logs), len(self.factors), len(self._RATES), -1
        )
        joint += weights[:, None, :, None]
        np.exp(joint.clip(-_MAX_LOG, _MAX_LOG, out=joint), out=joint)
        moments = np.stack([np.ones_like(self._RATES), self._RATES]) @ joint
        ratio = moments[:, :, 0]
        return LikelihoodRatios(ratio, moments[:, :, 1] / ratio, np.exp(weights) @ self._RATES)

    def fit_prior(self, cells: Cells, logs: Array) -> None:
        weights = np.exp(self._log_posterior(cells, self._log_likelihood(cells, logs).sum(1)))
        counts = np.zeros(self._log_prior.shape)
        np.add.at(counts, cells.strata, weights * cells.counts.any(1, keepdims=True))
        self._set_prior(counts)

    def residuals(self, cells: Cells, logs: Array) -> Array:
        full = cells.counts * np.maximum(np.exp(logs), self._FLOOR)
        base = cells.sums.sum(1, keepdims=True) / (full.sum(1, keepdims=True) + 1e-6)
        usual = base.clip(0.1, 0.9)
        return np.asarray((base * full - cells.sums) / np.sqrt(usual * (1 - usual)))

    def log_evidence(self, cells: Cells, logs: Array) -> Array:
        """Returns the log marginal likelihood for each hypothesis on the last axis of `logs`."""
        fit = self._log_likelihood(cells, logs).sum(1) + self._log_prior[cells.strata, None]
        return np.asarray(np.logaddexp.reduce(fit, axis=-1).sum(0, dtype=np.float64))

    def information(self, mean: Array, variance: Array) -> Array:
        rate = mean.clip(0.01, 0.99)
        entropy = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
        return np.asarray(entropy * variance / (rate * (1 - rate)))

    def _log_likelihood(self, cells: Cells, logs: Array) -> Array:
        """Returns each cell's binomial log likelihood, with a last axis for the base rate."""
        rate = np.maximum(np.exp(logs), self._FLOOR)[..., None] * self._RATES
        shape = (*cells.sums.shape, *[1] * (rate.ndim - 2))
        passes, failures = cells.sums.reshape(shape), (cells.counts - cells.sums).reshape(shape)
        return np.asarray(passes * np.log(rate) + failures * np.log(1 - rate))

    def _set_prior(self, counts: Array) -> None:
        others = counts.sum(0) - counts
        shares = self._BORROWED / np.maximum(others.sum(1, keepdims=True), self._BORROWED)
        counts = counts + shares * others + self._PRIOR_COUNTS
        self._log_prior: Array = np.log(counts / counts.sum(1, keepdims=True)).astype(np.float32)

    def _log_posterior(self, cells: Cells, fit: Array) -> Array:
        joint = fit + self._log_prior[cells.strata]
        return np.asarray(joint - np.logaddexp.reduce(joint, axis=1, keepdims=True))


class LogNormal:
    """Costs or times, given as their logarithms. Each outcome has its own mean and variance."""

    factors = np.array([1.1, 1.35, 2.0, 3.0, 10.0], np.float32)
    _PRIOR_DEGREES = 6  # Shrinks an outcome's variance towards the pooled variance.
    _MIN_VARIANCE = 0.03**2  # A prompt's tokens are known no better than this.

    def __init__(self) -> None:
        self._variance = 0.2**2

    def ratios(self, cells: Cells, logs: Array) -> LikelihoodRatios:
        count, mean, residuals, squares = self._residuals(cells, logs)
        sums = np.stack([cells.counts, residuals], 1) @ cells.hits
        hit, moved = sums[:, :1], sums[:, 1:]
        size, total = np.log(self.factors)[:, None], count[:, None, None]
        before = (squares + self._PRIOR_DEGREES * self._variance)[:, None, None]
        after = before - 2 * size * moved + size**2 * hit * (1 - hit / total)
        power = (self._PRIOR_DEGREES + total - 1) / 2
        log_ratio = power * np.log(before / np.maximum(after, 1e-6))
        ratio = np.exp(log_ratio.clip(-_MAX_LOG, _MAX_LOG))
        level = np.exp(mean[:, None, None] - size * hit / total)
        return LikelihoodRatios(ratio, level, np.exp(mean))

    def fit_prior(self, cells: Cells, logs: Array) -> None:
        count, _, _, squares = self._residuals(cells, logs)
        self._variance = max(self._MIN_VARIANCE, float(squares.sum() / max(1, (count - 1).sum())))

    def residuals(self, cells: Cells, logs: Array) -> Array:
        return np.asarray(self._residuals(cells, logs)[2] / self._variance**0.5)

    def information(self, mean: Array, variance: Array) -> Array:
        # The choice is nearly always between two levels, so the gain is at most one bit.
        signal = variance / (self._variance * np.maximum(mean, 1e-6) ** 2)
        return np.asarray(np.minimum(0.5 * np.log1p(signal), np.log(2) * signal / (1 + signal)))

    def _residuals(self, cells: Cells, logs: Array) -> tuple[Array, Array, Array, Array]:
        count = np.maximum(cells.counts.sum(1), 1)
        mean = (cells.sums - cells.counts * logs).sum(1) / count
        expected = logs + mean[:, None]
        squares = (cells.squares - 2 * expected * cells.sums + cells.counts * expected**2).sum(1)
        return count, mean, cells.sums - cells.counts * expected, np.maximum(squares, 0)
