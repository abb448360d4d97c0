"""The loop: strip, evaluate, cluster what regressed, propose, and keep what pays."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.audit.findings import audit
from optimizer.audit.sample import Context, Sample
from optimizer.evals.cases import Case
from optimizer.ideas.idea import Idea
from optimizer.search.clusters import cluster
from optimizer.search.comparison import compare, measure, verdict
from optimizer.search.forecast import Workload, revise, spare_rollouts
from optimizer.search.frontier import apply_limits, choose_point
from optimizer.search.gate import confirm_stake
from optimizer.search.harm import keep_unless_harmful
from optimizer.search.mending import mend, worth_searching
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.pruning import prune
from optimizer.search.ranking import Ranking
from optimizer.search.regressions import (
    LATER_EDITS_HURT,
    STRIPPING_HURTS,
    Regression,
    find_regressions,
)
from optimizer.search.repair import confirmed_worse, doubtful, drop_harmful, open_held_out
from optimizer.search.replacing import replace_with_cheaper
from optimizer.search.savings import save
from optimizer.search.shortening import shorten
from optimizer.search.split import split_cases
from optimizer.search.state import Search, Standing
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held import Coverage, hold
from optimizer.trace import Call


async def optimize(problem: Problem, outcome: Outcome) -> None:
    search, stage = outcome.search, outcome.search.observer.stage
    all_cases = search.mix.pose(problem.cases)
    search.stake, search.rejected = confirm_stake(len(all_cases)), problem.rejected

    # 1. Split the cases. Nothing sees a held-out case before step 8.
    parts = split_cases(problem.cases, problem.holdout, search.config.seed, problem.opened)
    cases, outcome.held_out = map(search.mix.pose, parts)
    work = Workload(len(all_cases), len(cases), problem.trials, search.trials.deterministic)

    # 2. Run the original, fix the held text, then run the stripped.
    instructions = await _run_original(problem, outcome, cases)
    revise(search, work, problem.budget, open_cases=None)
    stage("running the stripped")
    stripped = await measure(search, search.stripped, cases, "stripped", 1)
    for name, rollouts in stripped.items():
        search.standings[name].current = rollouts
    ideas = [*problem.ideas, *_audit(problem, outcome)]
    ranking = Ranking(
        search, problem.outline, instructions, ideas, problem.proposer, problem.read_only
    )

    # 3 and 4. Find the regressions, and cluster them.
    stage("finding regressions")
    regressions = await find_regressions(search, STRIPPING_HURTS)
    for found in cluster(regressions):
        names = [regression.goal.case.id for regression in found.regressions]
        symptom = f"{found.symptom}{', under the original too' * (found.lead.kind == 'unsolved')}"
        outcome.examples[len(outcome.clusters)] = found.lead.example
        outcome.clusters.append((symptom, names))
        search.observer.note(f"{len(names)} open: {symptom}")
    revise(search, work, problem.budget, sum(r.kind != "unsolved" for r in regressions))

    # 5 and 6. Propose edits, and put each through the gate, until nothing is left.
    await _rounds(search, ranking, regressions)

    # 7. Prune, save, shorten, and choose a point on the frontier of score against cost.
    stage("pruning")
    await replace_with_cheaper(search, ranking)
    await prune(search)
    await save(search, ranking, problem.outline)
    if problem.proposer and spare_rollouts(search, work, problem.budget) > 2 * len(cases):
        stage("shortening")
        await shorten(search, ranking)
    spare = spare_rollouts(search, work, problem.budget) - 2 * len(cases)
    allowance = int(max(0, min(search.config.study_rollouts, spare)))
    outcome.frontier = await choose_point(search, ranking, allowance, problem.point)

    # 8. Compare on fresh trials over all cases. Mend what that shows, and measure again.
    stage("final comparison")
    measured = search.incumbent
    final = await compare(search, all_cases, problem.trials)
    outcome.before_repair = measured, final
    open_held_out(search, outcome.held_out, final)
    ranking.guard(problem.cases)
    await drop_harmful(search, await find_regressions(search, LATER_EDITS_HURT), final)
    await _rounds(search, ranking, await find_regressions(search, LATER_EDITS_HURT))
    apply_limits(search)
    if search.incumbent != measured:
        stage("measuring the mended result")
        again = await measure(search, search.incumbent, all_cases, "repaired", problem.trials)
        final = replace(final, optimized=again)
    outcome.still_open = await find_regressions(search, LATER_EDITS_HURT)
    outcome.worse = await confirmed_worse(search, outcome.still_open, final)
    outcome.doubtful = doubtful(search, outcome.still_open)
    outcome.final = final
    outcome.verdict = verdict(final, outcome.worse, search.price, search.mix)


async def _run_original(problem: Problem, outcome: Outcome, cases: Sequence[Case]) -> list[Edit]:
    """Returns the instructions that the search may restore."""
    search = outcome.search
    search.observer.stage("running the original")
    original = await measure(search, search.original, cases, "original", 1)
    calls = [
        call for found in original.values() for rollout in found for call in rollout.trace.calls
    ]
    calls += [Call(call.tool, call.arguments) for case in cases for call in case.calls or ()]
    outcome.held, instructions = hold(
        problem.outline, Coverage(calls), search.config, problem.restored
    )
    search.stripped = Candidate(frozenset(held.instruction for held in outcome.held))
    search.standings = {case.id: Standing(case, original[case.id], []) for case in cases}
    return instructions


def _audit(problem: Problem, outcome: Outcome) -> list[Idea]:
    """What the audit finds in the search cases' traces are clusters too, each with its idea."""
    samples = {
        name: [Sample.of(c) for r in s.original + s.current for c in r.trace.calls if not c.blocked]
        for name, s in outcome.search.standings.items()
    }
    real = [x for found in samples.values() for x in found if x.tool in problem.outline.tools]
    ideas = []
    for finding in audit(Context(real, problem.outline.tools)):
        if idea := finding.idea(problem.read_only):
            ideas.append(replace(idea, name=f"audit/{idea.name}"))
            cases = [
                n for n, found in samples.items() if any(x.tool == finding.tool for x in found)
            ]
            outcome.clusters.append((f"{finding.rule.name} ({finding.tool})", cases))
    return ideas


async def _rounds(search: Search, ranking: Ranking, regressions: list[Regression]) -> None:
    while worth_searching(search, regressions):
        search.observer.stage("searching")
        if findings := await mend(search, regressions, ranking.for_cluster):
            search.observer.stage("looking for harm")
            await keep_unless_harmful(search, findings)
        regressions = await find_regressions(search, LATER_EDITS_HURT)
