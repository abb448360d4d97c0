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
from optimizer.search.findability_check import check_findable
from optimizer.search.holdout import split_cases
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem
from optimizer.search.searcher import Searcher
from optimizer.surface.edits import Candidate

_NOTHING_TO_SEARCH = "All text is held (untested, protected or pinned), and no idea applies."
_NOTHING_TO_CHANGE = "No text could be shown safe to drop, and no edit was shown to help."


async def optimize_text(
    problem: Problem, trials: Trials, check: Check, progress: Progress
) -> Outcome:
    """If it is stopped, it returns what it has with the verdict `incomplete`."""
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
            rules = rules_for(outcome, candidate)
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


def check_of(problem: Problem, trials: Trials) -> Check:
    return Check(trials, problem.outline.original, problem.rules.mix.per_agent(problem.cases))


def rules_for(outcome: Outcome, candidate: Candidate) -> Rules:
    """A user who chose a point of the frontier has decided that it is worth its cost."""
    problem = outcome.problem
    return replace(
        problem.rules,
        rate=problem.rules.rate if problem.point is None else None,
        held_out=[case.id for case in outcome.held_out],
        changed_tools=problem.outline.changed_tools(candidate),
    )


async def _stripped_on_all_cases(outcome: Outcome, baseline: Baseline, trials: Trials) -> Rounds:
    if checked := [found for tried, found in outcome.checks if tried == baseline.stripped]:
        return checked[-1].comparison.candidate
    known = {name: [rollout] for name, rollout in baseline.of(baseline.stripped).items()}
    cases = outcome.problem.rules.mix.per_agent(outcome.problem.cases)
    known = {} if outcome.problem.steps else known
    rest = [case for case in cases if case.id not in known]
    return [known | await trials.by_case(baseline.stripped, rest, "stripped")]
