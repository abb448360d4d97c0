"""Step 8: the held-out cases, once the final comparison has opened them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress

from optimizer.evals.cases import Case
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.beliefs import looks_worse
from optimizer.search.comparison import Comparison
from optimizer.search.gate import NET_CASES
from optimizer.search.goals import Goal
from optimizer.search.harm import blame, suspects
from optimizer.search.mending import reject
from optimizer.search.regressions import STRIPPING_HURTS, Regression, chance_worse
from optimizer.search.rivals import unmet
from optimizer.search.sequential import confirm
from optimizer.search.state import MAX_SEARCHES, ON_COST, Finding, Search, Standing


def open_held_out(
    search: Search, held_out: Sequence[Case], comparison: Comparison, given_up: Collection[str]
) -> None:
    """All cases are search cases from here on, and the final trials show which are worse."""
    for case in held_out:
        # A case that the original fails too is not worse, so no idea is fitted to it.
        searches = MAX_SEARCHES if case.id in given_up else 0
        search.standings[case.id] = Standing(case, [], [], searches, no_idea_helps=True)
    for name, standing in search.standings.items():
        standing.original = standing.original + comparison.original[name]
        # Passes under earlier incumbents must not hide that the last one fails the case.
        fresh = comparison.optimized[name]
        stale = len(fresh) > 1 and not any(rollout.passed for rollout in fresh)
        standing.current = [r for r in standing.current if not (stale and r.passed)] + fresh
    # Restored text that did not pay on the search cases may do so on all of them.
    search.banned = {edit for edit in search.banned if not edit.restores}


async def drop_harmful(
    search: Search, regressions: Sequence[Regression], final: Comparison
) -> None:
    """Harm that no original text can undo: an edit has to pay for it, or go.

    That is any harm of an idea, and that of restored text on cases which the original fails too.
    """
    worse = {r.goal.case.id: r.goal for r in regressions if r.kind == "failed" and r.searchable}
    below = [goal for goal in await _below_stripped(search, final) if goal.case.id not in worse]

    ideas = [finding for finding in search.kept if not all(edit.restores for edit in finding.edits)]
    findings, incumbent = list(search.kept), search.incumbent
    charged = {f.edits: f for f in await blame(search, incumbent, ideas, list(worse.values()))}
    all_harm = await blame(search, incumbent, [charged.get(f.edits, f) for f in findings], below)

    async def weigh(finding: Finding, blamed: Finding) -> Finding:
        if blamed is finding or search.pays(blamed):
            return blamed
        return await _with_held_out_gains(search, blamed, final)

    weighed = await side_by_side(map(weigh, findings, all_harm))
    for finding, blamed in zip(findings, weighed, strict=True):
        if blamed is finding or search.pays(blamed):
            search.kept[search.kept.index(finding)] = blamed
        else:
            search.kept.remove(finding)
            reject(search, blamed)
            for name in blamed.changes:
                search.standings[name].current = []


async def _below_stripped(search: Search, final: Comparison) -> list[Goal]:
    """The cases that did better with no edit at all."""
    goals = [
        Goal(search.standings[name].case)
        for name, found in final.optimized.items()
        if search.kept and 2 * sum(r.passed for r in found) < len(found)
        if any(rollout.passed for rollout in final.stripped[name])
    ]
    chances = await side_by_side(
        chance_worse(
            search.trials,
            goal,
            (search.stripped, list(final.stripped[goal.case.id])),
            (search.incumbent, list(final.optimized[goal.case.id])),
            STRIPPING_HURTS,
        )
        for goal in goals
    )
    return suspects(goals, chances)


async def _with_held_out_gains(search: Search, finding: Finding, final: Comparison) -> Finding:
    """Its harm is now counted on all cases, so what it mends has to be as well."""
    known = {name for other in (*search.kept, finding) for name in other.changes}
    gained = [
        Goal(search.standings[name].case)
        for name, found in final.optimized.items()
        if name not in known and all(r.passed for r in found)
        if not any(rollout.passed for rollout in final.stripped[name])
    ]
    without, test = search.incumbent.minus(finding.edits), f"gains {finding.edits[0].id}"
    needs_it = await side_by_side(unmet(search, without, [goal], test) for goal in gained)
    mended = list(compress(gained, needs_it))
    usual = max(finding.changes.values(), key=lambda change: change.score)
    changes = {**finding.changes, **{goal.case.id: usual for goal in mended}}
    return replace(finding, mended=(*finding.mended, *mended), changes=changes)


async def confirmed_worse(
    search: Search, regressions: Sequence[Regression], final: Comparison
) -> list[str]:
    """The cases that stay worse than under the original, other than by a refusal on cost."""
    excused = {name for r in search.refusals if r.ground in ON_COST for name in r.cases}
    goals = [r.goal for r in regressions if r.kind == "failed" and r.goal.case.id not in excused]
    if search.trials.deterministic:
        # Any edit flips a case or so in either direction, so only a net loss is confirmed.
        gained = sum(change > 0 for change in final.differences().values())
        return [goal.case.id for goal in goals] if len(goals) - gained >= NET_CASES else []
    evidence = await side_by_side(
        confirm(search.trials, search.original, search.incumbent, [goal], "worse", search.stake)
        for goal in goals
    )
    return [goal.case.id for goal, found in zip(goals, evidence, strict=True) if found.confirmed]


def doubtful(search: Search, still_open: Sequence[Regression]) -> list[str]:
    """The cases that look worse than under the original, though too little so to be open."""
    named = {regression.goal.case.id for regression in still_open}
    return [
        name
        for name, standing in search.standings.items()
        for tally in [Goal(standing.case).tally]
        if name not in named and looks_worse(tally(standing.original), tally(standing.current))
    ]
