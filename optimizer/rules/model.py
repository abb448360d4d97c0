"""The trained model, and its file."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from optimizer.rules.network import Network, pad
from optimizer.rules.ngrams import hashed_ngrams
from optimizer.rules.tokenizer import Tokenizer

LABELS = (
    "plain", "limit", "privacy", "consent", "order", "escalation", "form", "link", "prohibition"
)  # fmt: skip
STEPS_PER_NAT = 4
"""The precision of the stored logarithms."""
_NETWORK_SHARE = 0.6  # Against the n-grams. The best share in cross-validation.
_BATCH_TOKENS = 1024  # Their features then fit in a processor's cache.


@dataclass(frozen=True)
class Reading:
    rule_odds: float
    """The log odds that the sentence is a rule."""
    kind: str
    """The likeliest kind, if it is one."""
    language_odds: float
    """The log odds that it is in a trained language."""


@dataclass(frozen=True)
class Model:
    subwords: list[str]
    costs: NDArray[np.uint8]
    vectors: NDArray[np.int8]
    network: Network
    ngram_weights: NDArray[np.int8]
    language_odds: NDArray[np.int8]
    """(subwords, languages): the log odds of a subword in a trained language against any text."""

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.subwords, (self.costs / STEPS_PER_NAT).tolist())

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        encoded = [self.tokenizer.encode(sentence) for sentence in sentences]
        chances = np.zeros((len(encoded), len(LABELS)), np.float32)
        for batch in _batches([len(tokens) for tokens in encoded]):
            tokens, present = pad([encoded[index] for index in batch])
            chances[batch] = self.network(self.vectors[tokens].astype(np.float32), present)
        return list(map(self._reading, sentences, encoded, chances.clip(min=1e-9).tolist()))

    def _reading(self, sentence: str, tokens: list[int], chances: list[float]) -> Reading:
        plain, *rules = chances
        weights = self.ngram_weights[hashed_ngrams(sentence, tokens)]
        by_ngrams = int(weights.sum()) / STEPS_PER_NAT / math.sqrt(len(weights))
        return Reading(
            rule_odds=_NETWORK_SHARE * math.log(sum(rules) / plain)
            + (1 - _NETWORK_SHARE) * by_ngrams,
            kind=LABELS[1 + rules.index(max(rules))],
            language_odds=int(self.language_odds[tokens].sum(axis=0).max()) / STEPS_PER_NAT,
        )

    def save(self, path: Path) -> None:
        np.savez_compressed(
            path,
            subwords=np.frombuffer("\n".join(self.subwords).encode(), np.uint8),
            costs=self.costs,
            vectors=self.vectors,
            ngram_weights=self.ngram_weights,
            language_odds=self.language_odds,
            **vars(self.network),
        )

    @classmethod
    def load(cls, path: Path) -> "Model":
        with np.load(path) as stored:
            subwords = stored["subwords"].tobytes().decode().split("\n")
            network = Network(*(stored[name] for name in ("filters", "offsets", "output", "bias")))
            arrays = ("costs", "vectors", "ngram_weights", "language_odds")
            return cls(subwords, network=network, **{name: stored[name] for name in arrays})


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Groups sentences of like length, so that a long one does not widen all the others."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
