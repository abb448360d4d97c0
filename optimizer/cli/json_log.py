"""Progress on standard error as JSON, an object a line."""

import json
import sys
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from optimizer.search.findings import Refusal
    from optimizer.surface.edits import Edit

QUIET_SECONDS = 60  # A log that has been silent for so long gets a line, to show life.


class JsonLog:
    def __init__(self) -> None:
        self._spent: dict[str, object] = {"rollouts": 0, "usd": None}
        self._last_line = time.monotonic()

    def stage(self, name: str) -> None:
        self.write("stage", name)

    def spent(self, rollouts: int, usd: float | None) -> None:
        self._spent = {"rollouts": rollouts, "usd": usd}
        if time.monotonic() - self._last_line > QUIET_SECONDS:
            self.write("progress", "")

    def note(self, text: str) -> None:
        self.write("note", text)

    def warn(self, text: str) -> None:
        self.write("warning", text)

    def kept(self, edits: "tuple[Edit, ...]", reason: str) -> None:
        self.write("kept", reason, edits=_edits(edits))

    def refused(self, refusal: "Refusal") -> None:
        self.write("refused", refusal.reason, edits=_edits(refusal.edits), ground=refusal.ground)

    def write(self, event: str, message: str, **more: object) -> None:
        self._last_line = time.monotonic()
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = {"time": now, "event": event, "message": message, **self._spent, **more}
        print(json.dumps(line), file=sys.stderr, flush=True)


def _edits(edits: "tuple[Edit, ...]") -> list[dict[str, str]]:
    return [{"target": edit.target, "text": edit.text, "origin": edit.origin} for edit in edits]
