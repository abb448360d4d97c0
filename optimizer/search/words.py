"""Text as vectors, for clustering traces and for ranking by relevance."""

import re
from collections.abc import Container, Sequence
from functools import partial
from typing import Any

from optimizer.surface.surface import name_in_words

_STEM_LETTERS = 6  # Crude, but "timezones" meets "timezone" in any language that has suffixes.


def stems(text: str, stop_words: Container[str]) -> list[str]:
    words = re.findall(r"\w+", name_in_words(text))
    return [word.removesuffix("s")[:_STEM_LETTERS] for word in words if word not in stop_words]


class Index:
    """Some texts, ready to be compared with others by TF-IDF."""

    def __init__(self, texts: Sequence[str]) -> None:
        # This import takes a second, which most commands have no need to wait for.
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

        analyzer = partial(stems, stop_words=ENGLISH_STOP_WORDS)
        self._vectorizer = TfidfVectorizer(analyzer=analyzer, sublinear_tf=True)
        # The last document keeps the vocabulary from being empty.
        self.vectors: Any = self._vectorizer.fit_transform([*texts, "0"])[:-1]

    def similarities(self, text: str) -> list[float]:
        """From 0 to 1, for each of the texts."""
        scores: list[float] = (
            (self.vectors @ self._vectorizer.transform([text]).T).toarray().ravel().tolist()
        )
        return scores
