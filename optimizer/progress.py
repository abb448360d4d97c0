"""How a job tells whoever is watching."""

from logging import Logger
from typing import Protocol

from optimizer.search.problem import Observer
from optimizer.search.refusal import Refusal
from optimizer.surface.edits import Edit


class Progress(Observer, Protocol):
    def spent(self, rollouts: int, usd: float | None) -> None:
        """`usd` is None when no model has a price."""


class LoggedProgress:
    def __init__(self, logger: Logger) -> None:
        self._logger = logger

    def stage(self, name: str) -> None:
        self._logger.info(name)

    def spent(self, rollouts: int, usd: float | None) -> None:
        self._logger.debug("%d rollouts, $%.2f", rollouts, usd or 0)

    def note(self, text: str) -> None:
        self._logger.info(text)

    def warn(self, text: str) -> None:
        self._logger.warning(text)

    def kept(self, edits: tuple[Edit, ...], reason: str) -> None:
        self._logger.info("kept %s: %s", [edit.text for edit in edits], reason)

    def refused(self, refusal: Refusal) -> None:
        self._logger.info("refused %s: %s", [edit.text for edit in refusal.edits], refusal.reason)
