"""The main loop: strip, search for the text that is needed, and have the result checked.

`searcher.py` proposes candidates and `evaluation/` judges them. This file is the only link.
"""

import asyncio
from dataclasses import replace

from optimizer.errors import Incomplete
from optimizer.evals.cases import counted
from optimizer.evaluation.check import PURPOSE, Check
from optimizer.evaluation.comparison import Rounds
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import Rules
from optimizer.progress import Progress
from optimizer.search.baseline import Baseline, run_baseline, run_baseline_on_steps
from optimizer.search.deferral import Options, is_worth_more, measure_options, refusing, shipping
from optimizer.search.deferral_plans import may_defer
from optimizer.search.findability_check import check_findable
from optimizer.search.holdout import split_cases
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem
from optimizer.search.result_types import check_point_number
from optimizer.search.searcher import Searcher
from optimizer.surface.edits import Candidate

_NOTHING_TO_SEARCH = "All text is held (untested, protected or pinned), and no idea applies."
_NOTHING_TO_CHANGE = "No text could be shown safe to drop, and no edit was shown to help."
_DEFERRAL_CHECKS = 2


async def optimize(problem: Problem, trials: Trials, progress: Progress) -> Outcome:
    """Runs the loop. If it is stopped, it returns what it has with the verdict `incomplete`."""
    if not may_defer(problem):
        return await _optimize_text(problem, trials, _check(problem, trials), progress)

    # The points that defer tools have the text of the run without --point, which is stored.
    usual, check = replace(problem, point=None, point_edits=None), _check(problem, trials)
    outcome = await _optimize_text(usual, trials, check, progress)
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


async def _optimize_text(
    problem: Problem, trials: Trials, check: Check, progress: Progress
) -> Outcome:
    mix, original = problem.rules.mix, problem.outline.original

    # 1. Split the cases. Nothing sees a held-out case before the first check.
    parts = split_cases(problem.cases, problem.holdout, problem.config.seed, problem.seen)
    parts = ([*problem.steps], [*problem.cases]) if problem.steps else parts
    searched, held_out, cases = map(mix.per_agent, (*parts, problem.cases))
    outcome, searcher = Outcome(problem, held_out), None
    seen = "recorded steps, and none" if problem.steps else ""
    progress.note(
        f"The search sees {len(parts[0])} {seen}".strip() + f" of the {counted(problem.cases)}."
    )
    try:
        # 2. Run the original, hold the text that no case tests, and run the stripped.
        if problem.steps:
            progress.stage("running the eval with the original text")
            tasks = await check.first_round()
            baseline = await run_baseline_on_steps(problem, trials, searched, tasks, progress)
            searched = [step for step in searched if step.id in baseline.touched]
        else:
            baseline = await run_baseline(problem, trials, searched, progress)
        outcome = replace(outcome, baseline=baseline)

        # 3 to 6. Cluster what regressed, propose edits, sweep, and keep those that pay.
        searcher, why = Searcher(problem, trials, baseline, searched, progress), _NOTHING_TO_SEARCH
        async for candidate in searcher.candidates():
            if not problem.outline.changed_places(candidate):
                why = why if outcome.checks else _NOTHING_TO_CHANGE
                break
            if any(tried == candidate and found.is_final for tried, found in outcome.checks):
                continue

            # 7. Check the candidate against the original, on fresh trials of all cases.
            progress.stage(f"checking a candidate of {candidate.tokens:,} tokens on fresh trials")
            rules = _rules(outcome, candidate)
            found, is_lost = await check_findable(
                outcome, check, candidate, rules, searcher.observe
            )
            outcome, why = replace(outcome, checks=[*outcome.checks, (candidate, found)]), found.why
            if found.verdict == "improved" or (problem.point is not None and not is_lost):
                outcome = replace(outcome, verdict=found.verdict)
                break
            progress.note(f"That candidate is not shown to be safe. {found.why}")
            progress.stage("searching for text to restore")
            searcher.reject(found)

        # With no verdict so far, the original stays. Both baselines get figures for all cases.
        rounds = outcome.checks[-1][1].comparison.original if outcome.checks else None
        return replace(
            outcome,
            verdict="unchanged" if outcome.verdict == "incomplete" else outcome.verdict,
            why=why,
            log=searcher.log,
            proposal=searcher.proposal(),
            original=rounds or [await trials.by_case(original, cases, PURPOSE)],
            stripped=await _stripped_on_all_cases(outcome, baseline, trials),
        )
    except (Incomplete, asyncio.CancelledError) as stop:
        log = searcher.log if searcher else outcome.log
        return replace(outcome, verdict="incomplete", log=log, stopped=stop)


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
            outcome = await _optimize_text(problem, trials, _check(problem, trials), progress)
            return _with_points(outcome, options, chosen=problem.point)
        wanted = [chosen]
    for one in wanted:
        progress.stage(f"checking {one.deferral.deferred} tools behind a search, on fresh trials")
        found = await check.run(one.candidate, _rules(outcome, one.candidate))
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


def _check(problem: Problem, trials: Trials) -> Check:
    return Check(trials, problem.outline.original, problem.rules.mix.per_agent(problem.cases))


def _rules(outcome: Outcome, candidate: Candidate) -> Rules:
    """A user who chose a point of the frontier has decided that it is worth its cost."""
    problem = outcome.problem
    return replace(
        problem.rules,
        rate=problem.rules.rate if problem.point is None else None,
        held_out=[case.id for case in outcome.held_out],
        changed_tools={at.tool for at in problem.outline.changed_places(candidate) if at.tool},
    )


async def _stripped_on_all_cases(outcome: Outcome, baseline: Baseline, trials: Trials) -> Rounds:
    if checked := [found for tried, found in outcome.checks if tried == baseline.stripped]:
        return checked[-1].comparison.candidate
    known = {name: [rollout] for name, rollout in baseline.of(baseline.stripped).items()}
    cases = outcome.problem.rules.mix.per_agent(outcome.problem.cases)
    known = {} if outcome.problem.steps else known
    rest = [case for case in cases if case.id not in known]
    return [known | await trials.by_case(baseline.stripped, rest, "stripped")]
