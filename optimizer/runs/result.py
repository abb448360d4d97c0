"""`result.json`: a run's verdict and figures. Within a format, keys are only ever added."""

import re
from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

from optimizer.evaluation.comparison import Measured, ScoreChange
from optimizer.evaluation.conduct import Drift
from optimizer.evaluation.tool_confusion import Confusion
from optimizer.evaluation.unclear_replies import UnclearReply
from optimizer.evaluation.untested import Untested
from optimizer.evaluation.verdict import CheckSummary, Verdict
from optimizer.models.prompt_cache import Cache
from optimizer.rollouts.rollout import Spent
from optimizer.runs.file_names import RESULT_NAME
from optimizer.runs.idea_state import IdeaSummary
from optimizer.search.result_types import ClusterSummary, EditSummary, Evidence, Frontier, Refusal
from optimizer.stored_json import StoredModel, read_stored, stored_as
from optimizer.surface.held_text import Reason
from optimizer.tool_search.findings import Findability

FORMAT = 1
FEW_CASES = 30  # Fewer cases say too little about other tasks.


class HeldText(EditSummary):
    reason: Reason
    why: str = ""


class HeldOut(BaseModel):
    """From the first check, so that nothing was fitted to these cases."""

    cases: list[str]
    original: Measured
    optimized: Measured


class AgentResult(BaseModel):
    """The figures of one of several agents."""

    name: str
    harness: str
    model: str
    share: float
    original: Measured
    stripped: Measured
    optimized: Measured
    change: ScoreChange | None


class Unseen(EditSummary):
    agent: str
    """Its name, or its harness's where the config has one agent."""
    ships: bool


class Steps(BaseModel):
    """The recorded steps of `eval.traces` that a run used."""

    steps: int
    conversations: int
    without_outcome: int
    agreement: float | None
    """The share of the search's steps on which the original text acts as was recorded.

    It is measured only where they decide.
    """
    decide: bool
    """Whether the verdict and the figures are by step. If not, they are of whole tasks."""


class SinceLastRun(BaseModel):
    """How a run differs from the one that it started from."""

    run: str
    """Relative to this run's folder."""
    changes: list[str]
    same: bool
    """Whether it proposes just what that run did."""
    obsolete: list[Refusal]
    skipped: list[str]
    """Unreliable cases that a search of the first release left out."""
    unsolved: list[str] = []
    """Cases that passed then, and now fail under the original too."""


class Result(StoredModel):
    format: int = FORMAT
    verdict: Verdict
    kept: list[Evidence]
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
    agents: list[AgentResult] = []
    """Where there are several. The figures above are then the mix's."""
    unseen: list[Unseen] = []
    """Text that a harness was given, and never showed its model."""
    change: ScoreChange | None = None
    margin: float | None = None
    """Null in runs of the first release, whose verdict did not test one."""
    cache: Cache = "cold"
    """The state of the prompt cache that the keep rule, the verdict and `cost_usd` assume."""
    cache_minimum: int | None = None
    """The model's shortest cacheable prompt, if the original reaches it and what ships does not."""
    unclear: list[UnclearReply] = []
    """Some replies of the check from which no clear answer could be read."""
    checks: list[CheckSummary] = []
    """In order. Under `unchanged`, none of these candidates ships."""
    why: str = ""
    """Why the verdict is not `improved`, and what would settle it."""
    drift: list[Drift] = []
    """How the agent's conduct differs under what ships, whatever the score."""
    findability: list[Findability] = []
    """For each client that loads tools on demand, whether it still finds those that ship."""
    failing_tools: dict[str, str] = {}
    """The tools that mostly gave errors with the original text, each with one error."""
    held_out: HeldOut | None = None
    frontier: Frontier | None = None
    max_seconds: float | None = None
    clusters: list[ClusterSummary] = []
    refused: list[Refusal] = []
    tried: list[str] = []
    """The origins of all edits that were in a rollout."""
    ideas: list[IdeaSummary] | None = None
    """Null in runs of the first release. Read them with `idea_findings.reviewed_ideas`."""
    held: list[HeldText] = []
    worse: list[str] = []
    """The cases that lost most in the check, even where gains make up for them."""
    unfixed: dict[str, str] = stored_as("unmended", default={})
    """By case: `failed`, `dearer` (it costs more), or `unsolved` with the original too."""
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
    steps: Steps | None = None
    model_written: list[str] = []
    unscored: list[str] = []
    """Cases whose final trials were all errors, on either side."""
    since: SinceLastRun | None = None
    cut_short: str | None = None
    """The limit that ended the search early."""
    stopped: str | None = None
    """Why the run is incomplete."""

    @property
    def is_priced(self) -> bool:
        return self.original.cost_usd is not None

    @property
    def unit(self) -> str:
        """What the costs and scores are of."""
        return "step" if self.steps and self.steps.decide else "task"

    def counted(self, cases: Collection[str]) -> str:
        """For example: "3 steps and 1 case". A search on steps takes in tasks that fail a check."""
        steps = len(cases) if self.unit == "step" else 0
        if self.steps and not self.steps.decide and self.held_out:
            tasks = {*self.held_out.cases}  # Beside steps, all of them are held out.
            steps = sum((c.rpartition("@")[0] if self.agents else c) not in tasks for c in cases)
        numbers = {"step": steps, "case": len(cases) - steps}
        said = (f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in numbers.items() if n)
        return " and ".join(said) or "no case"

    def effect_of(self, kept: Evidence) -> str:
        return self.in_its_units(kept.effect, kept.helped)

    def in_its_units(self, said: str, helped: Collection[str]) -> str:
        """Returns the search's words on an edit, in steps where the evidence is of steps."""
        said = re.sub(r"\d+ cases?", self.counted(helped), said, count=1)
        return re.sub(r"\b(?:task|case)(?=s?\b)", "step", said) if self.unit == "step" else said

    @classmethod
    def read(cls, folder: Path) -> "Result":
        return read_stored(cls, folder / RESULT_NAME, "a run's result")
