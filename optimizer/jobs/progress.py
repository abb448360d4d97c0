"""How a job tells whoever is watching."""

from typing import Protocol

from optimizer.search.state import Observer


class Progress(Observer, Protocol):
    def spent(self, rollouts: int, usd: float | None) -> None:
        """`usd` is None when no model has a price."""
