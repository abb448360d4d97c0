"""`record.json`: the surface, edits and example traces that a review needs.

With it, a review starts no server and calls no model. Within a format, keys are only added.
"""

from typing import Literal

from pydantic import BaseModel

from optimizer.runs.proxy_file import ProxyFile
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held_text import Held
from optimizer.surface.surface import Surface
from optimizer.trace import Trace

FORMAT = 1
RENDERING = 2


class TracePair(BaseModel):
    """Two trials of one case. `worse` failed it, or passed at a higher cost."""

    case: str
    question: str
    expected: str
    worse: Trace
    worse_score: float
    better: Trace | None
    """None for a case that nothing passes."""


class TimelineEntry(BaseModel):
    rollouts: int
    kind: Literal["stage", "kept", "refused"]
    text: str
    instruction_tokens: int
    score: float | None
    """The best candidate's, predicted from the trials that picked it, and so optimistic."""


class Record(BaseModel):
    format: int = FORMAT
    config: str
    """Relative to the run's folder."""
    surface: Surface
    kept: list[Edit]
    """In the order of the result's."""
    held: list[Held]
    proxy: ProxyFile | None = None
    """What was measured, as a proxy would serve it. An incomplete run has none."""
    has_servers: bool = True
    """False if some tools come from a file or from traces, so that `serve` cannot run them."""
    sources: dict[str, str] = {}
    """The SHA-256 of each file that held any of the surface, by its path from the config."""
    worded: dict[str, str] = {}
    """By origin, a digest of each idea that the proposer had to put into words."""
    evidence: dict[str, list[TracePair]] = {}
    """By a kept edit's id: without it, and with it."""
    clusters: list[TracePair | None] = []
    """In the order of the result's: stripped, and the original."""
    timeline: list[TimelineEntry] = []
    described: bool = True
    """False where the original stays, so that no tool gets its name in words."""
    rendering: int = 1
    """The version of the rules by which its text was split and joined. Release 1 stored none."""

    @property
    def is_release_1(self) -> bool:
        return self.rendering == 1

    @property
    def optimized(self) -> Candidate:
        held = (one.instruction for one in self.held)
        return Candidate(
            frozenset([*self.kept, *held]), self.described, is_release_1=self.is_release_1
        )
