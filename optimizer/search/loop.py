"""The loop: strip, evaluate, cluster what regressed, propose, and keep what pays."""

from dataclasses import replace

from optimizer.search.closing import judge
from optimizer.search.comparison import Comparison, compare, measure
from optimizer.search.following import ask_again, take_over, text_to_bring_back
from optimizer.search.forecast import Workload, revise, spare_rollouts
from optimizer.search.frontier import apply_limits, choose_point
from optimizer.search.gate import confirm_stake
from optimizer.search.harm import keep_unless_harmful
from optimizer.search.mending import mend, worth_searching
from optimizer.search.opening import catch_up, run_incumbent, run_original
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.pruning import prune
from optimizer.search.ranking import Ranking
from optimizer.search.regressions import (
    LATER_EDITS_HURT,
    STRIPPING_HURTS,
    Regression,
    find_regressions,
)
from optimizer.search.repair import drop_harmful, open_held_out
from optimizer.search.replacing import replace_with_cheaper
from optimizer.search.reserving import holding_back
from optimizer.search.savings import save
from optimizer.search.shortening import shorten
from optimizer.search.split import split_cases
from optimizer.search.state import Search
from optimizer.search.symptoms import audit_traces, note_clusters


async def optimize(problem: Problem, outcome: Outcome) -> None:
    search, stage, start = outcome.search, outcome.search.observer.stage, problem.start
    all_cases = search.mix.pose(problem.cases)
    search.stake, search.rejected = confirm_stake(len(all_cases)), problem.rejected

    # 1. Split the cases. Nothing sees a held-out case before step 8.
    parts = split_cases(
        problem.cases, problem.holdout, search.config.seed, problem.seen(search.mix)
    )
    cases, outcome.held_out = map(search.mix.pose, parts)
    work = Workload(len(all_cases), len(cases), problem.trials, search.trials.deterministic)

    # 2. Run the original and fix the held text. Run the stripped, or what the last run kept.
    instructions = await run_original(problem, outcome, cases)
    if start:
        await take_over(problem, start, outcome, instructions)
    else:
        revise(search, work, problem.budget, open_cases=None)
    await run_incumbent(search, "incumbent" if start else "stripped")
    ideas = [*problem.ideas, *audit_traces(problem, outcome), *text_to_bring_back(problem, search)]
    ranking = Ranking(
        search, problem.outline, instructions, ideas, problem.proposer, problem.read_only
    )

    with holding_back(work.reserve, problem, outcome):
        # 3 and 4. Find the regressions, and cluster them.
        stage("finding regressions")
        regressions = await find_regressions(search, LATER_EDITS_HURT if start else STRIPPING_HURTS)
        note_clusters(regressions, outcome)
        if not start:
            revise(search, work, problem.budget, sum(r.kind != "unsolved" for r in regressions))

        # 5 and 6. Propose edits, and put each through the gate, until nothing is left.
        await _rounds(search, ranking, regressions)
        await ask_again(outcome)

        # 7. Prune, save, shorten, and choose a point on the frontier of score against cost.
        if not start or start.new_ideas or outcome.taken_over.is_outdated(search):
            await _refine(problem, outcome, ranking, work)
    apply_limits(search)

    # 8. Compare on fresh trials over all cases. Mend what that shows, and measure again.
    stage("final comparison")
    measured = search.incumbent
    final = await compare(search, all_cases, problem.trials)
    outcome.before_repair = measured, final
    await _repair(problem, outcome, ranking, work, final)
    if search.incumbent != measured:
        stage("measuring the mended result")
        again = await measure(search, search.incumbent, all_cases, "repaired", problem.trials)
        final = replace(final, optimized=again)
    await judge(problem, outcome, final)


async def _rounds(search: Search, ranking: Ranking, regressions: list[Regression]) -> None:
    while worth_searching(search, regressions):
        search.observer.stage("searching")
        if findings := await mend(search, regressions, ranking.for_cluster):
            search.observer.stage("looking for harm")
            await keep_unless_harmful(search, findings)
        search.unchecked = []
        regressions = await find_regressions(search, LATER_EDITS_HURT)


async def _refine(problem: Problem, outcome: Outcome, ranking: Ranking, work: Workload) -> None:
    search, stage = outcome.search, outcome.search.observer.stage
    stage("pruning")
    if problem.start:
        await catch_up(search, [standing.case for standing in search.standings.values()])
    await replace_with_cheaper(search, ranking)
    await prune(search)
    await save(search, ranking, problem.outline)
    if problem.proposer and spare_rollouts(search, work, problem.budget) > 2 * work.searched:
        stage("shortening")
        await shorten(search, ranking)
    spare = spare_rollouts(search, work, problem.budget) - 2 * work.searched
    allowance = int(max(0, min(search.config.study_rollouts, spare)))
    outcome.frontier = await choose_point(search, ranking, allowance, problem.point)


async def _repair(
    problem: Problem, outcome: Outcome, ranking: Ranking, work: Workload, final: Comparison
) -> None:
    search, taken = outcome.search, outcome.taken_over
    open_held_out(search, [*outcome.held_out, *taken.skipped], final, taken.given_up)
    ranking.guard(problem.cases)
    if not outcome.cut_short:
        regressions = await find_regressions(search, LATER_EDITS_HURT)
        with holding_back(work.repair_reserve, problem, outcome):
            await drop_harmful(search, regressions, final)
            await _rounds(search, ranking, await find_regressions(search, LATER_EDITS_HURT))
    apply_limits(search)
