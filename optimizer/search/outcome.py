"""What a search returns: its proposal, and the outcome of checking it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from optimizer.evals.cases import Case
from optimizer.evaluation.comparison import Rounds
from optimizer.evaluation.verdict import Judgement, Verdict
from optimizer.search.baseline import Baseline
from optimizer.search.failure_clusters import Regression
from optimizer.search.frontier import FrontierStudy
from optimizer.search.problem import Problem
from optimizer.search.result_types import ClusterSummary, Evidence, Frontier, Refusal
from optimizer.search.saved_state import CaseRef, CaseState, NeededEdits, Reliability, SavedState
from optimizer.search.sweeps import Step
from optimizer.surface.edits import DEFERRAL, Candidate, Edit
from optimizer.surface.held_text import Held


@dataclass(frozen=True)
class Proposal:
    """The reasons for a search's last candidate. It says nothing of whether that may ship."""

    kept: Mapping[Edit, Evidence] = field(default_factory=dict)
    examples: Mapping[Edit, Sequence[Regression]] = field(default_factory=dict)
    unproven: Sequence[Edit] = ()
    """Text that stays only because it was not shown safe to drop."""
    for_cache: Sequence[Edit] = ()
    """The part of it that keeps the prompt long enough to be cached."""
    findable: Mapping[Edit, str] = field(default_factory=dict)
    """The part of it that a search for tools needs, each with the query."""
    findable_for: Collection[str] = ()
    """The cases of those queries."""
    context: Sequence[Edit] = ()
    """Text that stays only because other text stands under it or refers to it."""
    refused: Mapping[Edit, Refusal] = field(default_factory=dict)
    unfixed: Mapping[str, str] = field(default_factory=dict)
    """By case: the kind of its `Regression`, or `doubtful` where noise could explain it."""
    reliability: Mapping[str, Reliability] = field(default_factory=dict)
    chances: Sequence[tuple[str, str, float]] = ()
    """As in `SavedState`."""


class SearchLog(NamedTuple):
    """What a search has seen so far. A run that stops early still reports it."""

    clusters: Sequence[tuple[ClusterSummary, Regression | None]] = ()
    """Each with an example. A finding of the audit has none."""
    timeline: Sequence[Step] = ()
    frontier: FrontierStudy | None = None
    cut_short: str | None = None
    """The config key of the limit that ended the search early."""


@dataclass(frozen=True, repr=False)  # asyncio formats what a task returns, and this is large.
class Outcome:
    """Under `incomplete`, the fields that the run did not reach are empty."""

    problem: Problem
    held_out: Sequence[Case]
    verdict: Verdict = "incomplete"
    why: str = ""
    """Why the verdict is not `improved`."""
    baseline: Baseline | None = None
    log: SearchLog = field(default_factory=SearchLog)
    proposal: Proposal = field(default_factory=Proposal)
    checks: Sequence[tuple[Candidate, Judgement]] = ()
    original: Rounds = ()
    stripped: Rounds = ()
    stopped: BaseException | None = None
    with_deferral: Frontier | None = None
    """The log's frontier, with the points that defer tools."""

    @property
    def frontier(self) -> Frontier | None:
        return self.with_deferral or (self.log.frontier.frontier if self.log.frontier else None)

    @property
    def kept(self) -> dict[Edit, Evidence]:
        is_changed = self.verdict != "unchanged"
        return {e: found for e, found in self.proposal.kept.items() if is_changed or e.restores}

    @property
    def held(self) -> list[Held]:
        """Under `unchanged`, this includes all the original text that is not in `kept`."""
        if not self.baseline:
            return []
        unproven, for_cache, kept = self.proposal.unproven, {*self.proposal.for_cache}, self.kept
        if self.verdict == "unchanged":
            unproven, for_cache = [edit for edit in self.baseline.free if edit not in kept], set()
        searched = (Held(edit, "cached" if edit in for_cache else "unproven") for edit in unproven)
        findable = {} if self.verdict == "unchanged" else self.proposal.findable
        searched = (
            Held(one.instruction, "findable", why)
            if (why := findable.get(one.instruction))
            else one
            for one in searched
        )
        context = () if self.verdict == "unchanged" else self.proposal.context
        return [*self.baseline.held, *searched, *(Held(edit, "context") for edit in context)]

    @property
    def ships(self) -> Candidate:
        edits = [*self.kept, *(one.instruction for one in self.held)]
        return Candidate(frozenset(edits), described=self.verdict != "unchanged")

    @property
    def opened(self) -> list[Case]:
        """The held-out cases for which an edit was added after the first check failed."""
        kept = self.kept.items() if len(self.checks) > 1 else ()
        fixed = {name for e, one in kept if e not in self.checks[0][0].edits for name in one.helped}
        fixed |= {*self.proposal.findable_for}
        return [self.problem.rules.mix.as_written(c) for c in self.held_out if c.id in fixed]

    def saved_state(self) -> SavedState:
        assert self.baseline
        problem, proposal, touched = self.problem, self.proposal, self.baseline.touched
        stays = {(edit.text, place) for edit in self.ships.edits for place in edit.places}
        dropped = [
            (place.target, edit.text)
            for edit in problem.outline.instructions
            for place in edit.places
            if edit.text and (edit.text, place) not in stays
            if place.tool is None or place.pointer[-1] == "description"
        ]
        earlier = problem.start.saved.dropped if problem.start else []
        return SavedState(
            cases={
                case.id: CaseState(
                    key=case.key,
                    state=proposal.reliability.get(case.id, "steady"),
                    touched=touched.get(case.id),
                )
                for case in problem.rules.mix.per_agent([*problem.cases, *problem.steps])
            },
            needed=[
                NeededEdits(edits=[edit], needed_by=[CaseRef(case=name) for name in found.helped])
                for edit, found in proposal.kept.items()
                if edit.origin != DEFERRAL  # Each run chooses that anew, after the text.
            ],
            chances=[*proposal.chances],
            dropped=[*dict.fromkeys([*earlier, *dropped])],
        )
