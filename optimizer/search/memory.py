"""What one search hands down to the next. It is stored, so keys are only ever added."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from optimizer.evals.cases import Case
from optimizer.surface.edits import Edit

Paths = dict[str, list[tuple[str, ...]]]
"""By tool, the parameters that were passed."""


class CaseNote(BaseModel):
    key: str
    state: Literal["steady", "flaky", "unsolved"]
    touched: Paths | None
    """By the original. None for a case that no search has seen."""


class Aim(BaseModel):
    case: str


class Lesson(BaseModel):
    """Kept edits, and the cases that needed them."""

    edits: list[Edit]
    aims: list[Aim]


class Memory(BaseModel):
    cases: dict[str, CaseNote] = {}
    lessons: list[Lesson] = []
    chances: list[tuple[str, str, float]] = []
    """The target and the text of each edit that was tried, and the probability that it helps."""
    dropped: list[tuple[str, str]] = []
    """The target and the text of each instruction that any run of the series left out."""

    def note(self, case: Case) -> CaseNote | None:
        """None for a case that is new or has changed."""
        found = self.cases.get(case.id)
        return found if found and found.key == case.key else None

    def reviewed(self, ships: Mapping[Edit, Edit | None]) -> "Memory":
        """With each edit as a reviewer left it."""
        lessons = [
            Lesson(edits=edits, aims=lesson.aims)
            for lesson in self.lessons
            if (edits := [now for edit in lesson.edits if (now := ships.get(edit, edit))])
        ]
        return self.model_copy(update={"lessons": lessons})


@dataclass(frozen=True)
class Start:
    """Where a run begins that follows another."""

    memory: Memory
    stale_ideas: frozenset[str] = frozenset()
    """The origins of those that were edited or deleted since."""
    tried_ideas: frozenset[str] = frozenset()
    """The origins of those that it tried as they are."""
