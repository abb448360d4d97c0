"""Step 3: finds the cases that regressed, and clusters those that fail the same way."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from optimizer.evals.cases import Case, counted
from optimizer.evals.scorers.expected_calls import covers, fits, made_forbidden_call
from optimizer.rollouts.rollout import Rollout
from optimizer.search import trace_differences as differences
from optimizer.search.result_types import ClusterSummary
from optimizer.search.similarity import similarities
from optimizer.trace import Call

MAX_TEXT_DISTANCE = 0.92  # Loose on purpose: each cluster costs requests to the proposer.
COSTLY_RATIO = 1.4  # One more turn on a task of two, or a result that is half the task's tokens.
LOWER_SCORE = 0.15
OVERSIZED = 3  # Times the result characters of the passing trace.
NOT_FOUND = "tool not found"
_EXCERPT = 300
_KINDS = {
    "failed": "fail{s} without descriptions",
    "dearer": "cost{s} more without descriptions",
    "unsolved": "fail{s} with the original text too",
}


@dataclass(frozen=True)
class Regression:
    case: Case
    kind: Literal["failed", "dearer", "unsolved"]
    """`dearer` passes at a higher cost. `unsolved` fails with the original too."""
    worse: Rollout
    better: Rollout | None


@dataclass(frozen=True)
class Symptom:
    """The first way in which a failing trace differs from a passing one."""

    name: str
    template: str
    """The same in plain words, with `{tool}` and `{parameter}` to fill in."""
    tool: str | None = None
    parameter: str | None = None

    def __str__(self) -> str:
        where = ".".join(filter(None, [self.tool, self.parameter]))
        return f"{self.name} ({where})" if where else self.name


@dataclass(frozen=True)
class Cluster:
    symptom: Symptom
    regressions: tuple[Regression, ...]

    @property
    def wanted(self) -> list[Call]:
        return [call for regression in self.regressions for call in _wanted(regression)]

    @property
    def lead(self) -> Regression:
        return self.regressions[0]

    @cached_property
    def tools(self) -> list[str]:
        """The tools that the cases call or should call, the symptom's first."""
        calls = [call for r in self.regressions for call in (*_wanted(r), *r.worse.trace.calls)]
        return list(
            dict.fromkeys(filter(None, [self.symptom.tool, *(call.tool for call in calls)]))
        )

    @cached_property
    def text(self) -> str:
        return "\n".join([str(self.symptom), *map(_text, self.regressions)])

    @property
    def summary(self) -> ClusterSummary:
        names, kind = [one.case.id for one in self.regressions], self.lead.kind
        cases, ending = counted([one.case for one in self.regressions]), "s" * (len(names) == 1)
        cause = self.symptom.template.format_map(vars(self.symptom))
        return ClusterSummary(
            symptom=f"{self.symptom}{', under the original too' * (kind == 'unsolved')}",
            cases=names,
            description=f"{cases} {_KINDS[kind].format(s=ending)}: {cause}",
        )


def find_regressions(
    cases: Sequence[Case], before: Mapping[str, Rollout], now: Mapping[str, Rollout]
) -> list[Regression]:
    """Compares one trial a side, so some are noise. They only say where to look first."""
    found = []
    for case in (case for case in cases if case.id in before and case.id in now):
        was, has_become = before[case.id], now[case.id]
        if has_become.score < was.score - LOWER_SCORE:
            found.append(Regression(case, "failed", has_become, was))
        elif not (has_become.passed or was.passed):
            found.append(Regression(case, "unsolved", has_become, None))
        elif costs_more(has_become, was):
            found.append(Regression(case, "dearer", has_become, was))
    return found


def costs_more(rollout: Rollout, other: Rollout, times: float = COSTLY_RATIO) -> bool:
    return _work(rollout, rollout) >= times * max(1, _work(other, rollout))


def _work(rollout: Rollout, other: Rollout) -> int:
    """Returns the tokens that `rollout` would have used with the prompt of `other`."""
    shift = other.trace.prompt_tokens - rollout.trace.prompt_tokens
    return sum(turn.usage.input + shift + turn.usage.output for turn in rollout.trace.turns)


def cluster(regressions: Sequence[Regression]) -> list[Cluster]:
    by_symptom: dict[tuple[str, Symptom], list[Regression]] = defaultdict(list)
    for regression in regressions:
        by_symptom[regression.kind, symptom(regression)].append(regression)
    return [
        Cluster(shared, tuple(part))
        for (_, shared), members in by_symptom.items()
        # One tool needs one set of search words, however its cases are worded.
        for part in ([members] if shared.name == NOT_FOUND else _by_text(members))
    ]


