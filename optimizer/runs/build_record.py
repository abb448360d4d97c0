"""From a search's outcome to its record."""

import json
from collections.abc import Iterator

from optimizer.evals.cases import Case
from optimizer.files import digest
from optimizer.ideas.idea import Idea
from optimizer.rollouts.rollout import Rollout
from optimizer.runs.proxy_file import ProxyFile
from optimizer.runs.record import Contrast, Moment, Record, abridged
from optimizer.search.evidence import Evidence
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem

CASES_AN_EDIT = 3


def record_of(problem: Problem, outcome: Outcome, proxy: ProxyFile) -> Record:
    cases = {case.id: case for case in problem.rules.mix.per_agent(problem.cases)}
    return Record(
        config=proxy.config,
        surface=problem.outline.surface,
        kept=[one.edit for one in outcome.kept],
        held=outcome.held,
        described=outcome.verdict != "unchanged",
        proxy=None if outcome.verdict == "incomplete" else proxy,
        worded={idea.origin: mark for idea in problem.ideas if (mark := unworded(idea))},
        evidence={one.edit.id: _contrasts(one, cases) for one in outcome.kept},
        clusters=[
            _contrast(one.case, one.worse, one.better) if one else None
            for *_, one in outcome.clusters
        ],
        timeline=[*_moments(outcome)],
    )


def _moments(outcome: Outcome) -> Iterator[Moment]:
    """An edit counts as kept from the step after which the best candidate always had it."""
    steps, edits = outcome.timeline, [one.edit for one in outcome.kept]
    since = {
        edit: max((n + 1 for n, s in enumerate(steps) if edit not in s.candidate.edits), default=0)
        for edit in edits
    }
    for number, step in enumerate(steps):
        texts = [edit.text for edit in edits if min(since[edit], len(steps) - 1) == number]
        for text in texts or [""]:
            yield Moment(
                rollouts=step.rollouts,
                kind="kept" if texts else "stage",
                text=text,
                instruction_tokens=step.candidate.tokens,
                score=step.score,
            )


def unworded(idea: Idea) -> str | None:
    """A digest of an idea that only a proposer can make an edit of."""
    return None if idea.front.instruction or idea.front.edit else digest(idea.text)


def _contrasts(evidence: Evidence, cases: dict[str, Case]) -> list[Contrast]:
    """For each of its first cases, the worst trial without it and the best with it."""

    def merit(rollout: Rollout) -> tuple[float, int]:
        return rollout.score, -sum(turn.usage.input for turn in rollout.trace.turns)

    found = []
    for name in evidence.helped:
        sides = ([r for r in s if r.case_id == name] for s in (evidence.without, evidence.with_it))
        without, with_it = sides
        if without and with_it:
            found.append(_contrast(cases[name], min(without, key=merit), max(with_it, key=merit)))
    return found[:CASES_AN_EDIT]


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
