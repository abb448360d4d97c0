"""Step 2: the trials that a search begins with."""

from collections.abc import Sequence

from optimizer.evals.cases import Case
from optimizer.search.comparison import measure
from optimizer.search.memory import Paths
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.state import Search, Standing
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held import Coverage, hold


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
