"""A convolutional network over subword vectors: one layer, pooled over the sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
WINDOW = 3


@dataclass(frozen=True)
class Network:
    filters: Floats
    """(WINDOW * the size of a vector, features)"""
    offsets: Floats
    output: Floats
    """(2 * features, labels): for the maximum of each feature, then for its mean."""
    bias: Floats

    def features(self, windows: Floats, present: Floats) -> Floats:
        found = windows.reshape(-1, windows.shape[-1]) @ self.filters
        # In place, as each new array of this size takes longer than the product.
        found += self.offsets
        np.maximum(found, 0, out=found)
        found *= present.reshape(-1, 1)
        return found.reshape(*present.shape, -1)

    def probabilities(self, pooled: Floats) -> Floats:
        scores = pooled @ self.output + self.bias
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def __call__(self, vectors: Floats, present: Floats) -> Floats:
        return self.probabilities(pool(self.features(windows(vectors, present), present), present))


def pad(sentences: Sequence[Sequence[int]]) -> tuple[NDArray[np.int32], Floats]:
    """Returns the tokens in rows of one length, and a 1 wherever a token is present."""
    lengths = np.array([len(tokens) for tokens in sentences])
    present = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros(present.shape, np.int32)
    padded[present] = np.concatenate(sentences)
    return padded, present.astype(np.float32)


def windows(vectors: Floats, present: Floats) -> Floats:
    """Joins each vector to its neighbours."""
    wide = np.pad(vectors * present[..., None], ((0, 0), (WINDOW // 2, WINDOW // 2), (0, 0)))
    return np.concatenate([wide[:, at : at + present.shape[1]] for at in range(WINDOW)], axis=2)


def pool(features: Floats, present: Floats) -> Floats:
    mean = features.sum(axis=1) / present.sum(axis=1, keepdims=True)
    return np.concatenate([features.max(axis=1), mean], axis=1)
