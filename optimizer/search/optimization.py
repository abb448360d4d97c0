"""A whole optimization: the loop on the text, and then deferral where that could pay."""

import asyncio
from dataclasses import replace

from optimizer.errors import Incomplete
from optimizer.evaluation.check import Check
from optimizer.evaluation.trials import Trials
from optimizer.progress import Progress
from optimizer.search.deferral import Options, is_worth_more, measure_options, refusing, shipping
from optimizer.search.deferral_plans import may_defer
from optimizer.search.loop import check_of, optimize_text, rules_for
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem
from optimizer.search.result_types import check_point_number

_DEFERRAL_CHECKS = 2


async def optimize(problem: Problem, trials: Trials, progress: Progress) -> Outcome:
    """If it is stopped, it returns what it has with the verdict `incomplete`."""
    if not may_defer(problem):
        return await optimize_text(problem, trials, check_of(problem, trials), progress)

    # The points that defer tools have the text of the run without --point, which is stored.
    usual, check = replace(problem, point=None, point_edits=None), check_of(problem, trials)
    outcome = await optimize_text(usual, trials, check, progress)
    try:
        return (
            outcome if outcome.stopped else await _defer(problem, outcome, trials, check, progress)
        )
    except (Incomplete, asyncio.CancelledError) as stop:
        is_asked = problem.point is not None or problem.config.defer == "ship"
        if isinstance(stop, Incomplete) and not is_asked:
            progress.warn(f"Putting tools behind a search was not measured to the end. {stop}")
            return outcome
        return replace(outcome, verdict="incomplete", stopped=stop)


async def _defer(
    problem: Problem, outcome: Outcome, trials: Trials, check: Check, progress: Progress
) -> Outcome:
    """Step 8: measures deferral. It is checked, and so may ship, only if the user asks for it."""
    options = await measure_options(outcome, trials, progress)
    outcome, is_chosen = replace(outcome, problem=problem), problem.point is not None
    wanted = options.best[:_DEFERRAL_CHECKS] if problem.config.defer == "ship" else []
    if problem.point is not None:
        if not (chosen := options.chosen(problem.point, problem.point_edits)):
            if options.frontier and not problem.point_edits:
                check_point_number(problem.point, len(options.frontier.points))
            trials = trials.from_the_start()
            outcome = await optimize_text(problem, trials, check_of(problem, trials), progress)
            return _with_points(outcome, options, chosen=problem.point)
        wanted = [chosen]
    for one in wanted:
        progress.stage(f"checking {one.deferral.deferred} tools behind a search, on fresh trials")
        found = await check.run(one.candidate, rules_for(outcome, one.candidate))
        if is_chosen or (found.verdict == "improved" and is_worth_more(outcome, found)):
            numbers = dict.fromkeys(
                ["chosen", *["recommended"] * (not is_chosen)], one.point.number
            )
            return _with_points(replace(shipping(one, found), problem=problem), options, **numbers)
        outcome = refusing(outcome, one, found)
    return _with_points(outcome, options, **{"deferring": None} if wanted else {})


def _with_points(outcome: Outcome, options: Options, **numbers: int | None) -> Outcome:
    frontier = options.frontier and options.frontier.model_copy(update=numbers)
    return replace(outcome, with_deferral=frontier)
