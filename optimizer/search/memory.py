"""What one search hands down to the next."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from optimizer.evals.cases import Case
from optimizer.search.goals import Goal
from optimizer.search.state import Refusal
from optimizer.surface.edits import Edit

Paths = dict[str, list[tuple[str, ...]]]
"""By tool, the parameters that were passed."""


class CaseNote(BaseModel):
    key: str
    state: Literal["steady", "flaky", "unsolved"]
    touched: Paths | None
    """By the original. None for a case that no search has seen."""


class Aim(BaseModel):
    """A goal, without the count of tokens that held only for that day's model."""

    case: str
    is_saving: bool = False
    prompt_tokens: int | None = 0

    def goal(self, case: Case) -> Goal:
        return Goal(case, sys.maxsize, self.prompt_tokens) if self.is_saving else Goal(case)


class Lesson(BaseModel):
    """Kept edits, and the cases that needed them."""

    edits: list[Edit]
    aims: list[Aim]


class Memory(BaseModel):
    cases: dict[str, CaseNote] = {}
    lessons: list[Lesson] = []
    refusals: list[Refusal] = []
    """Those on cost, of edits whose cases stayed open."""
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
    new_ideas: frozenset[str] = frozenset()
    """The origins of those that the last run did not try."""
    stale_ideas: frozenset[str] = frozenset()
    """The origins of those that were edited or deleted since."""

    def skips(self, case: Case) -> bool:
        state = note.state if (note := self.memory.note(case)) else None
        return state == "flaky" or (state == "unsolved" and not self.new_ideas)
