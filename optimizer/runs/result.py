"""`result.json`. Within a format, keys are only ever added."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from optimizer.runs.stored_file import read_stored

RESULT_NAME = "result.json"
FORMAT = 1
FEW_CASES = 30  # Fewer cannot vouch for a result.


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
    sources: list[str] = []
    """The texts that the proposer shortened or merged into this one."""
    settings: dict[str, str] = {}
    edit: dict[str, Any] | None = None
    """An edit that is not text, as an idea file would have it. `text` then describes it."""


class Kept(Text):
    author: str | None
    mended: list[str]
    harmed: list[str]
    gain: float
    cost_share: float
    """The cost added, as a share of the original's. Edits that work together share both figures."""
    evidence: str
    probability: float | None = None
    """That it helps, by the model of effects."""
    passes_with: tuple[int, int] | None = None
    passes_without: tuple[int, int] | None = None
    """So many of so many trials of the cases in `mended`."""


class Refused(Text):
    ground: str
    reason: str
    cases: list[str]


class HeldText(Text):
    reason: Literal["pinned", "protected", "untested", "unproven"]


class Cluster(BaseModel):
    symptom: str
    cases: list[str]


class HeldOut(BaseModel):
    """From the first check, so that nothing was fitted to these cases."""

    cases: list[str]
    original: Measured
    optimized: Measured


class Change(BaseModel):
    """Optimized less original, paired by case."""

    score: float
    interval: tuple[float, float]
    detectable_loss: float


class Checked(BaseModel):
    """One candidate's check against the original."""

    candidate: Measured
    change: Change
    loss_at_most: float
    """The bound that has to lie within the margin. For a deterministic agent, the loss itself."""
    rounds: int
    own_errors: int
    """Rollouts whose errors followed the candidate, and count as its failures."""


class Agent(BaseModel):
    """One of several."""

    name: str
    harness: str
    model: str
    share: float
    original: Measured
    stripped: Measured
    optimized: Measured
    change: Change | None


class Unseen(Text):
    agent: str
    """Its name, or its harness's where the config has one agent."""
    ships: bool


class Offered(Text):
    confirmed: bool
    """Whether the model is sure that it helps."""


class Point(BaseModel):
    """Predicted for the search cases from paid trials, and not measured as a whole."""

    number: int
    edits: list[int]
    """Positions in the frontier's `edits`."""
    score: float
    cost_usd: float | None
    cost_tokens: float | None
    seconds: float
    instruction_tokens: int


class Frontier(BaseModel):
    edits: list[Offered]
    points: list[Point]
    recommended: int
    chosen: int
    """The point for the first check, unless a rule of thumb was expected to do better."""


class Untested(BaseModel):
    tools: list[str]
    """No search case called or expects them."""
    parameters: dict[str, list[str]]
    """By each other tool, the optional ones that none passed."""
    arguments: list[str] = []
    """Tools that cases expect by name alone, so that a wrong argument would pass."""

    @property
    def parameter_names(self) -> list[str]:
        return [f"{tool}.{name}" for tool, names in self.parameters.items() for name in names]


class Confusion(BaseModel):
    """Of the final trials that should call a tool: so many of so many called another."""

    expected: str
    called: str | None
    """None where they called no other."""
    original: tuple[int, int]
    stripped: tuple[int, int]
    optimized: tuple[int, int]


class Since(BaseModel):
    """How a run stands to the one that it started from."""

    run: str
    """Relative to this run's folder."""
    changes: list[str]
    same: bool
    """It proposes just what that one did."""
    obsolete: list[Refused]
    skipped: list[str]
    """Unreliable cases that a search of the first release left out."""
    unsolved: list[str] = []
    """Cases that passed then, and now fail under the original too."""


class Spent(BaseModel):
    rollouts: int
    usd: float


class Result(BaseModel):
    format: int = FORMAT
    verdict: Literal["improved", "unchanged", "regressed", "incomplete"]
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
    harness: str = "builtin"
    agent: str | None = None
    """Its name, where the run was for one of `[agents]`."""
    agents: list[Agent] = []
    """Where there are several. The figures above are then the mix's."""
    unseen: list[Unseen] = []
    """Text that a harness was given, and never showed its model."""
    change: Change | None = None
    margin: float | None = None
    """Null in runs of the first release, whose verdict did not test one."""
    checks: list[Checked] = []
    """In order. Under `unchanged`, none of these candidates ships."""
    why: str = ""
    """Why the verdict is not `improved`, and what would settle it."""
    failing_tools: dict[str, str] = {}
    """Those that mostly answered the original with errors, each with one of them."""
    held_out: HeldOut | None = None
    frontier: Frontier | None = None
    max_seconds: float | None = None
    clusters: list[Cluster] = []
    refused: list[Refused] = []
    tried: list[str] = []
    """The origins of all edits that were in a rollout."""
    held: list[HeldText] = []
    worse: list[str] = []
    """The cases that lost most in the check, even where gains make up for them."""
    unmended: dict[str, str] = {}
    """Cases that are still open: `failed`, `dearer`, or `unsolved` under the original too."""
    doubtful: list[str] = []
    """Cases that may have got worse, by too little for these trials to tell."""
    opened: list[str] = []
    """The keys of held-out cases that an edit was kept for. Later runs search on them."""
    errors: dict[str, int] = {}
    blocked: dict[str, int] = {}
    untested: Untested | None = None
    confusions: list[Confusion] = []
    unlabelled: list[str] = []
    """Cases that were judged against the original's answer."""
    model_written: list[str] = []
    unscored: list[str] = []
    """Cases whose final trials were all errors, on either side."""
    since: Since | None = None
    cut_short: str | None = None
    """The limit that ended the search early."""
    stopped: str | None = None
    """Why the run is incomplete."""

    @classmethod
    def read(cls, folder: Path) -> "Result":
        return read_stored(cls, folder / RESULT_NAME, "a run's result")
