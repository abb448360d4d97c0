"""What a search is given, and how it tells of its progress."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from optimizer.config import BudgetConfig, SearchConfig
from optimizer.evals.cases import Case
from optimizer.evaluation.verdict import Rules
from optimizer.ideas.idea import Idea
from optimizer.rollouts.rollout import Reserve
from optimizer.search.memory import Start
from optimizer.search.proposals.proposer_model import Proposer
from optimizer.search.refusal import Refusal
from optimizer.surface.edits import Edit
from optimizer.surface.stripping import Outline


@dataclass(frozen=True)
class Problem:
    outline: Outline
    cases: Sequence[Case]
    ideas: Sequence[Idea] = ()
    proposer: Proposer | None = None
    config: SearchConfig = field(default_factory=SearchConfig)
    rules: Rules = field(default_factory=Rules)
    holdout: float = 0.3
    opened: Collection[str] = ()
    """The keys of cases that earlier runs searched on, which can no longer be held out."""
    budget: BudgetConfig = field(default_factory=BudgetConfig)
    point: int | None = None
    """The point of the frontier that the user chose, in place of the recommended one."""
    point_edits: Collection[tuple[str, str]] | None = None
    """Its edits by target and text, should the search now come to another frontier."""
    read_only: Collection[str] = ()
    """The tools that an edit may call twice."""
    restored: Collection[Edit] = ()
    """Instructions that a reviewer put back. They are held."""
    rejected: Collection[Edit] = ()
    start: Start | None = None
    hold_back: Callable[[Reserve | None], None] = lambda _: None
    """Tells the source of rollouts how much of the budget the search may not have."""

    @property
    def seen(self) -> set[str]:
        """The keys of the cases that earlier runs fitted edits to."""
        mix = self.rules.mix
        notes = [(c, self.start.memory.note(c)) for c in mix.per_agent(self.cases) if self.start]
        searched = (case for case, note in notes if note and note.touched is not None)
        return {*self.opened, *(mix.as_written(case).key for case in searched)}

    def allows(self, edit: Edit) -> bool:
        """A rejection holds for the same words in any of its places, whoever proposes them."""
        return (
            (edit.is_original or edit.channel in self.config.channels)
            and all(self.config.optimizes(place.tool) for place in edit.places)
            and not any(
                (edit.text, edit.action) == (other.text, other.action)
                and not set(edit.places).isdisjoint(other.places)
                for other in self.rejected
            )
        )


class Observer(Protocol):
    def stage(self, name: str) -> None: ...

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def kept(self, edits: tuple[Edit, ...], reason: str) -> None: ...

    def refused(self, refusal: Refusal) -> None: ...
