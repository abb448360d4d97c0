"""Step 2: runs the original, holds the text that it does not test, and runs the stripped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from optimizer.evals.cases import Case
from optimizer.evals.steps.step_case import coverage_of
from optimizer.evaluation.comparison import require_few_errors
from optimizer.evaluation.original_health import (
    failing_tools,
    require_passes,
    require_working_tools,
)
from optimizer.evaluation.trials import Trials
from optimizer.files import digest
from optimizer.models.prices import Price
from optimizer.progress import Progress
from optimizer.rollouts.rollout import Rollout
from optimizer.search.effects.case_parts import CHOICE, observed
from optimizer.search.problem import Problem
from optimizer.search.saved_state import NeededEdits, Paths
from optimizer.search.warm_start import carry_over_edits
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held_text import Coverage, Held, hold
from optimizer.trace import Call, Trace

_RETRIES, _PASSING_STEPS = 2, 24
_FIRST_BATCH = 32  # Enough cases to find broken tools before the rest is paid for.


@dataclass(frozen=True)
class Baseline:
    held: Sequence[Held]
    free: Sequence[Edit]
    """The instructions that the search may drop."""
    touched: Mapping[str, Paths]
    """By search case, the tools and parameters that it tests."""
    failing_tools: Mapping[str, str]
    coverage: Coverage
    needed: Sequence[NeededEdits]
    """The edits that the last run kept."""
    trials: Sequence[tuple[Candidate, Rollout]]

    @property
    def stripped(self) -> Candidate:
        return _candidate(self.held)

    @property
    def fullest(self) -> Candidate:
        """The candidate with most text: the original, unless a warm start had no need of it."""
        return max((candidate for candidate, _ in self.trials), key=lambda one: one.tokens)

    @property
    def fullest_traces(self) -> list[Trace]:
        return [r.trace for r in self.of(self.fullest).values() if r.trace.turns]

    def usd_each(self, price: Price) -> float:
        traces = (rollout.trace for _, rollout in self.trials)
        return fmean(sum(price.for_trace(t).usd(turn.usage) for turn in t.turns) for t in traces)

    def of(self, candidate: Candidate) -> dict[str, Rollout]:
        return {rollout.case_id: rollout for one, rollout in self.trials if one == candidate}


async def run_baseline(
    problem: Problem,
    trials: Trials,
    cases: Sequence[Case],
    progress: Progress,
) -> Baseline:
    """On a warm start, a case that passes with the last run's edits skips the original."""
    original, done = problem.outline.original, list[tuple[Candidate, Rollout]]()

    async def run(candidate: Candidate, some: Sequence[Case], purpose: str) -> list[Rollout]:
        rollouts = await trials.run(candidate, some, purpose)
        done.extend((candidate, rollout) for rollout in rollouts)
        return rollouts

    saved = [(case, problem.start.saved.of_case(case)) for case in cases if problem.start]
    touched = {c.id: n.touched for c, n in saved if n and n.touched and n.state != "unsolved"}
    if touched:
        progress.stage("running the eval with the text that the last run kept")
        coverage = _coverage(touched, [c for c in cases if c.id in touched])
        held, _, needed = await _partition(problem, coverage, {})
        last = _candidate(held).plus(edit for one in needed for edit in one.edits)
        last = problem.outline.completed(last)
        rollouts = await run(last, [case for case in cases if case.id in touched], "incumbent")
        touched = {r.case_id: touched[r.case_id] for r in rollouts if r.passed}

    progress.stage("running the eval with the original text")
    new, before = [case for case in cases if case.id not in touched], list[Rollout]()
    passing = [rollout for _, rollout in done if rollout.passed]
    for batch in (new[:_FIRST_BATCH], new[_FIRST_BATCH:]):
        before += await run(original, batch, "original")
        require_few_errors(passing + before, problem.rules.mix)
        require_working_tools(passing + before)
    require_passes([*passing, *map(_as_recorded, new, before)], cases[0].noun)
    touched |= {case.id: _touched(case, r) for case, r in zip(new, before, strict=True)}
    # One unlucky trial should not leave a whole tool untested.
    for _ in range(0 if trials.deterministic else _RETRIES):
        tested = {tool for paths in touched.values() for tool in paths}
        calling = {r.case_id for r in before if any(c.tool not in tested for c in r.trace.calls)}
        again = [case for case in new if case.id in calling]
        rollouts = await run(original, again, "original")
        touched |= {case.id: _touched(case, r) for case, r in zip(again, rollouts, strict=True)}
    failing = failing_tools(passing + before)
    passed = {rollout.case_id for _, rollout in done if rollout.passed}
    solved = [case for case in cases if case.id in passed]
    coverage = _coverage(touched, solved)
    held, free, needed = await _partition(problem, coverage, failing)

    progress.stage("running the eval with the text stripped")
    asked = {case.id for case in new} | {name for one in needed for name in one.cases}
    await run(_candidate(held), [case for case in cases if case.id in asked], "stripped")
    return Baseline(held, free, touched, failing, coverage, needed, done)


