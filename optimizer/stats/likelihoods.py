"""How likely some measurements are, when effects multiply a base level that is not known."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_LARGEST_LOG = 40.0  # Keeps products of ratios inside float32.


@dataclass(frozen=True)
class Cells:
    """By outcome and cell. A cell holds all measurements of one outcome under one treatment."""

    counts: Array
    sums: Array
    squares: Array
    hits: Array
    """By outcome, cell and column: 1 where that column's effect would apply."""

    def of(self, rows: Array) -> "Cells":
        return Cells(self.counts[rows], self.sums[rows], self.squares[rows], self.hits[rows])


@dataclass(frozen=True)
class Design:
    """All measurements. It spells out the cells only for the columns that are asked for."""

    moments: Array
    """Counts, sums and squares, each by outcome and cell."""
    treatments: Array
    """By outcome and cell."""
    hits: Array
    """By treatment and column."""

    def cells(self, columns: Array) -> Cells:
        """`columns` are by outcome."""
        counts, sums, squares = self.moments
        return Cells(counts, sums, squares, self.hits[self.treatments[..., None], columns[:, None]])

    def totals(self, values: Array) -> Array:
        """By outcome and column, the sum of the values of the cells that it hits."""
        by_treatment = np.zeros((len(values), len(self.hits)), np.float32)
        np.add.at(by_treatment, (np.arange(len(values))[:, None], self.treatments), values)
        return np.asarray(by_treatment @ self.hits)


@dataclass(frozen=True)
class Ratios:
    """Of one more effect, by outcome, factor and column."""

    ratio: Array
    level: Array
    """The expected base level with that effect."""
    plain_level: Array
    """By outcome, with no further effect."""


class Likelihood(Protocol):
    factors: Array

    def ratios(self, cells: Cells, logs: Array) -> Ratios:
        """`logs` has the sum of the known effects' log factors, by outcome and cell."""

    def learn(self, cells: Cells, logs: Array) -> None:
        """Updates what all outcomes share."""

    def residuals(self, cells: Cells, logs: Array) -> Array:
        """Each cell's sum, in standard deviations. One more effect would make it positive."""

    def information(self, mean: Array, variance: Array) -> Array:
        """In nats, from one measurement whose expectation is that uncertain."""


class PassRate:
    """Scores from 0 to 1. A fraction counts as that share of a pass."""

    factors = np.array([0.08, 0.5, 0.8], np.float32)
    _BASES = np.array([0.015, 0.25, 0.5, 0.75, 0.93, 0.985], np.float32)
    _USUAL = np.array([1.0, 0.4, 0.5, 0.5, 1.0, 3.0])  # Most cases always pass, or never.
    _FLOOR = 0.05  # Of the base. A case that is broken twice is no more broken.

    def __init__(self) -> None:
        self._log_shares = np.log(self._USUAL / self._USUAL.sum()).astype(np.float32)

    def ratios(self, cells: Cells, logs: Array) -> Ratios:
        fit = self._fit(cells, logs[..., None] + np.log(np.append(np.float32(1), self.factors)))
        weights = self._log_weights(fit[:, :, 0].sum(1))
        change = (fit[:, :, 1:] - fit[:, :, :1]).reshape(*logs.shape, -1)
        joint = (change.transpose(0, 2, 1) @ cells.hits).reshape(
            len(logs), len(self.factors), len(self._BASES), -1
        )
        joint += weights[:, None, :, None]
        np.exp(joint.clip(-_LARGEST_LOG, _LARGEST_LOG, out=joint), out=joint)
        moments = np.stack([np.ones_like(self._BASES), self._BASES]) @ joint
        ratio = moments[:, :, 0]
        return Ratios(ratio, moments[:, :, 1] / ratio, np.exp(weights) @ self._BASES)

    def learn(self, cells: Cells, logs: Array) -> None:
        weights = np.exp(self._log_weights(self._fit(cells, logs).sum(1)))
        counts = weights[cells.counts.any(1)].sum(0) + self._USUAL
        self._log_shares = np.log(counts / counts.sum()).astype(np.float32)

    def residuals(self, cells: Cells, logs: Array) -> Array:
        full = cells.counts * np.maximum(np.exp(logs), self._FLOOR)
        base = cells.sums.sum(1, keepdims=True) / (full.sum(1, keepdims=True) + 1e-6)
        usual = base.clip(0.1, 0.9)
        return np.asarray((base * full - cells.sums) / np.sqrt(usual * (1 - usual)))

    def log_evidence(self, cells: Cells, logs: Array) -> Array:
        """Of all the cells, for each of the treatments along the last axis of `logs`."""
        fit = self._fit(cells, logs).sum(1) + self._log_shares
        found: Array = np.logaddexp.reduce(fit, axis=-1).sum(0, dtype=np.float64)
        return found

    def information(self, mean: Array, variance: Array) -> Array:
        rate = mean.clip(0.01, 0.99)
        entropy = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
        found: Array = entropy * variance / (rate * (1 - rate))
        return found

    def _fit(self, cells: Cells, logs: Array) -> Array:
        """With a last axis for the base rate."""
        rate = np.maximum(np.exp(logs), self._FLOOR)[..., None] * self._BASES
        shape = (*cells.sums.shape, *[1] * (rate.ndim - 2))
        passes, failures = cells.sums.reshape(shape), (cells.counts - cells.sums).reshape(shape)
        found: Array = passes * np.log(rate) + failures * np.log(1 - rate)
        return found

    def _log_weights(self, fit: Array) -> Array:
        joint = fit + self._log_shares
        found: Array = joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)
        return found


