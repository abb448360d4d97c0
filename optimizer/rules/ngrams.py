"""Hashes the n-grams of a sentence, for a linear model that knows exact wordings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from optimizer.rules.tokenizer import normalize

_BITS = 19
BUCKETS = 2**_BITS
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing: the high bits are well mixed.


def hashed_ngrams(text: str, tokens: Sequence[int]) -> NDArray[np.uint64]:
    """Returns the distinct buckets of 3 to 5 characters, and of 1 to 3 subwords, in a row."""
    marked = f"^ {' '.join(normalize(text).split())} $"
    characters = _hashes(np.fromiter(map(ord, marked), np.uint64), 5)[2:]
    subwords = _hashes(np.array(tokens, np.uint64) + np.uint64(2**21), 3)  # Past all characters.
    buckets = np.sort(np.concatenate(characters + subwords) >> np.uint64(64 - _BITS))
    # `np.unique` takes several times as long over so few, and first imports `numpy.ma`.
    return np.concatenate([buckets[:1], buckets[1:][buckets[1:] != buckets[:-1]]])


def _hashes(items: NDArray[np.uint64], longest: int) -> list[NDArray[np.uint64]]:
    found = [items * _MULTIPLIER]
    for start in range(1, longest):
        found.append((found[-1][:-1] + items[start:]) * _MULTIPLIER)
    return found