async def run_baseline_on_steps(
    problem: Problem,
    trials: Trials,
    steps: Sequence[Case],
    tasks: Sequence[Rollout],
    progress: Progress,
) -> Baseline:
    """For a search on steps whose verdict is on whole tasks. `tasks` are the original's trials.

    Only text that the tasks test may be dropped. Most steps pass without any, and run only once.
    """
    require_few_errors(tasks, problem.rules.mix)
    require_working_tools(tasks)
    require_passes(tasks)
    cases = {case.id: case for case in problem.rules.mix.per_agent(problem.cases)}
    touched = {one.case_id: _touched(cases[one.case_id], one) for one in tasks}
    coverage = _coverage(touched, [cases[one.case_id] for one in tasks if one.passed])
    failing, original = failing_tools(tasks), problem.outline.original
    held, free, needed = await _partition(problem, coverage, failing)

    progress.stage("replaying the recorded steps with the text stripped")
    stripped = _candidate(held)
    after = await trials.run(stripped, steps, "stripped")
    require_few_errors(after, problem.rules.mix)
    failed = {one.case_id for one in after if not one.passed} or {steps[0].id}
    # A few that pass stay in the search, to show the harm that an idea may do.
    passing = sorted((step.id for step in steps if step.id not in failed), key=digest)
    passing = passing[:_PASSING_STEPS]
    searched = {name: Paths() for name in [*sorted(failed), *passing]}
    done = [(stripped, one) for one in after if one.case_id in passing]
    # The trial that picked a step is no evidence, as it was picked for failing.
    picked = [step for step in steps if step.id in failed]
    for side, purpose in [(original, "original"), (stripped, "stripped")]:
        again = await trials.run(side, picked, purpose)
        done += [(side, one) for one in again]
    return Baseline(held, free, searched, failing, coverage, needed, done)


def _coverage(touched: Mapping[str, Paths], passing: Sequence[Case]) -> Coverage:
    tasks = [" ".join([case.topic, *touched[case.id]]) for case in passing]
    return coverage_of(passing, touched.values(), tasks)


async def _partition(
    problem: Problem, coverage: Coverage, failing: Mapping[str, str]
) -> tuple[list[Held], list[Edit], list[NeededEdits]]:
    outline, config = problem.outline, problem.config
    held, free = hold(outline, coverage, config, {}, problem.reviewed, failing)
    if problem.rule_finder and config.protect:
        rules = await problem.rule_finder.find(outline.instructions, free)
        held, free = hold(outline, coverage, config, rules, problem.reviewed, failing)
    carried = (
        carry_over_edits(problem.start, outline, free, problem.read_only) if problem.start else []
    )
    needed = [
        NeededEdits(edits=edits, needed_by=one.needed_by)
        for one in carried
        if (edits := [*filter(problem.allows, one.edits)])
    ]
    return held, free, needed


def _candidate(held: Sequence[Held]) -> Candidate:
    return Candidate(frozenset(one.instruction for one in held))


def _as_recorded(case: Case, rollout: Rollout) -> Rollout:
    return rollout if case.vouches(rollout.trace) else replace(rollout, score=0.0)


def _touched(case: Case, rollout: Rollout) -> Paths:
    """Returns what a trial tests. For a failed one, that is the expected parts it got right."""
    calls = case.tested_by(rollout.trace) if _as_recorded(case, rollout).passed else []
    right = {(call, part) for part, call, value in observed(case, rollout) if value}
    for number, call in enumerate(() if case.needs_answer else case.calls or ()):
        if (number, CHOICE) in right:
            arguments = call.example.arguments
            calls.append(
                Call(call.tool, {k: v for k, v in arguments.items() if (number, k) in right})
            )
    return {tool: sorted(paths) for tool, paths in Coverage(calls).paths.items()}
