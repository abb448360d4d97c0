"""How a command reports its progress: to a terminal, a JSON log or a Python logger."""

import logging
from typing import Any, Literal

Event = Literal[
    "stage", "progress", "note", "warning", "kept", "refused", "result", "not_due", "error"
]


class Progress:
    """Discards all progress. A subclass overrides `write` and `spent` to show it."""

    def write(self, event: Event, message: str, **details: Any) -> None:
        """A `kept` or `refused` event has `edits` among its details."""

    def spent(self, rollouts: int, usd: float | None) -> None:
        """Called after each rollout. `usd` is None when no model has a price."""

    def stage(self, name: str) -> None:
        self.write("stage", name)

    def note(self, text: str) -> None:
        self.write("note", text)

    def warn(self, text: str) -> None:
        self.write("warning", text)


class LoggedProgress(Progress):
    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger

    def write(self, event: Event, message: str, **details: Any) -> None:
        if edits := details.get("edits"):
            message = f"{event} {[edit['text'] for edit in edits]}: {message}"
        self._logger.log(logging.WARNING if event == "warning" else logging.INFO, message)

    def spent(self, rollouts: int, usd: float | None) -> None:
        self._logger.debug("%d rollouts, $%.2f", rollouts, usd or 0)
