"""What a search knows so far: each case's trials, and what was kept and refused."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from optimizer.config import SearchConfig
from optimizer.evals.cases import Case
from optimizer.models.prices import Price
from optimizer.rollouts.mix import ALONE, Mix
from optimizer.rollouts.rollout import Rollout
from optimizer.search import gate
from optimizer.search.gate import Evidence, Pair
from optimizer.search.goals import Goal
from optimizer.search.trials import Trials
from optimizer.surface.edits import Candidate, Edit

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
ON_COST = ("cost", "harm", "max_tokens", "max_seconds", "not_chosen")
MAX_SEARCHES = 2  # For each case: after a failed confirmation, search once more.


@dataclass
class Standing:
    """One case's trials. These pick cases and edits, so they are never evidence for either."""

    case: Case
    original: list[Rollout]
    current: list[Rollout]
    """Under the incumbent, and under earlier ones that treated this case the same."""
    searches: int = 0
    no_idea_helps: bool = False
    _original_cost: float | None = field(default=None, init=False)

    def original_cost(self, price: Price) -> float:
        if self._original_cost is None:
            self._original_cost = price.cost(self.original[0].trace)
        return self._original_cost


@dataclass(frozen=True)
class Change:
    """What an edit does to one case, per task."""

    score: float
    cost: float
    seconds: float = 0.0

    def __neg__(self) -> "Change":
        return Change(-self.score, -self.cost, -self.seconds)


@dataclass(frozen=True)
class Finding:
    """Edits with their evidence. There are several only when they work together and not apart."""

    edits: tuple[Edit, ...]
    evidence: tuple[Evidence, ...]
    mended: tuple[Goal, ...]
    changes: Mapping[str, Change]
    """By case, for those mended or harmed. The others only pay for the text."""
    prompt_tokens: int
    """What the edits add to each request, from reported usage."""
    harmed: tuple[Goal, ...] = ()
    side_cost: float = 0.0
    """What the extra work that the edits cause on unrelated cases costs, per task."""

    @property
    def tokens(self) -> int:
        return sum(edit.tokens for edit in self.edits)

    @property
    def confirmed(self) -> bool:
        return all(found.confirmed for found in self.evidence)

    def could_harm(self, goal: Goal) -> bool:
        """Not a case that it mends or is known to harm. One that it saves on may still break."""
        known = (*self.harmed, *(own for own in self.mended if not own.is_thrift))
        return all(own.case.id != goal.case.id for own in known)

    @property
    def pairs(self) -> list[Pair]:
        return [pair for found in self.evidence for pair in found.pairs]


@dataclass(frozen=True)
class Refusal:
    edits: tuple[Edit, ...]
    ground: Ground
    reason: str
    cases: tuple[str, ...] = ()
    """Those that the edits seemed to mend."""


class Observer(Protocol):
    def stage(self, name: str) -> None: ...

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def kept(self, edits: tuple[Edit, ...], reason: str) -> None: ...

    def refused(self, refusal: Refusal) -> None: ...