class LogNormal:
    """Costs or times, given as their logarithms. Each outcome has its own level and spread."""

    factors = np.array([1.1, 1.35, 2.0, 3.0, 10.0], np.float32)
    _PRIOR_DEGREES = 6  # How far an outcome's spread is drawn to that of all.
    _LEAST_VARIANCE = 0.03**2  # A prompt's tokens are known no better than this.

    def __init__(self) -> None:
        self._variance = 0.2**2

    def ratios(self, cells: Cells, logs: Array) -> Ratios:
        count, mean, residuals, squares = self._residuals(cells, logs)
        sums = np.stack([cells.counts, residuals], 1) @ cells.hits
        hit, moved = sums[:, :1], sums[:, 1:]
        size, total = np.log(self.factors)[:, None], count[:, None, None]
        before = (squares + self._PRIOR_DEGREES * self._variance)[:, None, None]
        after = before - 2 * size * moved + size**2 * hit * (1 - hit / total)
        power = (self._PRIOR_DEGREES + total - 1) / 2
        log_ratio = power * np.log(before / np.maximum(after, 1e-6))
        ratio = np.exp(log_ratio.clip(-_LARGEST_LOG, _LARGEST_LOG))
        return Ratios(ratio, np.exp(mean[:, None, None] - size * hit / total), np.exp(mean))

    def learn(self, cells: Cells, logs: Array) -> None:
        count, _, _, squares = self._residuals(cells, logs)
        self._variance = max(self._LEAST_VARIANCE, float(squares.sum() / max(1, (count - 1).sum())))

    def residuals(self, cells: Cells, logs: Array) -> Array:
        return np.asarray(self._residuals(cells, logs)[2] / self._variance**0.5)

    def information(self, mean: Array, variance: Array) -> Array:
        # Nearly always one of two levels is in question, which is at most one bit.
        signal = variance / (self._variance * np.maximum(mean, 1e-6) ** 2)
        found: Array = np.minimum(0.5 * np.log1p(signal), np.log(2) * signal / (1 + signal))
        return found

    def _residuals(self, cells: Cells, logs: Array) -> tuple[Array, Array, Array, Array]:
        count = np.maximum(cells.counts.sum(1), 1)
        mean = (cells.sums - cells.counts * logs).sum(1) / count
        expected = logs + mean[:, None]
        squares = (cells.squares - 2 * expected * cells.sums + cells.counts * expected**2).sum(1)
        return count, mean, cells.sums - cells.counts * expected, np.maximum(squares, 0)
