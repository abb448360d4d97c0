"""The loop: strip, evaluate, cluster what regressed, propose, and keep what pays."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.evals.cases import Case
from optimizer.search.clusters import cluster
from optimizer.search.comparison import compare, measure, verdict
from optimizer.search.gate import confirm_stake
from optimizer.search.harm import keep_unless_harmful
from optimizer.search.mending import mend, worth_searching
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.pruning import cap_tokens, prune, replace_with_ideas
from optimizer.search.ranking import Ranking
from optimizer.search.regressions import (
    LATER_EDITS_HURT,
    STRIPPING_HURTS,
    Regression,
    find_regressions,
)
from optimizer.search.repair import confirmed_worse, drop_harmful_ideas, open_held_out
from optimizer.search.split import split_cases
from optimizer.search.state import Search, Standing
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held import Coverage, hold
from optimizer.trace import Call

STRIPPED_TRIALS = 2


async def optimize(problem: Problem, outcome: Outcome) -> None:
    search, stage = outcome.search, outcome.search.observer.stage
    search.stake = confirm_stake(len(problem.cases))

    # 1. Split the cases. Nothing sees a held-out case before step 8.
    cases, outcome.held_out = split_cases(
        problem.cases, problem.holdout, search.config.seed, problem.opened
    )

    # 2. Run the original, fix the held text, then run the stripped.
    instructions = await _strip(problem, outcome, cases)
    ranking = Ranking(search, problem.outline, instructions, problem.ideas, problem.proposer)

    # 3 and 4. Find the regressions, and cluster them.
    stage("finding regressions")
    regressions = await find_regressions(search, STRIPPING_HURTS)
    for found in cluster(regressions):
        names = [regression.goal.case.id for regression in found.regressions]
        symptom = f"{found.symptom}{', under the original too' * (found.lead.kind == 'unsolved')}"
        outcome.clusters.append((symptom, names))
        search.observer.note(f"{len(names)} open: {symptom}")

    # 5 and 6. Propose edits, and put each through the gate, until nothing is left.
    await _rounds(search, ranking, regressions)

    # 7. Prune.
    stage("pruning")
    await replace_with_ideas(search, ranking)
    await prune(search)

    # 8. Compare on fresh trials over all cases. Mend what that shows, and measure again.
    stage("final comparison")
    measured = search.incumbent
    final = await compare(search, problem.cases, problem.trials)
    outcome.before_repair = measured, final
    open_held_out(search, outcome.held_out, final)
    ranking.guard(problem.cases)
    await drop_harmful_ideas(search, await find_regressions(search, LATER_EDITS_HURT))
    await _rounds(search, ranking, await find_regressions(search, LATER_EDITS_HURT))
    cap_tokens(search)
    if search.incumbent != measured:
        stage("measuring the mended result")
        again = await measure(search, search.incumbent, problem.cases, "repaired", problem.trials)
        final = replace(final, optimized=again)
    outcome.still_open = await find_regressions(search, LATER_EDITS_HURT)
    outcome.worse = await confirmed_worse(search, outcome.still_open, final)
    outcome.final = final
    outcome.verdict = verdict(final, outcome.worse, search.price)


async def _strip(problem: Problem, outcome: Outcome, cases: Sequence[Case]) -> list[Edit]:
    """Returns the instructions that the search may restore."""
    search = outcome.search
    search.observer.stage("running the original")
    original = await measure(search, search.original, cases, "original", 1)
    calls = [
        call for found in original.values() for rollout in found for call in rollout.trace.calls
    ]
    calls += [Call(call.tool, call.arguments) for case in cases for call in case.calls or ()]
    outcome.held, instructions = hold(problem.outline, Coverage(calls), search.config)
    search.stripped = Candidate(frozenset(held.instruction for held in outcome.held))

    search.observer.stage("running the stripped")
    stripped = await measure(search, search.stripped, cases, "stripped", STRIPPED_TRIALS)
    search.standings = {c.id: Standing(c, original[c.id], stripped[c.id]) for c in cases}
    return instructions


async def _rounds(search: Search, ranking: Ranking, regressions: list[Regression]) -> None:
    while worth_searching(search, regressions):
        search.observer.stage("searching")
        if findings := await mend(search, regressions, ranking.for_cluster):
            search.observer.stage("looking for harm")
            await keep_unless_harmful(search, findings)
        regressions = await find_regressions(search, LATER_EDITS_HURT)
