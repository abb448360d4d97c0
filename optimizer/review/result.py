"""`result.json`. Within a format, keys are only ever added."""

from typing import Literal

from pydantic import BaseModel

from optimizer.search.comparison import Verdict

FORMAT = 1


class Measured(BaseModel):
    """Means per task. All but the tokens are null when the run did not get that far."""

    score: float | None = None
    cost_usd: float | None = None
    instruction_tokens: int
    """Estimated, and held text included."""
    interval: tuple[float, float] | None = None
    cost_tokens: float | None = None
    """The cost of a model that has no price."""
    seconds: float | None = None
    turns: float | None = None


class Text(BaseModel):
    channel: str
    target: str
    text: str
    origin: str
    targets: list[str]
    """All of them, for an instruction that several tools share."""
    tokens: int


class Kept(Text):
    author: str | None
    mended: list[str]
    harmed: list[str]
    gain: float
    cost_share: float
    """The cost added, as a share of the original's. Edits that work together share both figures."""
    evidence: str


class Refused(Text):
    ground: str
    reason: str
    cases: list[str]


class HeldText(Text):
    reason: Literal["pinned", "protected", "untested"]


class Cluster(BaseModel):
    symptom: str
    cases: list[str]


class HeldOut(BaseModel):
    """From before any repair, so that nothing was fitted to these cases."""

    cases: list[str]
    original: Measured
    optimized: Measured


class Change(BaseModel):
    """Optimized less original, paired by case."""

    score: float
    interval: tuple[float, float]
    detectable_loss: float


class Spent(BaseModel):
    rollouts: int
    usd: float


class Result(BaseModel):
    format: int = FORMAT
    verdict: Verdict
    kept: list[Kept]
    original: Measured
    stripped: Measured
    optimized: Measured
    spent: Spent
    model: str
    deterministic: bool
    seed: int
    cases: int
    trials: int
    change: Change | None = None
    held_out: HeldOut | None = None
    clusters: list[Cluster] = []
    refused: list[Refused] = []
    held: list[HeldText] = []
    worse: list[str] = []
    """Cases that are confirmed worse than under the original."""
    unmended: dict[str, str] = {}
    """Cases that are still open: `failed`, `dearer`, or `unsolved` under the original too."""
    opened: list[str] = []
    """The keys of held-out cases that were repaired. Later runs search on them."""
    errors: dict[str, int] = {}
    blocked: dict[str, int] = {}
    stopped: str | None = None
    """Why the run is incomplete."""
