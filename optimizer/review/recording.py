"""From a search's outcome to its record."""

import json
from statistics import fmean
from typing import Literal

from optimizer.evals.cases import Case
from optimizer.files import digest
from optimizer.ideas.idea import Idea
from optimizer.review.proxy_file import ProxyFile
from optimizer.review.record import Contrast, Moment, Record, abridged
from optimizer.rollouts.rollout import Rollout
from optimizer.search.gate import Evidence
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.state import Refusal, Search
from optimizer.surface.edits import Edit

CASES_AN_EDIT = 3


class Timeline:
    """Stands in for a search's observer, and notes where the search stood at each event."""

    def __init__(self, search: Search) -> None:
        self._search, self._observer = search, search.observer
        self.moments: list[Moment] = []
        search.observer = self

    def stage(self, name: str) -> None:
        self._add("stage", name)
        self._observer.stage(name)

    def note(self, text: str) -> None:
        self._observer.note(text)

    def warn(self, text: str) -> None:
        self._observer.warn(text)

    def kept(self, edits: tuple[Edit, ...], reason: str) -> None:
        self._add("kept", edits[0].text)
        self._observer.kept(edits, reason)

    def refused(self, refusal: Refusal) -> None:
        self._add("refused", refusal.edits[0].text)
        self._observer.refused(refusal)

    def _add(self, kind: Literal["stage", "kept", "refused"], text: str) -> None:
        search = self._search
        standings = search.standings.items()
        scores = {name: fmean(r.score for r in s.current) for name, s in standings if s.current}
        self.moments.append(
            Moment(
                rollouts=search.trials.count,
                kind=kind,
                text=text,
                instruction_tokens=search.incumbent.tokens,
                score=search.mix.mean(scores) if scores else None,
            )
        )


def record_of(problem: Problem, outcome: Outcome, proxy: ProxyFile, timeline: Timeline) -> Record:
    kept = outcome.search.kept
    return Record(
        config=proxy.config,
        surface=problem.outline.surface,
        kept=[edit for finding in kept for edit in finding.edits],
        held=list(outcome.held),
        proxy=None if outcome.verdict == "incomplete" else proxy,
        worded={idea.origin: mark for idea in problem.ideas if (mark := unworded(idea))},
        evidence={
            edit.id: _contrasts(evidence)
            for finding in kept
            for edit, evidence in zip(finding.edits, finding.evidence, strict=True)
        },
        clusters=[
            _contrast(*outcome.examples[number]) if number in outcome.examples else None
            for number in range(len(outcome.clusters))
        ],
        timeline=timeline.moments,
    )


def unworded(idea: Idea) -> str | None:
    """A digest of an idea that only a proposer can make an edit of."""
    return None if idea.front.instruction or idea.front.edit else digest(idea.text)


def _contrasts(evidence: Evidence) -> list[Contrast]:
    won = {pair.goal.case.id: pair for pair in evidence.pairs if pair.outcome > 0}
    return [_contrast(p.goal.case, p.control, p.treated) for p in won.values()][:CASES_AN_EDIT]


def _contrast(case: Case, worse: Rollout, better: Rollout | None) -> Contrast:
    expected = case.model_dump(
        mode="json", include={"answer", "calls", "forbidden", "checks", "judge"}, exclude_none=True
    )
    return Contrast(
        case=case.id,
        question=case.as_one_message,
        expected=json.dumps(expected, ensure_ascii=False),
        worse=abridged(worse.trace),
        worse_score=worse.score,
        better=abridged(better.trace) if better else None,
    )