def symptom(regression: Regression) -> Symptom:
    made, wanted = regression.worse.trace.calls, _wanted(regression)
    last, ending = made[-1].tool if made else None, regression.worse.trace.ending
    if regression.worse.error:
        return Symptom("error", "the rollout ends in an error")
    if banned := [c for c in made if made_forbidden_call(regression.case, [c])]:
        return Symptom("wrong tool", "a forbidden call to {tool}", banned[0].tool)
    if not_found := _not_found(regression, wanted):
        return not_found
    if regression.kind == "dearer" and last:
        size_now, size_before = (sum(len(c.result) for c in calls) for calls in (made, wanted))
        if len(made) <= len(wanted) and size_now > OVERSIZED * size_before:
            largest = max(made, key=lambda call: len(call.result))
            return Symptom("oversized result", "a much larger result from {tool}", largest.tool)
    if regression.kind == "dearer":
        return Symptom("extra turns", *differences.extra_work(made, regression.better))
    if last and ending == "out_of_context":
        return Symptom("oversized result", "the context is full after a result of {tool}", last)
    for call in wanted:
        tries = [attempt for attempt in made if attempt.tool == call.tool]
        if not tries and differences.has_other_tool(regression.case, made, regression.better):
            return Symptom("wrong tool", "another tool is called in place of {tool}", call.tool)
        if not tries:
            return Symptom("stopped early", "{tool} is never called", call.tool)
        if not any(covers(attempt.arguments, call.arguments) for attempt in tries):
            template, name = differences.bad_argument(regression.case, call, tries)
            return Symptom("bad argument", template, call.tool, name)
    if last and made[-1].is_error:
        return Symptom("error not recovered from", "it ends on an error from {tool}", last)
    if last and regression.case.calls == ():
        return Symptom("wrong tool", "{tool} is called where no call is expected", last)
    if ending == "out_of_turns":
        return Symptom("extra turns", "the agent runs out of turns", last)
    return Symptom(*differences.last_fault(regression.case, regression.worse, wanted), last)


def _not_found(regression: Regression, wanted: Sequence[Call]) -> Symptom | None:
    """A deferred tool that no search loaded, or that took more searches than it need have."""
    trace, better = regression.worse.trace, regression.better
    if trace.loaded is None:
        return None
    if regression.kind == "dearer":
        usual = len(better.trace.searches) if better else 0
        known = trace.loaded_at_first.union(*(one.hits for one in trace.searches[:usual]))
        late = [
            call.tool for call in wanted if call.tool in trace.loaded and call.tool not in known
        ]
        return Symptom(NOT_FOUND, "{tool} takes more searches to find", late[0]) if late else None
    for call in wanted:
        if call.tool not in (*trace.loaded, *(made.tool for made in trace.calls)):
            return Symptom(NOT_FOUND, "{tool} is never found", call.tool)
        if not any(made.tool == call.tool and not made.is_error for made in trace.calls):
            return None  # It went wrong before it needed the later tools.
    is_fruitless = trace.searches and not any(search.hits for search in trace.searches)
    return Symptom(NOT_FOUND, "no search finds a tool") if is_fruitless and not wanted else None


def _wanted(regression: Regression) -> list[Call]:
    """Returns the expected calls that are missing, or else the calls of a passing trial."""
    expected, made = regression.case.calls or (), regression.worse.trace.calls
    if missing := [e for e in expected if not any(fits(e, call) for call in made)]:
        return [call.example for call in missing]
    better = regression.better
    return [call for call in better.trace.calls if not call.is_error] if better else []


def _text(regression: Regression) -> str:
    parts = [regression.case.question, (regression.worse.trace.answer or "")[:_EXCERPT]]
    for call in (*regression.worse.trace.calls, *_wanted(regression)):
        parts += [call.tool, json.dumps(call.arguments, ensure_ascii=False)[:_EXCERPT]]
        parts += [call.result[:_EXCERPT]] if call.is_error else []
    return " ".join(parts)


def _by_text(members: list[Regression]) -> list[list[Regression]]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(members) == 1:
        return [members]
    texts = [_text(member) for member in members]
    distances = squareform((1 - similarities(texts, texts)).clip(0), checks=False)
    labels = fcluster(linkage(distances, "average"), MAX_TEXT_DISTANCE, "distance")
    parts: dict[int, list[Regression]] = defaultdict(list)
    for label, member in zip(labels, members, strict=True):
        parts[label].append(member)
    return list(parts.values())
