"""Step 2: the original's trials, the text that they cannot vouch for, and the stripped's trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from optimizer.evals.cases import Case
from optimizer.evaluation.comparison import need_few_errors
from optimizer.evaluation.health import failing_tools, need_passes, need_working_tools
from optimizer.evaluation.trials import Trials
from optimizer.models.prices import Price
from optimizer.rollouts.rollout import Rollout
from optimizer.search.effects.case_parts import CHOICE, observed
from optimizer.search.memory import Lesson, Paths
from optimizer.search.problem import Observer, Problem
from optimizer.search.warm_start import carry
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held_text import Coverage, Held, hold
from optimizer.trace import Call

_SECOND_CHANCES = 2
_FIRST_CASES = 32  # Dead tools show in so many, and the rest is then not paid for.


@dataclass(frozen=True)
class Baseline:
    held: Sequence[Held]
    free: Sequence[Edit]
    """The instructions that the search may drop."""
    touched: Mapping[str, Paths]
    """By search case, what it vouches for."""
    failing_tools: Mapping[str, str]
    lessons: Sequence[Lesson]
    trials: Sequence[tuple[Candidate, Rollout]]

    @property
    def stripped(self) -> Candidate:
        return _candidate(self.held)

    def usd_each(self, price: Price) -> float:
        traces = (rollout.trace for _, rollout in self.trials)
        return fmean(sum(price.behind(t).usd(turn.usage) for turn in t.turns) for t in traces)

    def of(self, candidate: Candidate) -> dict[str, Rollout]:
        return {rollout.case_id: rollout for one, rollout in self.trials if one == candidate}


async def run_baseline(
    problem: Problem, trials: Trials, cases: Sequence[Case], observer: Observer
) -> Baseline:
    """A case that still passes with what the last run kept needs no trial of the original."""
    original, done = problem.outline.original, list[tuple[Candidate, Rollout]]()

    async def run(candidate: Candidate, some: Sequence[Case], purpose: str) -> list[Rollout]:
        rollouts = await trials.run(candidate, some, purpose)
        done.extend((candidate, rollout) for rollout in rollouts)
        return rollouts

    notes = [(case, problem.start.memory.note(case)) for case in cases if problem.start]
    touched = {c.id: n.touched for c, n in notes if n and n.touched and n.state != "unsolved"}
    if touched:
        observer.stage("running what the last run kept")
        held, _, lessons = _parted(problem, touched, {})
        last = _candidate(held).plus(edit for lesson in lessons for edit in lesson.edits)
        rollouts = await run(last, [case for case in cases if case.id in touched], "incumbent")
        touched = {r.case_id: touched[r.case_id] for r in rollouts if r.passed}

    observer.stage("running the original")
    new, before = [case for case in cases if case.id not in touched], list[Rollout]()
    passing = [rollout for _, rollout in done if rollout.passed]
    for batch in (new[:_FIRST_CASES], new[_FIRST_CASES:]):
        before += await run(original, batch, "original")
        need_few_errors(passing + before, problem.rules.mix)
        need_working_tools(passing + before)
    need_passes(passing + before)
    touched |= {case.id: _touched(case, r) for case, r in zip(new, before, strict=True)}
    # One unlucky trial should not leave a whole tool untested.
    for _ in range(0 if trials.deterministic else _SECOND_CHANCES):
        tested = {tool for paths in touched.values() for tool in paths}
        calling = {r.case_id for r in before if any(c.tool not in tested for c in r.trace.calls)}
        again = [case for case in new if case.id in calling]
        rollouts = await run(original, again, "original")
        touched |= {case.id: _touched(case, r) for case, r in zip(again, rollouts, strict=True)}
    failing = failing_tools(passing + before)
    held, free, lessons = _parted(problem, touched, failing)

    observer.stage("running the stripped")
    asked = {case.id for case in new} | {aim.case for lesson in lessons for aim in lesson.aims}
    await run(_candidate(held), [case for case in cases if case.id in asked], "stripped")
    return Baseline(held, free, touched, failing, lessons, done)


def _parted(
    problem: Problem, touched: Mapping[str, Paths], failing: Mapping[str, str]
) -> tuple[list[Held], list[Edit], list[Lesson]]:
    outline, coverage = problem.outline, Coverage((), touched.values())
    held, free = hold(outline, coverage, problem.config, problem.restored, failing)
    carried = carry(problem.start, outline, free, problem.read_only) if problem.start else []
    lessons = [
        Lesson(edits=edits, aims=lesson.aims)
        for lesson in carried
        if (edits := [*filter(problem.allows, lesson.edits)])
    ]
    return held, free, lessons


def _candidate(held: Sequence[Held]) -> Candidate:
    return Candidate(frozenset(one.instruction for one in held))


def _touched(case: Case, rollout: Rollout) -> Paths:
    """A case that fails anyway vouches only for the expected calls and arguments that it got."""
    calls = [*rollout.trace.calls, *case.expected] if rollout.passed else []
    right = {(call, part) for part, call, value in observed(case, rollout) if value}
    for number, call in enumerate(() if case.needs_answer else case.calls or ()):
        if (number, CHOICE) in right:
            arguments = call.example.arguments
            calls.append(
                Call(call.tool, {k: v for k, v in arguments.items() if (number, k) in right})
            )
    return {tool: sorted(paths) for tool, paths in Coverage(calls).paths.items()}
