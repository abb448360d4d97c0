"""Steps 5 and 6: searching all clusters side by side, in waves, until no case is left to search."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress

from optimizer.rollouts.tasks import side_by_side
from optimizer.search.clusters import Cluster, cluster, symptom
from optimizer.search.findings import confirm_edits, why_unconfirmed
from optimizer.search.goals import Goal
from optimizer.search.prefix import find_edits
from optimizer.search.regressions import Regression
from optimizer.search.sequential import met_once, screen
from optimizer.search.state import MAX_SEARCHES, Finding, Search, edits_of
from optimizer.surface.edits import CHANNELS, Candidate, Edit

Rank = Callable[[Cluster], Awaitable[list[Edit]]]
MAX_IDEA_PARTS = 4
FEW_LEADS = 6


@dataclass
class Lead:
    """Edits that seem to mend some cases. Cases that the same edits mend are one cluster."""

    edits: tuple[Edit, ...]
    goals: list[Goal] = field(default_factory=list)


async def mend(search: Search, regressions: Sequence[Regression], rank: Rank) -> list[Finding]:
    """Confirmed edits that pay. They have yet to be checked for harm."""
    findings = search.unchecked = []
    still_open = list(regressions)
    while worth_searching(search, still_open):
        base = search.incumbent.plus(edits_of(findings))
        leads = await _wave(search, base, still_open, rank)
        outcomes = await side_by_side(confirm_edits(search, base, x.edits, x.goals) for x in leads)
        judged = sorted(zip(leads, outcomes, strict=True), key=lambda both: _merit(both[1]))
        for lead, outcome in judged:
            if not outcome.confirmed:
                reason = why_unconfirmed(outcome, search.trials.deterministic)
                search.refuse(outcome.edits, "unconfirmed", reason, lead.goals)
                search.near_misses.append(outcome)
            elif not set(outcome.edits).isdisjoint(edits_of(findings)):
                continue
            elif _new_cases(findings, outcome) < search.fewest_cases:
                reason = "another edit mends its cases, or nearly all of them"
                search.refuse(outcome.edits, "redundant", reason, outcome.mended)
            elif not search.pays(outcome):
                reject(search, outcome)
            else:
                findings.append(outcome)
                mended = {goal.case.id for goal in outcome.mended}
                still_open = [r for r in still_open if r.goal.case.id not in mended]
    return findings


def worth_searching(search: Search, regressions: Sequence[Regression]) -> bool:
    return sum(regression.searchable for regression in regressions) >= search.fewest_cases


def reject(search: Search, finding: Finding) -> None:
    """Refuse edits that work but do not pay. One of their cases is searched again without them."""
    search.refuse(finding.edits, search.ground(finding), search.describe(finding), finding.mended)
    search.near_misses.append(finding)
    search.banned.add(max(finding.edits, key=lambda edit: edit.tokens))
    standings = [search.standings[goal.case.id] for goal in finding.mended]
    for standing in standings:
        standing.searches = MAX_SEARCHES
    for standing in standings[:1] if search.ground(finding) != "unconfirmed" else ():
        standing.searches = MAX_SEARCHES - 1


async def _wave(
    search: Search, base: Candidate, still_open: list[Regression], rank: Rank
) -> list[Lead]:
    clusters = cluster([regression for regression in still_open if regression.searchable])
    leads = await _leads(search, base, clusters, rank)
    await _reach(search, base, leads, still_open)
    if search.trials.deterministic and leads:
        # An edit that mends part of a cluster could leave too few cases to confirm the one that
        # mends all of it. So the cases that are left get to put up a rival first.
        done = {goal.case.id for lead in leads for goal in lead.goals}
        left = [r for r in still_open if r.searchable and r.goal.case.id not in done]
        rivals = await _leads(search, base, cluster([r for r in left if r.kind == "failed"]), rank)
        await _reach(search, base, rivals, still_open)
        leads += rivals
    return leads


async def _leads(
    search: Search, base: Candidate, clusters: list[Cluster], rank: Rank
) -> list[Lead]:
    rankings = await side_by_side(map(rank, clusters))
    found = await side_by_side(
        _search_cluster(search, base, one, [edit for edit in ranking if edit not in base.edits])
        for one, ranking in zip(clusters, rankings, strict=True)
    )
    leads: dict[frozenset[Edit], Lead] = {}
    for regression, edits in filter(None, found):
        leads.setdefault(frozenset(edits), Lead(edits)).goals.append(regression.goal)
    return list(leads.values())


async def _search_cluster(
    search: Search, base: Candidate, cluster: Cluster, ranking: list[Edit]
) -> tuple[Regression, tuple[Edit, ...]] | None:
    """Searches on one case, since a cluster may hide several causes and one case has one."""
    lead = cluster.lead
    if lead.kind == "unsolved":
        if not (hope := await _screen_ideas(search, base, cluster, ranking)):
            return None
        lead, ranking = hope
    # A second search is for bad luck. A deterministic agent's other cases are its second chance.
    lead.standing.searches += MAX_SEARCHES if search.trials.deterministic else 1
    edits = await find_edits(search.trials, base, ranking, lead, lead.goal.case.id)
    return (lead, edits) if edits else None


async def _screen_ideas(
    search: Search, base: Candidate, cluster: Cluster, ideas: list[Edit]
) -> tuple[Regression, list[Edit]] | None:
    """Most cases that the original fails have no fix, so ideas are first tried in bulk.

    All at once, and also in parts, since one harmful idea can hide a good one.
    """
    groups = [ideas] if ideas else []
    if not search.trials.deterministic:
        parts = min(MAX_IDEA_PARTS, math.isqrt(len(ideas)) + 1, len(ideas))
        groups += [ideas[part::parts] for part in range(parts)]

    async def hope(regression: Regression) -> list[Edit] | None:
        goals = [regression.goal]
        met = await side_by_side(
            met_once(search.trials, base.plus(group), goals, f"ideas {number}")
            for number, group in enumerate(groups)
        )
        for group in sorted(compress(groups, met), key=len):
            if await screen(search.trials, base.plus(group), regression.goal, "ideas", passed=1):
                return group
        regression.standing.no_idea_helps = True
        return None

    hopes = await side_by_side(map(hope, cluster.regressions))
    return next(
        ((r, found) for r, found in zip(cluster.regressions, hopes, strict=True) if found), None
    )


async def _reach(
    search: Search, base: Candidate, leads: list[Lead], still_open: list[Regression]
) -> None:
    """Add to each lead the other open cases that it seems to mend.

    Trying each lead on each case would take their product, so the leads are halved instead: a
    case goes on only with a half that mends it.
    """
    taken = {goal.case.id for lead in leads for goal in lead.goals}
    # Two leads may mend the same cases. A deterministic agent has to count those for both.
    others = [
        r.goal for r in still_open if search.trials.deterministic or r.goal.case.id not in taken
    ]
    unsolved = {r.goal.case.id for r in still_open if r.kind == "unsolved"}

    async def halve(group: list[Lead], hopeful: list[Goal], test: str = "") -> None:
        edits = [edit for lead in group for edit in lead.edits]
        if all(edit.restores for edit in edits):
            hopeful = [goal for goal in hopeful if goal.case.id not in unsolved]
        if not (group and hopeful):
            return
        together = base.plus(edits)
        met = await met_once(search.trials, together, hopeful, test)
        if len(group) == 1:
            group[0].goals += [goal for goal in met if goal not in group[0].goals]
        else:
            await side_by_side([halve(group[::2], met, test), halve(group[1::2], met, test)])

    if search.trials.deterministic:
        await side_by_side(halve([lead], others) for lead in leads)
        return
    if len(leads) > FEW_LEADS:
        # Most cases belong to a lead that went wrong at the same tool, so those are asked first.
        tool = {r.goal.case.id: symptom(r).tool for r in still_open}
        by_tool: dict[str | None, list[Lead]] = defaultdict(list)
        for lead in leads:
            by_tool[tool[lead.goals[0].case.id]].append(lead)
        await side_by_side(
            halve(near, [goal for goal in others if tool[goal.case.id] == name], "near")
            for name, near in by_tool.items()
        )
        taken = {goal.case.id for lead in leads for goal in lead.goals}
        others = [goal for goal in others if goal.case.id not in taken]
    await side_by_side([halve(leads[::2], others), halve(leads[1::2], others)])


def _merit(outcome: Finding) -> tuple[int, ...]:
    """The most cases first, and between equals the fewest tokens, and then by channel."""
    channel = max(CHANNELS.index(edit.channel) for edit in outcome.edits)
    return (-len(outcome.mended), outcome.tokens, channel) if outcome.confirmed else (0,)


def _new_cases(findings: list[Finding], new: Finding) -> int:
    """Findings of one wave were each tested without the others, so they may overlap."""
    mended = {goal.case.id for finding in findings for goal in finding.mended}
    return sum(goal.case.id not in mended for goal in new.mended)
