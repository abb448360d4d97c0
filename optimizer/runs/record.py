"""`record.json`: all that it takes to review a run with no server and no model.

Within a format, keys are only ever added.
"""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from optimizer.runs.proxy_file import ProxyFile
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held_text import Held
from optimizer.surface.surface import Surface
from optimizer.trace import Trace

RECORD_NAME = "record.json"
FORMAT = 1
MAX_RESULT_CHARACTERS = 4000  # Enough to see what went wrong. The store has all of it.


class Contrast(BaseModel):
    """Two trials of one case. `worse` failed it, or passed at a higher cost."""

    case: str
    question: str
    expected: str
    worse: Trace
    worse_score: float
    better: Trace | None
    """None for a case that nothing passes."""


class Moment(BaseModel):
    rollouts: int
    kind: Literal["stage", "kept", "refused"]
    text: str
    instruction_tokens: int
    score: float | None
    """Of the best candidate so far, by the trials that picked it. So it flatters."""


class Record(BaseModel):
    format: int = FORMAT
    config: str
    """Relative to the run's folder."""
    surface: Surface
    kept: list[Edit]
    """In the order of the result's."""
    held: list[Held]
    proxy: ProxyFile | None = None
    """For what was measured. An incomplete run has none."""
    sources: dict[str, str] = {}
    """The SHA-256 of each file that held any of the surface, by its path from the config."""
    worded: dict[str, str] = {}
    """By origin, a digest of each idea that the proposer had to put into words."""
    evidence: dict[str, list[Contrast]] = {}
    """By a kept edit's id: without it, and with it."""
    clusters: list[Contrast | None] = []
    """In the order of the result's: stripped, and the original."""
    timeline: list[Moment] = []
    described: bool = True
    """False where the original stays, so that no tool gets its name in words."""

    @property
    def optimized(self) -> Candidate:
        held = (one.instruction for one in self.held)
        return Candidate(frozenset([*self.kept, *held]), self.described)


def abridged(trace: Trace) -> Trace:
    def cut(text: str) -> str:
        rest = len(text) - MAX_RESULT_CHARACTERS
        return text if rest <= 0 else f"{text[:-rest]}… ({rest:,} more characters)"

    turns = (
        replace(turn, calls=tuple(replace(call, result=cut(call.result)) for call in turn.calls))
        for turn in trace.turns
    )
    return replace(trace, turns=tuple(turns), unseen=None)
