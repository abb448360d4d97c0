"""Step 3: the cases that regressed, in clusters that fail the same way."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from optimizer.evals.cases import Case
from optimizer.evals.scorers.expected_calls import covers, fits, transgressed
from optimizer.rollouts.rollout import Rollout
from optimizer.stats.similarity import similarities
from optimizer.trace import Call

MAX_TEXT_DISTANCE = 0.92  # Loose on purpose: each cluster costs requests to the proposer.
MUCH_DEARER = 1.4  # One more turn on a task of two, or a result that is half the task's tokens.
LOWER_SCORE = 0.15
OVERSIZED = 3  # Times the result characters of the passing trace.
_EXCERPT = 300


@dataclass(frozen=True)
class Regression:
    case: Case
    kind: Literal["failed", "dearer", "unsolved"]
    """An unsolved case fails under the original too, so only an idea can fix it."""
    worse: Rollout
    better: Rollout | None


@dataclass(frozen=True)
class Symptom:
    """Where a failing trace leaves a passing one."""

    name: str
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
    def lead(self) -> Regression:
        return self.regressions[0]

    @cached_property
    def tools(self) -> list[str]:
        """Those that the cases call or should call, the most telling first."""
        calls = [call for r in self.regressions for call in (*_wanted(r), *r.worse.trace.calls)]
        return list(
            dict.fromkeys(filter(None, [self.symptom.tool, *(call.tool for call in calls)]))
        )

    @cached_property
    def text(self) -> str:
        return "\n".join([str(self.symptom), *map(_text, self.regressions)])


def find_regressions(
    cases: Sequence[Case], before: Mapping[str, Rollout], now: Mapping[str, Rollout]
) -> list[Regression]:
    """From one trial a side, so some are noise. They only say where to look first."""
    found = []
    for case in (case for case in cases if case.id in before and case.id in now):
        was, has_become = before[case.id], now[case.id]
        if has_become.score < was.score - LOWER_SCORE:
            found.append(Regression(case, "failed", has_become, was))
        elif not (has_become.passed or was.passed):
            found.append(Regression(case, "unsolved", has_become, None))
        elif is_dearer(has_become, was):
            found.append(Regression(case, "dearer", has_become, was))
    return found


def is_dearer(rollout: Rollout, other: Rollout, times: float = MUCH_DEARER) -> bool:
    return _work(rollout, rollout) >= times * max(1, _work(other, rollout))


def _work(rollout: Rollout, other: Rollout) -> int:
    """The tokens that it would have used behind the other's prompt."""
    shift = other.trace.prompt_tokens - rollout.trace.prompt_tokens
    return sum(turn.usage.input + shift + turn.usage.output for turn in rollout.trace.turns)


def cluster(regressions: Sequence[Regression]) -> list[Cluster]:
    by_symptom: dict[tuple[str, Symptom], list[Regression]] = defaultdict(list)
    for regression in regressions:
        by_symptom[regression.kind, symptom(regression)].append(regression)
    return [
        Cluster(shared, tuple(part))
        for (_, shared), members in by_symptom.items()
        for part in _by_text(members)
    ]


def symptom(regression: Regression) -> Symptom:
    made, wanted = regression.worse.trace.calls, _wanted(regression)
    last = made[-1] if made else None
    if banned := [c for c in made if transgressed(regression.case, [c])]:
        return Symptom("wrong tool", banned[0].tool)
    if regression.kind == "dearer" and last:
        size_now, size_before = (sum(len(c.result) for c in calls) for calls in (made, wanted))
        if len(made) <= len(wanted) and size_now > OVERSIZED * size_before:
            return Symptom("oversized result", max(made, key=lambda call: len(call.result)).tool)
        return Symptom("extra turns", wanted[-1].tool if wanted else last.tool)
    if last and regression.worse.trace.ending == "out_of_context":
        return Symptom("oversized result", last.tool)
    for call in wanted:
        tries = [attempt for attempt in made if attempt.tool == call.tool]
        if not tries:
            strayed = {attempt.tool for attempt in made} - {other.tool for other in wanted}
            return Symptom("wrong tool" if strayed else "stopped early", call.tool)
        if not any(covers(attempt.arguments, call.arguments) for attempt in tries):
            return Symptom("bad argument", call.tool, _first_difference(call, tries[-1]))
    if last and last.is_error:
        return Symptom("error not recovered from", last.tool)
    if last and regression.case.calls == ():
        return Symptom("wrong tool", last.tool)
    if regression.worse.trace.ending == "out_of_turns":
        return Symptom("extra turns", last.tool if last else None)
    return Symptom(
        "right calls but wrong answer" if wanted else "wrong answer", last.tool if last else None
    )


def _wanted(regression: Regression) -> list[Call]:
    """The calls that a pass takes: those expected and still missing, else those of a pass."""
    expected, made = regression.case.calls or (), regression.worse.trace.calls
    if missing := [e for e in expected if not any(fits(e, call) for call in made)]:
        return [call.example for call in missing]
    better = regression.better
    return [call for call in better.trace.calls if not call.is_error] if better else []


def _first_difference(wanted: Call, made: Call) -> str | None:
    differing = (k for k, v in wanted.arguments.items() if not covers(made.arguments, {k: v}))
    return next(differing, None)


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
