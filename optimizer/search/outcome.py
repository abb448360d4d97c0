"""What a search is given, and what it comes to."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from optimizer.config import BudgetConfig
from optimizer.evals.cases import Case
from optimizer.ideas.idea import Idea
from optimizer.rollouts.mix import Mix
from optimizer.rollouts.rollout import Reserve, Rollout
from optimizer.search.comparison import Comparison, Verdict
from optimizer.search.frontier import Frontier
from optimizer.search.memory import Lesson, Paths, Start
from optimizer.search.proposer import Proposer
from optimizer.search.regressions import Regression
from optimizer.search.state import Search, edits_of
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held import Held
from optimizer.surface.outline import Outline


@dataclass(frozen=True)
class Problem:
    outline: Outline
    cases: Sequence[Case]
    ideas: Sequence[Idea] = ()
    proposer: Proposer | None = None
    trials: int = 3
    holdout: float = 0.3
    opened: Collection[str] = ()
    """The keys of cases that earlier runs searched on, which can no longer be held out."""
    budget: BudgetConfig = field(default_factory=BudgetConfig)
    point: int | None = None
    """The point of the frontier that the user chose, in place of the recommended one."""
    read_only: Collection[str] = ()
    """The tools that an edit may call twice."""
    restored: Collection[Edit] = ()
    """Instructions that a reviewer put back. They are held."""
    rejected: Collection[Edit] = ()
    start: Start | None = None
    hold_back: Callable[[Reserve | None], None] = lambda _: None
    """Tells the source of rollouts how much of the budget the search may not have."""

    def seen(self, mix: Mix) -> set[str]:
        """The keys of the cases that earlier runs fitted edits to."""
        notes = [(c, self.start.memory.note(c)) for c in mix.pose(self.cases) if self.start]
        searched = (case for case, note in notes if note and note.touched is not None)
        return {*self.opened, *(mix.as_written(case).key for case in searched)}


@dataclass
class TakenOver:
    """From the last run, if this one follows it."""

    lessons: list[Lesson] = field(default_factory=list)
    skipped: list[Case] = field(default_factory=list)
    """Search cases that were unreliable."""
    given_up: set[str] = field(default_factory=set)
    """Cases whose mending did not pay."""

    def undecided(self, search: Search) -> list[Lesson]:
        return [one for one in self.lessons if search.stripped.edits.issuperset(one.edits)]

    def is_outdated(self, search: Search) -> bool:
        """An edit was added since, or a saving is in doubt."""
        kept = set(edits_of(search.kept))
        savings = (x for x in self.lessons if any(aim.prompt_tokens is None for aim in x.aims))
        added = kept - {edit for lesson in self.lessons for edit in lesson.edits}
        return bool(added) or any(kept.isdisjoint(lesson.edits) for lesson in savings)


@dataclass
class Outcome:
    """Filled in as the loop goes, so that a run which stops early can say how far it got."""

    search: Search
    verdict: Verdict = "incomplete"
    held_out: Sequence[Case] = ()
    held: Sequence[Held] = ()
    clusters: list[tuple[str, list[str]]] = field(default_factory=list)
    """What stripping broke: each symptom, with its cases."""
    examples: dict[int, tuple[Case, Rollout, Rollout | None]] = field(default_factory=dict)
    """By a cluster's position: a case, a trial that shows the symptom, and one that does not."""
    frontier: Frontier | None = None
    before_repair: tuple[Candidate, Comparison] | None = None
    final: Comparison | None = None
    still_open: Sequence[Regression] = ()
    worse: Sequence[str] = ()
    doubtful: Sequence[str] = ()
    ships_the_original: bool = False
    cut_short: str | None = None
    """The limit that ended the search early."""
    touched: dict[str, Paths] = field(default_factory=dict)
    """By search case."""
    taken_over: TakenOver = field(default_factory=TakenOver)

    @property
    def opened(self) -> list[Case]:
        """The held-out cases that the repair searched on or mended."""
        mended = {goal.case.id for finding in self.search.kept for goal in finding.mended}
        searched = {name for name, one in self.search.standings.items() if one.searches}
        opened = mended | (searched - self.taken_over.given_up)
        return [self.search.mix.as_written(case) for case in self.held_out if case.id in opened]
