"""Progress on standard error: a live line on a terminal, and plain lines in a log."""

import time
from typing import TYPE_CHECKING, Self

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from optimizer.cli.json_log import QUIET_SECONDS
from optimizer.cli.terminal import console, say
from optimizer.errors import one_line

if TYPE_CHECKING:
    from optimizer.search.refusal import Refusal
    from optimizer.surface.edits import Edit


class TerminalProgress:
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._started = self._last_line = time.monotonic()
        self._stage, self._spent = "starting", "0 rollouts"
        self._spinner = Spinner("dots")
        self._live = Live(console=self._console, transient=True, get_renderable=self._status_line)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def stage(self, name: str) -> None:
        self._stage = name
        self._line(self._status(), "bold")

    def spent(self, rollouts: int, usd: float | None) -> None:
        self._spent = f"{rollouts:,} rollouts" + ("" if usd is None else f", ${usd:.2f}")
        if not self._console.is_terminal and time.monotonic() - self._last_line > QUIET_SECONDS:
            self._line(self._status())

    def note(self, text: str) -> None:
        self._line(f"  {text}")

    def warn(self, text: str) -> None:
        self._line(f"Warning: {text}", "yellow")

    def kept(self, edits: "tuple[Edit, ...]", reason: str) -> None:
        self._line(f"  kept {_quote(edits)}\n    {reason}", "green")

    def refused(self, refusal: "Refusal") -> None:
        self._line(f"  refused {_quote(refusal.edits)}\n    {refusal.reason}", "red")

    def _status(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"[{minutes}:{seconds:02}, {self._spent}] {self._stage}"

    def _status_line(self) -> Spinner:
        self._spinner.update(text=Text(self._status()))
        return self._spinner

    def _line(self, text: str, style: str = "") -> None:
        self._last_line = time.monotonic()
        say(text, style, self._console)


def _quote(edits: "tuple[Edit, ...]") -> str:
    return " with ".join(f'"{one_line(e.text, 100)}" on {e.target} ({e.origin})' for e in edits)
