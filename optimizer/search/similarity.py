"""TF-IDF similarity of texts, for clustering traces, matching ideas and finding near-copies."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from optimizer.stats.likelihoods import Array
from optimizer.surface.surface import name_in_words

_STEM_LETTERS = 6  # Crude, but "timezones" matches "timezone", in any language with suffixes.
_STOP_WORDS = set(re.findall(r"\w+", "a an and are as at be by for in is it of on or the to with"))


def similarities(texts: Sequence[str], others: Sequence[str]) -> Array:
    """Returns cosine similarities from 0 to 1, with a row for each of `texts`."""
    from scipy.sparse import csr_array

    counts = [Counter(_stems(text)) for text in (*texts, *others)]
    df = Counter(word for count in counts for word in count)  # Document frequency.
    column = {word: number for number, word in enumerate(df)}
    values, columns, starts = list[float](), list[int](), [0]
    for count in counts:
        own = [(1 + math.log(n)) * math.log(1 + len(counts) / df[w]) for w, n in count.items()]
        values += [value / math.hypot(*own) for value in own]
        columns += [column[word] for word in count]
        starts.append(len(values))
    vectors = csr_array((values, columns, starts), (len(counts), len(column) + 1), np.float32)
    return np.asarray((vectors[: len(texts)] @ vectors[len(texts) :].T).toarray())


def _stems(text: str) -> list[str]:
    words = re.findall(r"\w+", name_in_words(text))
    return [word.removesuffix("s")[:_STEM_LETTERS] for word in words if word not in _STOP_WORDS]
