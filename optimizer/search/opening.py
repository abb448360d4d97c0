"""Step 2: the trials that a search begins with, from nothing or from the last run."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.evals.cases import Case
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.carrying import carry
from optimizer.search.comparison import measure
from optimizer.search.findings import confirm_edits
from optimizer.search.memory import Lesson, Paths, Start
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.sequential import met_once
from optimizer.search.state import MAX_SEARCHES, Finding, Search, Standing
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held import Coverage, hold

COST_SAMPLE = 3  # Cases under the original, to have a cost that an edit's can be a share of.


async def run_original(problem: Problem, outcome: Outcome, cases: Sequence[Case]) -> list[Edit]:
    """Fixes the held text, and returns the instructions that the search may restore.

    A case that the last run searched on touches what it touched then, and need not be run.
    """
    search, memory = outcome.search, problem.start and problem.start.memory
    search.observer.stage("running the original")
    for case in cases:
        if memory and (note := memory.note(case)) and note.touched is not None:
            outcome.touched[case.id] = note.touched
    search.standings = {case.id: Standing(case, [], []) for case in cases}
    new = [case for case in cases if case.id not in outcome.touched]
    await catch_up(search, new)
    for case in new:
        outcome.touched[case.id] = _touched(search.standings[case.id])
    coverage = Coverage((), outcome.touched.values())
    outcome.held, instructions = hold(problem.outline, coverage, search.config, problem.restored)
    search.stripped = Candidate(frozenset(held.instruction for held in outcome.held))
    return instructions


async def run_incumbent(search: Search, purpose: str) -> None:
    """Once on each case that has no trial of it yet."""
    search.observer.stage(f"running the {purpose}")
    cases = [standing.case for standing in search.standings.values() if not standing.current]
    for name, rollouts in (await measure(search, search.incumbent, cases, purpose, 1)).items():
        search.standings[name].current = rollouts


async def catch_up(search: Search, cases: Sequence[Case]) -> None:
    """Runs the original on those of the cases that have no trial of it."""
    cases = [case for case in cases if not search.standings[case.id].original]
    for name, rollouts in (await measure(search, search.original, cases, "original", 1)).items():
        search.standings[name].original = rollouts


def _touched(standing: Standing) -> Paths:
    calls = [call for rollout in standing.original[:1] for call in rollout.trace.calls]
    calls += standing.case.expected
    return {tool: sorted(paths) for tool, paths in Coverage(calls).paths.items()}


async def take_over(
    problem: Problem, start: Start, outcome: Outcome, instructions: Sequence[Edit]
) -> None:
    """Keeps what today's model still needs of the last run's edits, and sets cases aside."""
    search = outcome.search
    outcome.carried = [
        Lesson(edits=edits, aims=[aim for aim in lesson.aims if aim.case in search.standings])
        for lesson in carry(start, problem.outline, instructions, problem.read_only)
        if (edits := [edit for edit in lesson.edits if search.allows(edit)])
    ]
    await catch_up(search, [s.case for s in search.standings.values()][:COST_SAMPLE])
    search.observer.stage("asking whether each kept edit is still needed")
    everything = search.stripped.plus(edit for lesson in outcome.carried for edit in lesson.edits)
    findings = await side_by_side(_still_needed(search, everything, x) for x in outcome.carried)
    for lesson, finding in zip(outcome.carried, findings, strict=True):
        needed = finding.edits if finding and finding.confirmed else ()
        if spare := [edit for edit in lesson.edits if edit not in needed]:
            search.refuse(spare, "obsolete", _why_obsolete(None if needed else finding, lesson))
        if finding and needed:
            for pair in finding.evidence[0].pairs:
                search.standings[pair.goal.case.id].current.append(pair.treated)
            search.keep(finding)
    _set_aside(start, outcome)


async def _still_needed(search: Search, everything: Candidate, lesson: Lesson) -> Finding | None:
    """On fresh pairs, like any edit. A second test is for the cases that then fail without it."""
    edits, base = tuple(lesson.edits), everything.minus(lesson.edits)
    if not (goals := [aim.goal(search.standings[aim.case].case) for aim in lesson.aims]):
        return None
    finding = await confirm_edits(search, base, edits, goals)
    if finding.confirmed or search.trials.deterministic:
        return finding
    missed = {pair.goal.case.id for pair in finding.pairs if not pair.goal.met(pair.control)}
    tested = {pair.goal.case.id for pair in finding.pairs}
    doubted = [goal for goal in goals if goal.case.id in missed or goal.case.id not in tested]
    met = await met_once(search.trials, base, doubted, f"needed {edits[0].id}")
    failing = [goal for goal in doubted if goal not in met]
    return await confirm_edits(search, base, edits, failing) if failing else finding


def _why_obsolete(finding: Finding | None, lesson: Lesson) -> str:
    if finding:
        return f"no longer shown to help ({finding.evidence[0]})"
    return "the rest of its text does the work" if lesson.aims else "its cases are gone"


def _set_aside(start: Start, outcome: Outcome) -> None:
    """Until the final comparison. New ideas get their try at what nothing has mended."""
    search, memory = outcome.search, start.memory
    needed = {aim.case for lesson in outcome.carried for aim in lesson.aims}
    for refusal in memory.refusals:
        cases = tuple(name for name in refusal.cases if name not in needed)
        search.refusals.append(replace(refusal, cases=cases))
        outcome.given_up.update(() if start.new_ideas else cases)
    skipped = {
        name
        for name, standing in search.standings.items()
        if name not in needed and (note := memory.note(standing.case))
        if note.state == "flaky" or (note.state == "unsolved" and not start.new_ideas)
    }
    # The original's cost must stay known.
    for name in sorted(name for name in skipped if not search.standings[name].original):
        outcome.skipped.append(search.standings.pop(name).case)
    for name in (outcome.given_up | skipped) & search.standings.keys():
        search.standings[name].searches = MAX_SEARCHES
