"""Builds `record.json` from a search's outcome."""

import json
from collections.abc import Iterator
from dataclasses import replace

from optimizer.files import digest
from optimizer.ideas.idea import Idea
from optimizer.runs.proxy_file import ProxyFile
from optimizer.runs.record import RENDERING, Record, TimelineEntry, TracePair
from optimizer.search.failure_clusters import Regression
from optimizer.search.outcome import Outcome
from optimizer.trace import Trace

MAX_RESULT_CHARACTERS = 4000  # Enough to see what went wrong. The store has all of it.
_EXPECTED = {"answer", "calls", "forbidden", "checks", "judge", "state"}


def record_of(outcome: Outcome, proxy: ProxyFile, has_servers: bool) -> Record:
    problem, examples = outcome.problem, outcome.proposal.examples
    return Record(
        config=proxy.config,
        surface=problem.outline.surface,
        kept=[*outcome.kept],
        held=outcome.held,
        described=outcome.verdict != "unchanged",
        rendering=RENDERING,
        proxy=None if outcome.verdict == "incomplete" else proxy,
        has_servers=has_servers,
        worded={idea.origin: found for idea in problem.ideas if (found := prose_digest(idea))},
        evidence={edit.id: [*map(_trace_pair, examples[edit])] for edit in outcome.kept},
        clusters=[_trace_pair(example) if example else None for _, example in outcome.log.clusters],
        timeline=[*_timeline(outcome)],
    )


def prose_digest(idea: Idea) -> str | None:
    return digest(idea.text) if idea.needs_proposer else None


def _timeline(outcome: Outcome) -> Iterator[TimelineEntry]:
    """An edit counts as kept from the step after which the best candidate always had it."""
    steps = outcome.log.timeline
    since = {
        edit: max((n + 1 for n, s in enumerate(steps) if edit not in s.candidate.edits), default=0)
        for edit in outcome.kept
    }
    for number, step in enumerate(steps):
        texts = [edit.text for edit in since if min(since[edit], len(steps) - 1) == number]
        for text in texts or [""]:
            yield TimelineEntry(
                rollouts=step.rollouts,
                kind="kept" if texts else "stage",
                text=text,
                instruction_tokens=step.candidate.tokens,
                score=step.score,
            )


def _trace_pair(regression: Regression) -> TracePair:
    case, worse, better = regression.case, regression.worse, regression.better
    expected = case.model_dump(mode="json", include=_EXPECTED, exclude_none=True)
    return TracePair(
        case=case.id,
        question=case.as_one_message,
        expected=json.dumps(expected, ensure_ascii=False),
        worse=_abridged(worse.trace),
        worse_score=worse.score,
        better=_abridged(better.trace) if better else None,
    )


def _abridged(trace: Trace) -> Trace:
    def cut(text: str) -> str:
        rest = len(text) - MAX_RESULT_CHARACTERS
        return text if rest <= 0 else f"{text[:-rest]}… ({rest:,} more characters)"

    return replace(trace.mapped(lambda call: replace(call, result=cut(call.result))), unseen=None)
