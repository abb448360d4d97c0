"""Texts as TF-IDF vectors, for clustering traces, matching ideas and finding near-copies."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from optimizer.stats.likelihoods import Array
from optimizer.surface.surface import name_in_words

_STEM_LETTERS = 6  # Crude, but "timezones" meets "timezone" in any language that has suffixes.
_STOP_WORDS = set(re.findall(r"\w+", "a an and are as at be by for in is it of on or the to with"))


def similarities(texts: Sequence[str], others: Sequence[str]) -> Array:
    """From 0 to 1, by text and other text."""
    from scipy.sparse import csr_array

    counts = [Counter(_stems(text)) for text in (*texts, *others)]
    spread = Counter(word for count in counts for word in count)
    column = {word: number for number, word in enumerate(spread)}
    values, columns, starts = list[float](), list[int](), [0]
    for count in counts:
        own = [(1 + math.log(n)) * math.log(1 + len(counts) / spread[w]) for w, n in count.items()]
        values += [value / math.hypot(*own) for value in own]
        columns += [column[word] for word in count]
        starts.append(len(values))
    vectors = csr_array((values, columns, starts), (len(counts), len(column) + 1), np.float32)
    found: Array = (vectors[: len(texts)] @ vectors[len(texts) :].T).toarray()
    return found


def _stems(text: str) -> list[str]:
    words = re.findall(r"\w+", name_in_words(text))
    return [word.removesuffix("s")[:_STEM_LETTERS] for word in words if word not in _STOP_WORDS]