@dataclass
class Search:
    trials: Trials
    config: SearchConfig
    price: Price
    observer: Observer
    original: Candidate
    stripped: Candidate = field(default_factory=Candidate)
    """With the held text."""
    mix: Mix = ALONE
    stake: float = gate.CONFIRM_STAKE
    standings: dict[str, Standing] = field(default_factory=dict)
    kept: list[Finding] = field(default_factory=list)
    unchecked: list[Finding] = field(default_factory=list)
    """Those of this round that wait for the look for harm."""
    refusals: list[Refusal] = field(default_factory=list)
    banned: set[Edit] = field(default_factory=set)
    """Edits that no search tries again."""
    rejected: Collection[Edit] = ()
    """By a reviewer of an earlier run."""
    near_misses: list[Finding] = field(default_factory=list)
    """Refused, but with some evidence for them. The frontier offers them to the user."""
    declined: dict[Edit, tuple[Ground, str]] = field(default_factory=dict)
    """Edits that a point of the frontier left out, with the reason. No repair brings them back."""

    @property
    def incumbent(self) -> Candidate:
        return self.stripped.plus(edits_of(self.kept))

    @property
    def fewest_cases(self) -> int:
        """That an edit must mend, beyond as many as it breaks."""
        return gate.NET_CASES if self.trials.deterministic else 1

    def allows(self, edit: Edit) -> bool:
        """A rejection holds for the same words in any of its places, whoever proposes them."""
        if edit in self.banned or not all(self.config.optimizes(at.tool) for at in edit.places):
            return False
        return not any(
            (edit.text, edit.action) == (other.text, other.action)
            and not set(edit.places).isdisjoint(other.places)
            for other in self.rejected
        )

    def keep(self, finding: Finding) -> None:
        self.kept.append(finding)
        self.observer.kept(finding.edits, f"{finding.evidence[0]}; {self.describe(finding)}")

    def refuse(
        self, edits: Iterable[Edit], ground: Ground, reason: str, goals: Iterable[Goal] = ()
    ) -> None:
        refusal = Refusal(tuple(edits), ground, reason, tuple(goal.case.id for goal in goals))
        if refusal not in self.refusals:
            self.refusals.append(refusal)
            self.observer.refused(refusal)

    def drop(self, finding: Finding, ground: Ground, reason: str) -> None:
        """Gives up a kept finding, and with it the cases that it mended."""
        self.kept.remove(finding)
        self.refuse(finding.edits, ground, reason, finding.mended)
        for name in finding.changes:
            self.standings[name].current = []
            self.standings[name].searches = MAX_SEARCHES

    def gain(self, finding: Finding) -> float:
        scores = {name: change.score for name, change in finding.changes.items()}
        return self.mix.total(scores) / len(self.standings)

    def cost_added(self, finding: Finding) -> float:
        measured = self.mix.total({name: change.cost for name, change in finding.changes.items()})
        text = self.text_cost(finding.prompt_tokens, skip=finding.changes)
        return (measured + text) / len(self.standings) + finding.side_cost

    def text_cost(self, tokens: int, skip: Iterable[str] = ()) -> float:
        """What so many more tokens in each request cost, summed over the cases."""
        skipped = set(skip)
        traces = {
            name: s.current[-1].trace
            for name, s in self.standings.items()
            if s.current and name not in skipped
        }
        # Prices are nearly linear, so what text costs a task goes by its number of turns.
        alike = {(trace.agent, len(trace.turns)): trace for trace in traces.values()}
        each = {n: self.price.cost(t, tokens) - self.price.cost(t) for n, t in alike.items()}
        return self.mix.total({name: each[t.agent, len(t.turns)] for name, t in traces.items()})

    def original_cost(self) -> float:
        known = ((name, s) for name, s in self.standings.items() if s.original)
        return self.mix.mean({name: s.original_cost(self.price) for name, s in known})

    def pays(self, finding: Finding) -> bool:
        gain, cost = self.gain(finding), self.cost_added(finding)
        worth_it = gate.pays(gain, cost, self.original_cost(), self.config.rate)
        return worth_it and _net(finding) >= self.fewest_cases and not self.harmed_agents(finding)

    def harmed_agents(self, finding: Finding) -> list[str]:
        """Those of a mix that it leaves worse off. What the others gain does not make up for it."""
        return [
            agent
            for agent in self.mix.weights
            if sum(change.score for change in self.mix.of_agent(agent, finding.changes).values())
            < 0
        ]

    def ground(self, finding: Finding) -> Ground:
        """Why it is refused."""
        if self.trials.deterministic and 0 < _net(finding) < gate.NET_CASES:
            return "unconfirmed"
        return "harm" if finding.harmed else "cost"

    def cost_share(self, finding: Finding) -> float:
        return self.cost_added(finding) / (self.original_cost() or 1)

    def describe(self, finding: Finding) -> str:
        share = self.cost_share(finding)
        broken = f" and breaks {len(finding.harmed)}" if finding.harmed else ""
        agents = self.harmed_agents(finding)
        harm = f"; it harms {' and '.join(agents)}" if agents else ""
        does = "saves on" if any(goal.is_thrift for goal in finding.mended) else "mends"
        return (
            f"{does} {len(finding.mended)}{broken}, "
            f"{100 * self.gain(finding):+.1f} points for {share:+.1%} of the original cost{harm}"
        )


def _net(finding: Finding) -> int:
    return len(finding.mended) - len(finding.harmed)


def edits_of(findings: Iterable[Finding]) -> list[Edit]:
    return [edit for finding in findings for edit in finding.edits]
