"""What a search comes to, and what it hands down to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from optimizer.evals.cases import Case
from optimizer.evaluation.comparison import ByCase
from optimizer.evaluation.verdict import Judgement, Verdict
from optimizer.search.baseline import Baseline
from optimizer.search.clusters import LOWER_SCORE, MUCH_DEARER, Regression
from optimizer.search.evidence import Evidence, evidence_for, refusals
from optimizer.search.frontier import Frontier
from optimizer.search.memory import Aim, CaseNote, Lesson, Memory
from optimizer.search.problem import Problem
from optimizer.search.refusal import Refusal
from optimizer.search.sweeps import Step, Sweeps
from optimizer.stats.likelihoods import Array
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held_text import Held

_UNSOLVED, _STEADY, _BROKEN = 0.2, 0.85, 0.4  # Predicted scores, and a predicted loss of score.


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    kept: Sequence[Evidence] = ()
    unproven: Sequence[Edit] = ()
    """Text that stays only because it could not be cleared."""
    refusals: Sequence[Refusal] = ()
    still_open: dict[str, str] = field(default_factory=dict)
    """By case: `failed`, `dearer`, `doubtful`, or `unsolved` under the original too."""
    states: dict[str, Literal["steady", "flaky", "unsolved"]] = field(default_factory=dict)
    chances: list[tuple[str, str, float]] = field(default_factory=list)

    @classmethod
    def of(cls, subset: Array, sweeps: Sweeps, problem: Problem) -> "Proposal":
        pool, prediction, effects = sweeps.pool, sweeps.prediction, sweeps.effects
        found = [evidence_for(edit, subset, prediction, effects) for edit in pool.shipped(subset)]
        sides = np.array([pool.is_original, subset], bool)
        scores, costs = (prediction.by_case(name, sides) for name in ("score", "cost"))
        lost, dearer = scores[0] - scores, costs / costs[0] >= MUCH_DEARER
        kinds = np.select(
            [lost[1] > _BROKEN, scores[1] < _UNSOLVED, dearer[1], lost[1] > LOWER_SCORE],
            ["failed", "unsolved", "dearer", "doubtful"],
            "",
        )
        helps = prediction.helps.tolist()
        return cls(
            pool.candidate(subset),
            kept=[one for one in found if one.is_proven],
            unproven=[one.edit for one in found if not one.is_proven],
            refusals=[*refusals(subset, prediction, effects, problem.config)],
            still_open={c: str(k) for c, k in zip(prediction.cases, kinds, strict=True) if k},
            states={
                case: "unsolved" if score < _UNSOLVED else "flaky" if score < _STEADY else "steady"
                for case, score in zip(prediction.cases, scores.max(0), strict=True)
            },
            chances=[(e.target, e.text, p) for e, p in zip(pool.edits, helps, strict=True)],
        )


@dataclass(repr=False)  # asyncio spells out what a task returns, and this is large.
class Outcome:
    """Filled in as the loop goes, so that a run which stops early can say how far it got."""

    verdict: Verdict = "incomplete"
    held_out: Sequence[Case] = ()
    baseline: Baseline | None = None
    clusters: list[tuple[str, list[str], Regression | None]] = field(default_factory=list)
    """Each symptom, with its cases and an example."""
    refusals: list[Refusal] = field(default_factory=list)
    frontier: Frontier | None = None
    proposal: Proposal | None = None
    timeline: Sequence[Step] = ()
    checks: list[tuple[Candidate, Judgement]] = field(default_factory=list)
    original: Sequence[ByCase] = ()
    stripped: Sequence[ByCase] = ()
    why: str = ""
    """Why the original stays."""
    cut_short: str | None = None
    """The limit that ended the search early."""
    stopped: BaseException | None = None

    @property
    def kept(self) -> Sequence[Evidence]:
        found = self.proposal.kept if self.proposal else ()
        return [one for one in found if self.verdict != "unchanged" or one.edit.restores]

    @property
    def held(self) -> list[Held]:
        """Where the original stays, that is all of it but what is known to help."""
        if not (self.baseline and self.proposal):
            return [*self.baseline.held] if self.baseline else []
        rest = [edit for edit in self.baseline.free if all(edit != one.edit for one in self.kept)]
        unproven = rest if self.verdict == "unchanged" else self.proposal.unproven
        return [*self.baseline.held, *(Held(edit, "unproven") for edit in unproven)]

    @property
    def ships(self) -> Candidate:
        edits = [*(one.edit for one in self.kept), *(one.instruction for one in self.held)]
        return Candidate(frozenset(edits), described=self.verdict != "unchanged")

    def opened(self, problem: Problem) -> list[Case]:
        """The held-out cases that an edit is known to be there for, after a first check failed."""
        kept = self.kept if len(self.checks) > 1 else ()
        first = self.checks[0][0].edits if kept else frozenset()
        fixed = {name for one in kept if one.edit not in first for name in one.helped}
        return [problem.rules.mix.as_written(c) for c in self.held_out if c.id in fixed]

    def memory(self, problem: Problem) -> Memory:
        assert self.baseline and self.proposal
        proposal, touched = self.proposal, self.baseline.touched
        stays = {(edit.text, place) for edit in self.ships.edits for place in edit.places}
        dropped = [
            (place.target, edit.text)
            for edit in problem.outline.instructions
            for place in edit.places
            if edit.text and (edit.text, place) not in stays
            if place.tool is None or place.pointer[-1] == "description"
        ]
        earlier = problem.start.memory.dropped if problem.start else []
        return Memory(
            cases={
                case.id: CaseNote(
                    key=case.key,
                    state=proposal.states.get(case.id, "steady"),
                    touched=touched.get(case.id),
                )
                for case in problem.rules.mix.per_agent(problem.cases)
            },
            lessons=[
                Lesson(edits=[one.edit], aims=[Aim(case=name) for name in one.helped])
                for one in proposal.kept
            ],
            chances=proposal.chances,
            dropped=[*dict.fromkeys([*earlier, *dropped])],
        )
