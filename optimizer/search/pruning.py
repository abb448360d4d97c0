"""Step 7: trading restored text for shorter ideas, and dropping what is no longer needed."""

from dataclasses import replace

from optimizer.rollouts.tasks import side_by_side
from optimizer.search.clusters import Cluster, cluster
from optimizer.search.mending import reject
from optimizer.search.prefix import find_edits
from optimizer.search.ranking import Ranking
from optimizer.search.regressions import Regression
from optimizer.search.rivals import Rival, challenge, unmet
from optimizer.search.sequential import confirm, screen
from optimizer.search.state import Finding, Search, Standing


async def replace_with_ideas(search: Search, ranking: Ranking) -> None:
    """An idea that mends the same cases for less replaces restored text."""
    restored = [finding for finding in search.kept if any(edit.restores for edit in finding.edits)]
    rivals = await side_by_side(_shorter_ideas(search, finding, ranking) for finding in restored)
    await challenge(search, list(filter(None, rivals)))


async def prune(search: Search) -> None:
    """Each edit is judged on the cases that it mended. Over the whole eval, noise would drop it."""
    for finding in list(search.kept):
        if finding.harmed and not search.pays(finding := _without_mended_harm(search, finding)):
            search.kept = [other for other in search.kept if other.edits != finding.edits]
            reject(search, finding)
    if len(search.kept) > 1:
        by_length = sorted(search.kept, key=lambda finding: -finding.tokens)
        seems_spare = await side_by_side(_passes_without(search, finding) for finding in by_length)
        dropped = False
        for finding, spare in zip(by_length, seems_spare, strict=True):
            # One at a time, or two edits that stand in for each other would both go.
            spare = spare and (not dropped or await _passes_without(search, finding))
            if spare and not await _still_helps(search, finding):
                search.kept.remove(finding)
                search.refuse(
                    finding.edits, "redundant", "its cases pass without it", finding.mended
                )
                for goal in finding.mended:
                    search.standings[goal.case.id].current = []
                dropped = True


async def _shorter_ideas(search: Search, finding: Finding, ranking: Ranking) -> Rival | None:
    if (reopened := _reopen(search, finding)) is None:
        return None
    base, lead = search.incumbent.minus(finding.edits), reopened.lead
    ideas = [
        e
        for e in await ranking.ideas_for(reopened)
        if e.tokens < finding.tokens and e not in base.edits
    ]
    test = f"replace {finding.edits[0].id}"
    if not ideas or not await screen(search.trials, base.plus(ideas), lead.goal, test, failed=1):
        return None
    found = await find_edits(search.trials, base, ideas, lead, test)
    rival = Rival.to([finding], found or ())
    if not (found and rival.is_shorter) or await unmet(search, base.plus(found), rival.goals, test):
        return None
    return rival


def _reopen(search: Search, finding: Finding) -> Cluster | None:
    """The finding's cases as they were without it."""
    regressions = {}
    for pair in finding.evidence[0].pairs:
        if pair.outcome > 0 and not pair.goal.met(pair.control):
            case = pair.goal.case
            standing = Standing(case, search.standings[case.id].original, [pair.control])
            regressions[case.id] = Regression(
                standing, pair.goal, "dearer" if pair.goal.is_saving else "failed"
            )
    return next(iter(cluster(list(regressions.values()))), None)


async def _passes_without(search: Search, finding: Finding) -> bool:
    # The first case alone settles it for nearly every edit.
    first, others = finding.mended[:1], finding.mended[1:]
    without, test = search.incumbent.minus(finding.edits), f"prune {finding.edits[0].id}"
    return not (
        await unmet(search, without, first, test) or await unmet(search, without, others, test)
    )


async def _still_helps(search: Search, finding: Finding) -> bool:
    incumbent, test = search.incumbent, f"prune {finding.edits[0].id}"
    without = incumbent.minus(finding.edits)
    return (
        await confirm(search.trials, incumbent, without, finding.mended, test, search.stake)
    ).confirmed


def _without_mended_harm(search: Search, finding: Finding) -> Finding:
    mended = {
        goal.case.id for other in search.kept if other is not finding for goal in other.mended
    }
    undone = {goal.case.id for goal in finding.harmed} & mended
    return replace(
        finding,
        harmed=tuple(goal for goal in finding.harmed if goal.case.id not in undone),
        changes={name: change for name, change in finding.changes.items() if name not in undone},
    )
