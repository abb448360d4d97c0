"""What a search found, in the form that `result.json` stores: kept and refused edits, clusters
and the frontier. Reading a run imports this file, so it imports nothing slow."""

import json
from typing import Any, Literal, Self

from pydantic import BaseModel

from optimizer.errors import InputError
from optimizer.shaping.action import Presentation
from optimizer.stored_json import StoredModel, stored_as
from optimizer.surface.edits import DEFERRAL, Edit

Ground = Literal[
    "leak",
    "unconfirmed",
    "cost",
    "harm",
    "redundant",
    "replaced",
    "max_tokens",
    "max_seconds",
    "not_chosen",
    "obsolete",
]
Level = Literal["frequent", "paying", "none"]
"""The tools that stay loaded for their use: those that several cases use, those whose use pays for
it, or none."""
WhyLoaded = Literal["used", "not_found", "pinned"]
ClusterState = Literal["fixed", "partly fixed", "not fixed", "original stays", "not measured"]


class EditSummary(StoredModel):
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

    @classmethod
    def of(cls, edit: Edit, **fields: Any) -> Self:
        """`fields` are those that a subclass adds."""
        return cls(
            channel=edit.channel,
            target=edit.target,
            text=edit.text,
            origin=edit.origin,
            targets=edit.targets,
            tokens=edit.tokens,
            sources=list(edit.sources),
            settings=dict(edit.settings),
            edit=json.loads(edit.action) if edit.action else None,
            **fields,
        )


class Evidence(EditSummary):
    """An edit, and what the model of effects says of it."""

    author: str | None
    helped: list[str] = stored_as("mended")
    """The cases that it fixes or, if `is_saving`, makes cheaper."""
    harmed: list[str]
    gain: float
    cost_share: float
    """The cost added, as a share of the original's. Edits that work together share both figures."""
    evidence: str
    """The next three fields, in words."""
    probability: float | None = None
    """That it helps."""
    passes_with: tuple[int, int] | None = None
    passes_without: tuple[int, int] | None = None
    """The passes and the trials of the helped cases."""
    is_saving: bool = False

    @property
    def effect(self) -> str:
        """For example: "fixes 4 cases (+44 points), and adds 3% to a task's cost"."""
        cases = f"{len(self.helped)} case{'s' * (len(self.helped) != 1)}"
        cases = "tasks" if self.origin == DEFERRAL else cases
        helps = f"makes {cases} cheaper" if self.is_saving else f"fixes {cases}"
        breaks = f" and breaks {len(self.harmed)}" if self.harmed else ""
        share = f"{abs(self.cost_share):.0%}" if abs(self.cost_share) >= 0.01 else "under 1%"
        cost = f"adds {share} to" if self.cost_share > 0 else f"takes {share} off"
        return f"{helps}{breaks} ({100 * self.gain:+z.0f} points), and {cost} a task's cost"


class Refusal(EditSummary):
    """An edit that does not ship, and why."""

    ground: Ground
    reason: str
    cases: list[str] = []
    """Those that it seemed to fix."""


class ClusterSummary(BaseModel):
    symptom: str
    """A label that stays the same across runs, such as `bad argument (convert_time.zone)`."""
    cases: list[str]
    description: str = ""
    """The same in plain words. The first release stored none."""
    state: ClusterState | None = None
    """By the final comparison. The first release stored none."""
    unfixed: list[str] = []
    """Its cases that still fail there, or still cost more."""

    def with_unfixed(self, cases: list[str]) -> "ClusterSummary":
        some_left = "partly fixed" if len(cases) < len(self.cases) else "not fixed"
        return self.model_copy(update={"state": some_left if cases else "fixed", "unfixed": cases})


class FrontierEdit(EditSummary):
    confirmed: bool
    """Whether the model of effects is sure that it helps."""


class Deferral(BaseModel):
    """Which tools a point defers, and how it differed from the original on a sample of cases."""

    level: Level
    shown: Presentation
    is_stripped: bool
    """Whether it has the text that passed its check, and not the original."""
    loaded: dict[str, WhyLoaded]
    with_rules: list[str]
    """The deferred tools whose sentences on when to call them are listed."""
    deferred: int
    untested: int
    """How many of the deferred tools no case uses."""
    cases: int
    score_change: float
    error: float
    """The standard error of that."""
    cost_share: float
    """Its cost as a share of the original's."""
    extra_turns: float
    searches: float
    """Both are means per task."""


class Point(BaseModel):
    """A candidate on the frontier. Its figures are predicted for the search cases, not measured."""

    number: int
    edits: list[int]
    """Positions in the frontier's `edits`."""
    score: float
    cost_usd: float | None
    cost_tokens: float | None
    seconds: float
    instruction_tokens: int
    deferral: Deferral | None = None


class Frontier(BaseModel):
    edits: list[FrontierEdit]
    points: list[Point]
    """Numbered from 1: the cheapest first, and then those that defer tools, likewise."""
    recommended: int
    chosen: int
    """The point for the first check, unless a rule of thumb was expected to do better."""
    deferring: int | None = None
    """The best point that defers tools, if one seems safe and cheaper than what ships."""


class IdeaResult(BaseModel):
    """What `stripback idea try` found."""

    origin: str
    wording: str = ""
    """A digest of the idea as it was tried."""
    model: str = ""
    text: str
    promising: bool
    why: str
    cases: list[str] = []
    """Those that it fixes, or makes cheaper."""
    harmed: list[str] = []
    rollouts: int = 0
    usd: float = 0
    unpriced: list[str] = []


def check_point_number(number: int, points: int) -> None:
    if not 1 <= number <= points:
        fix = f"Choose from 1 to {points}." if points else "Leave out --point."
        raise InputError(f"--point {number}: the frontier has no such point. {fix}")
