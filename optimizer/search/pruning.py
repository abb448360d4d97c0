"""Step 7: dropping what is no longer needed."""

from dataclasses import replace

from optimizer.rollouts.tasks import side_by_side
from optimizer.search.mending import reject
from optimizer.search.rivals import unmet
from optimizer.search.sequential import confirm
from optimizer.search.state import Finding, Search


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
