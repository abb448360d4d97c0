"""Step 6: looking for harm once a round, with all new edits together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from optimizer.rollouts.rollout import Rollout
from optimizer.rollouts.tasks import side_by_side
from optimizer.search import beliefs
from optimizer.search.findings import changes
from optimizer.search.gate import HARM_STAKE
from optimizer.search.goals import Goal, work
from optimizer.search.intervals import mean_interval
from optimizer.search.mending import reject
from optimizer.search.regressions import LATER_EDITS_HURT, chance_worse
from optimizer.search.sequential import confirm, met_once
from optimizer.search.state import Finding, Search, Standing, edits_of
from optimizer.surface.edits import Candidate, Edit

SIDE_WORK = 0.05  # More extra work than this on unrelated cases is worth tracing to its edit.
SIDE_SAMPLE = 6
ONE_BY_ONE = 4  # Up to so many, halving saves no trials.


async def keep_unless_harmful(
    search: Search, findings: Sequence[Finding], optional: bool = False
) -> list[Finding]:
    """Keeps the findings that still pay once their harm is counted, and returns them.

    `optional` findings stand in for others that did no harm, so they may do none.
    """
    if not findings:
        return []
    before, after = search.incumbent, search.incumbent.plus(edits_of(findings))
    expected = _expected(search, before, findings)
    cases = [search.standings[name].case for name in expected]
    sweep = await search.trials.by_case(after, cases, "harm")
    chances = await side_by_side(
        chance_worse(search.trials, Goal(c), expected[c.id], (after, sweep[c.id]), LATER_EDITS_HURT)
        for c in cases
    )
    harmed = suspects(list(map(Goal, cases)), chances)
    # What an edit was found to harm in an earlier round needs no second stroke of luck to show.
    earlier = (f for f in search.near_misses if not after.edits.isdisjoint(f.edits))
    harmed = list(
        {g.case.id: g for g in [*harmed, *(g for f in earlier for g in f.harmed)]}.values()
    )
    findings = await blame(search, after, findings, harmed)
    findings = await _charge_side_work(search, findings, sweep)

    kept = [f for f in findings if search.pays(f) or _more_text_may_undo(search, f)]
    kept = [f for f in kept if not (optional and (f.harmed or f.side_cost))]
    for finding in findings:
        if finding in kept:
            search.keep(finding)
        elif optional:
            search.refuse(finding.edits, search.ground(finding), search.describe(finding))
        else:
            reject(search, finding)
    _update_standings(search, findings, kept, sweep)
    return kept


def suspects(goals: Sequence[Goal], chances: Sequence[float]) -> list[Goal]:
    """Harm to one case is seldom all. Once it is sure, the cases that look alike are tested too."""
    bar = beliefs.UNLIKELY if max(chances, default=0) >= beliefs.SURE else beliefs.SURE
    return [goal for goal, chance in zip(goals, chances, strict=True) if chance >= bar]


async def blame(
    search: Search, candidate: Candidate, findings: Sequence[Finding], harmed: Sequence[Goal]
) -> list[Finding]:
    """The findings, each with the harm that leaving it out of `candidate` undoes."""
    undone: dict[tuple[Edit, ...], set[str]] = defaultdict(set)

    async def trace(goal: Goal, among: Sequence[Finding]) -> None:
        """Of many findings, halves are left out, and only a half that mends the case goes on."""
        parts = [among[::2], among[1::2]] if len(among) > ONE_BY_ONE else [[f] for f in among]
        await side_by_side(leave_out(goal, part) for part in parts)

    async def leave_out(goal: Goal, part: Sequence[Finding]) -> None:
        if await met_once(search.trials, candidate.minus(edits_of(part)), [goal], "harm"):
            if len(part) > 1:
                await trace(goal, part)
            else:
                undone[part[0].edits].add(goal.case.id)

    async def examine(finding: Finding) -> Finding:
        without, test = candidate.minus(finding.edits), f"harm {finding.edits[0].id}"
        if not (goals := [goal for goal in harmed if goal.case.id in undone[finding.edits]]):
            return finding
        evidence = await confirm(search.trials, without, candidate, goals, test, HARM_STAKE, 1)
        if not evidence.confirmed:
            return finding
        harm = {name: -c for name, c in changes(goals, evidence.pairs, search.price).items()}
        return replace(
            finding, harmed=(*finding.harmed, *goals), changes={**finding.changes, **harm}
        )

    await side_by_side(trace(goal, [f for f in findings if f.could_harm(goal)]) for goal in harmed)
    return await side_by_side(map(examine, findings))


def _expected(
    search: Search, before: Candidate, findings: Sequence[Finding]
) -> dict[str, tuple[Candidate, list[Rollout]]]:
    """How each case that can be harmed did at its best so far, and under which candidate."""
    expected = {
        name: (before, standing.current)
        for name, standing in search.standings.items()
        if any(rollout.passed for rollout in standing.current)
    }
    for finding in findings:
        for goal in (goal for goal in finding.mended if not goal.is_thrift):
            expected[goal.case.id] = (before.plus(finding.edits), _treated(finding, goal))
    return expected


def _treated(finding: Finding, goal: Goal) -> list[Rollout]:
    return [pair.treated for pair in finding.evidence[0].pairs if pair.goal is goal]


def _more_text_may_undo(search: Search, finding: Finding) -> bool:
    """Restored text that breaks only cases which the original passes lacks a companion sentence.

    The next round looks for that. Pruning drops the finding if none turns up.
    """
    if search.trials.deterministic or not all(edit.restores for edit in finding.edits):
        return False
    tallies = [goal.tally(search.standings[goal.case.id].original) for goal in finding.harmed]
    return bool(tallies) and all(met > missed for met, missed in tallies)


async def _charge_side_work(
    search: Search, findings: Sequence[Finding], sweep: dict[str, list[Rollout]]
) -> list[Finding]:
    """An edit such as "always check twice" costs turns on cases that it does nothing for."""
    touched = {name for finding in findings for name in finding.changes}
    bystanders = [search.standings[name] for name in sweep if name not in touched and sweep[name]]
    rises = {s.case.id: _rise(s, sweep[s.case.id][0]) for s in bystanders}
    if not rises or mean_interval(list(rises.values()))[0] <= SIDE_WORK:
        return list(findings)
    extra = sum(
        rises[s.case.id] * fmean(search.price.cost(r.trace) for r in s.current) for s in bystanders
    ) / len(search.standings)
    sample = sorted(bystanders, key=lambda s: -rises[s.case.id])[:SIDE_SAMPLE]

    async def own_rise(finding: Finding) -> float:
        alone = search.incumbent.plus(finding.edits)
        rollouts = await search.trials.run(alone, [s.case for s in sample], "side work")
        return max(
            1e-9, sum(_rise(s, r) for s, r in zip(sample, rollouts, strict=True) if not r.error)
        )

    shares = await side_by_side(map(own_rise, findings)) if len(findings) > 1 else [1.0]
    return [
        replace(f, side_cost=extra * s / sum(shares)) for f, s in zip(findings, shares, strict=True)
    ]


def _rise(standing: Standing, rollout: Rollout) -> float:
    prompt = standing.current[-1].trace.prompt_tokens
    return work(rollout.trace, prompt) / fmean(work(r.trace, prompt) for r in standing.current) - 1


def _update_standings(
    search: Search,
    findings: Sequence[Finding],
    kept: Sequence[Finding],
    sweep: dict[str, list[Rollout]],
) -> None:
    """A case's earlier trials still count, unless a kept edit changed how it fares."""
    refused = [finding for finding in findings if finding not in kept]
    if any(finding.side_cost for finding in refused):
        sweep = {}
    misled = {name for finding in refused for name in finding.changes}
    for finding in kept:
        for goal in finding.mended:
            search.standings[goal.case.id].current = _treated(finding, goal)
        for goal in finding.harmed:
            search.standings[goal.case.id].current = []
    for name, rollouts in sweep.items():
        if name not in misled:
            search.standings[name].current += rollouts
