"""Steps 5 and 6: searching all clusters side by side, in waves, until no case is left to search."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from optimizer.rollouts.tasks import side_by_side
from optimizer.search.clusters import Cluster, cluster
from optimizer.search.findings import Unconfirmed, confirm_edits
from optimizer.search.gate import NET_CASES
from optimizer.search.goals import Goal
from optimizer.search.prefix import find_edits
from optimizer.search.regressions import Regression
from optimizer.search.sequential import met_once, screen
from optimizer.search.state import MAX_SEARCHES, Finding, Search, edits_of
from optimizer.surface.edits import Candidate, Edit

Rank = Callable[[Cluster], Awaitable[list[Edit]]]
IDEAS_TRIED_ALONE = 2


@dataclass
class Lead:
    """Edits that seem to mend some cases. Cases that the same edits mend are one cluster."""

    edits: tuple[Edit, ...]
    found_on: list[Regression] = field(default_factory=list)
    goals: list[Goal] = field(default_factory=list)


async def mend(search: Search, regressions: Sequence[Regression], rank: Rank) -> list[Finding]:
    """Confirmed edits that pay. They have yet to be checked for harm."""
    findings: list[Finding] = []
    still_open = list(regressions)
    while worth_searching(search, still_open):
        base = search.incumbent.plus(edits_of(findings))
        leads = await _wave(search, base, still_open, rank)
        outcomes = await side_by_side(confirm_edits(search, base, x.edits, x.goals) for x in leads)
        judged = sorted(zip(leads, outcomes, strict=True), key=lambda both: _merit(both[1]))
        for lead, outcome in judged:
            if isinstance(outcome, Unconfirmed):
                search.refuse(outcome.edits, "unconfirmed", outcome.reason, lead.goals)
                for regression in lead.found_on if search.trials.deterministic else ():
                    regression.standing.passed_over.update(lead.edits)
            elif not set(outcome.edits).isdisjoint(edits_of(findings)):
                continue
            elif _new_cases(findings, outcome) < _fewest_cases(search):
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
    return sum(regression.searchable for regression in regressions) >= _fewest_cases(search)


def reject(search: Search, finding: Finding) -> None:
    """Refuse edits that work but do not pay. One of their cases is searched again without them."""
    search.refuse(finding.edits, search.ground(finding), search.describe(finding), finding.mended)
    search.banned.add(max(finding.edits, key=lambda edit: edit.tokens))
    standings = [search.standings[goal.case.id] for goal in finding.mended]
    for standing in standings[1:]:
        standing.searches = MAX_SEARCHES
    for standing in standings[:1]:
        standing.searches = MAX_SEARCHES - 1


async def _wave(
    search: Search, base: Candidate, still_open: list[Regression], rank: Rank
) -> list[Lead]:
    goals = [regression.goal for regression in still_open]
    clusters = cluster([regression for regression in still_open if regression.searchable])
    leads = await _leads(search, base, clusters, rank)
    await _reach(search, base, leads, goals)
    if search.trials.deterministic and leads:
        # An edit that mends part of a cluster could leave too few cases to confirm the one that
        # mends all of it. So the cases that are left get to put up a rival first.
        done = {goal.case.id for lead in leads for goal in lead.goals}
        done |= {found.lead.goal.case.id for found in clusters}
        left = [r for r in still_open if r.searchable and r.goal.case.id not in done]
        rivals = await _leads(search, base, cluster([r for r in left if r.kind == "failed"]), rank)
        await _reach(search, base, rivals, goals)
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
        lead = leads.setdefault(frozenset(edits), Lead(edits))
        lead.found_on.append(regression)
        lead.goals.append(regression.goal)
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
    lead.standing.searches += 1
    edits = await find_edits(search.trials, base, ranking, lead, lead.goal.case.id)
    return (lead, edits) if edits else None


async def _screen_ideas(
    search: Search, base: Candidate, cluster: Cluster, ideas: list[Edit]
) -> tuple[Regression, list[Edit]] | None:
    """Most cases that the original fails have no fix, so all ideas are first tried at once."""

    async def mends(regression: Regression, edits: list[Edit]) -> bool:
        return bool(edits) and await screen(
            search.trials, base.plus(edits), regression.goal, "ideas", doubt=1
        )

    hopeful = await side_by_side(mends(regression, ideas) for regression in cluster.regressions)
    for regression, has_hope in zip(cluster.regressions, hopeful, strict=True):
        if not has_hope:
            regression.standing.searches = MAX_SEARCHES
    if any(hopeful):
        return cluster.regressions[hopeful.index(True)], ideas
    # One harmful idea can hide a good one, so the best matches also get a trial alone.
    best = ideas[:IDEAS_TRIED_ALONE] if len(ideas) > 1 and not search.trials.deterministic else []
    alone = await side_by_side(
        met_once(search.trials, base.plus([idea]), [cluster.lead.goal], "alone") for idea in best
    )
    for idea, met in zip(best, alone, strict=True):
        if met and await mends(cluster.lead, [idea]):
            return cluster.lead, [idea]
    return None


async def _reach(search: Search, base: Candidate, leads: list[Lead], goals: list[Goal]) -> None:
    """Add to each lead the other open cases that it seems to mend.

    Trying each lead on each case would take their product, so the leads are halved instead: a
    case goes on only with a half that mends it.
    """
    taken = {goal.case.id for lead in leads for goal in lead.goals}
    # Two leads may mend the same cases. A deterministic agent has to count those for both.
    others = [goal for goal in goals if search.trials.deterministic or goal.case.id not in taken]

    async def halve(group: list[Lead], hopeful: list[Goal]) -> None:
        if not (group and hopeful):
            return
        together = base.plus(edit for lead in group for edit in lead.edits)
        met = await met_once(search.trials, together, hopeful, "")
        if len(group) == 1:
            group[0].goals += [goal for goal in met if goal not in group[0].goals]
        else:
            await side_by_side([halve(group[::2], met), halve(group[1::2], met)])

    if search.trials.deterministic:
        await side_by_side(halve([lead], others) for lead in leads)
    else:
        await side_by_side([halve(leads[::2], others), halve(leads[1::2], others)])


def _merit(outcome: Finding | Unconfirmed) -> tuple[int, int]:
    """The most cases first, and between equals the fewest tokens."""
    return (-len(outcome.mended), outcome.tokens) if isinstance(outcome, Finding) else (0, 0)


def _new_cases(findings: list[Finding], new: Finding) -> int:
    """Findings of one wave were each tested without the others, so they may overlap."""
    mended = {goal.case.id for finding in findings for goal in finding.mended}
    return sum(goal.case.id not in mended for goal in new.mended)


def _fewest_cases(search: Search) -> int:
    """That an edit must mend."""
    return NET_CASES if search.trials.deterministic else 1
