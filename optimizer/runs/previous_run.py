"""What a run takes over from the last one, and how its result differs from that one's."""

import os
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from optimizer.commands.check import changes
from optimizer.progress import Progress
from optimizer.rollouts.store import Store
from optimizer.runs.folder import RunFolder
from optimizer.runs.handover import Handover, Inputs, proposal_mark
from optimizer.runs.result import Result, Since
from optimizer.runtime.project import Project
from optimizer.search.memory import Memory, Start
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem
from optimizer.surface.stripping import Outline


class Predecessor(BaseModel):
    """As it stood when this run began, so that a resumed run starts from the same."""

    run: str
    """Relative to this run's folder."""
    changes: list[str]
    memory: Memory
    ideas: dict[str, str]
    proposal: str | None
    """None if it proposed nothing that could ship."""
    tried_all_ideas: bool = False

    @classmethod
    def of(
        cls, last: Path, folder: Path, project: Project, inputs: Inputs, progress: Progress
    ) -> "Predecessor | None":
        handover = Handover.read(last)
        if handover.inputs.settings != inputs.settings:
            progress.note(f"The settings are not those of {last}, so this run starts afresh.")
            return None
        run = RunFolder(last)
        shippable = (run.measurement or run.result).verdict != "regressed"
        return cls(
            run=os.path.relpath(last, folder.resolve()),
            changes=changes(project, inputs, last),
            memory=handover.memory.reviewed({c.edit: c.ships for c in run.changes if c.kept}),
            ideas=handover.inputs.ideas,
            tried_all_ideas=handover.tried_all_ideas,
            proposal=proposal_mark(run.outline, run.selection) if shippable else None,
        )

    def start(self, inputs: Inputs) -> Start:
        same = {name for name, mark in inputs.ideas.items() if self.ideas.get(name) == mark}
        stale, tried = self.ideas.keys() - same, same if self.tried_all_ideas else ()
        return Start(self.memory, *(frozenset(f"idea:{n}" for n in s) for s in (stale, tried)))

    def since(self, result: Result, outcome: Outcome, outline: Outline) -> Since:
        mark = proposal_mark(outline, outcome.ships)
        return Since(
            run=self.run,
            changes=self.changes,
            same=result.verdict != "incomplete" and mark == self.proposal,
            obsolete=[refused for refused in result.refused if refused.ground == "obsolete"],
            skipped=[],
            unsolved=[
                name
                for name, kind in result.unmended.items()
                if kind == "unsolved" and name in self.memory.cases
                if self.memory.cases[name].state == "steady"
            ],
        )


def handover_of(
    problem: Problem, outcome: Outcome, inputs: Inputs, store: Store
) -> Handover | None:
    if outcome.verdict == "incomplete":
        return None
    # A run that is only written anew, from its store, is no younger for it.
    ended = store.settle(f"ended after {store.spent()[0]}", datetime.now(UTC).isoformat())
    return Handover(
        ended=ended,
        inputs=inputs,
        tried_all_ideas=not outcome.cut_short,
        memory=outcome.memory(problem),
    )
