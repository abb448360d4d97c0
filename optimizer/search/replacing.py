"""Step 7: trading kept edits for cheaper ones."""

from collections.abc import Awaitable, Callable

from optimizer.rollouts.tasks import side_by_side
from optimizer.search.clusters import Cluster, cluster
from optimizer.search.prefix import find_edits
from optimizer.search.ranking import Ranking
from optimizer.search.regressions import Regression
from optimizer.search.rivals import Rival, challenge, unmet
from optimizer.search.sequential import screen
from optimizer.search.state import Finding, Search, Standing
from optimizer.shaping.execution import ErrorHint
from optimizer.shaping.kinds import as_edit
from optimizer.surface.edits import Edit

Offers = Callable[[Search, Finding, Ranking, Cluster], Awaitable[list[Edit]]]
_CACHED = 0.5  # A later turn reads from the cache, and costs about this share of the first.


async def replace_with_cheaper(search: Search, ranking: Ranking) -> None:
    """An edit that mends the same cases for less replaces a kept one.

    That is a shorter idea for restored text, and then for any edit one of another channel.
    """
    for offers in (_shorter_ideas, _other_channels):
        rivals = await side_by_side(_rival(search, f, ranking, offers) for f in list(search.kept))
        await challenge(search, list(filter(None, rivals)))


async def _rival(
    search: Search, finding: Finding, ranking: Ranking, offers: Offers
) -> Rival | None:
    if (reopened := _reopen(search, finding)) is None:
        return None
    base, lead = search.incumbent.minus(finding.edits), reopened.lead
    edits = [e for e in await offers(search, finding, ranking, reopened) if e not in base.edits]
    test = f"replace {finding.edits[0].id}"
    if not edits or not await screen(search.trials, base.plus(edits), lead.goal, test, failed=1):
        return None
    found = await find_edits(search.trials, base, edits, lead, test)
    rival = Rival.to([finding], found or ())
    if not (found and (rival.is_shorter or rival.channel_change)):
        return None
    return None if await unmet(search, base.plus(found), rival.goals, test) else rival


async def _shorter_ideas(
    _: Search, finding: Finding, ranking: Ranking, cases: Cluster
) -> list[Edit]:
    ideas = await ranking.ideas_for(cases) if any(edit.restores for edit in finding.edits) else []
    return [edit for edit in ideas if not edit.action and edit.tokens < finding.tokens]


async def _other_channels(
    search: Search, finding: Finding, ranking: Ranking, cases: Cluster
) -> list[Edit]:
    own = {edit.channel for edit in finding.edits}
    if own != {"text"}:
        return [edit for edit in await ranking.for_cluster(cases) if edit.channel not in own]
    return [*ranking.not_text(cases), *_as_error_hint(search, finding, cases)]


def _as_error_hint(search: Search, finding: Finding, cases: Cluster) -> list[Edit]:
    """The same words on the error that calls for them, if that could make up for its extra turn."""
    error = next(
        (call for call in cases.lead.failing.calls if call.is_error and not call.blocked), None
    )
    if not error or len(finding.edits) > 1 or "execution" not in search.config.channels:
        return []
    failing = cases.lead.failing
    a_turn = search.price.behind(failing).of(failing.turns[0].usage)
    if search.text_cost(finding.prompt_tokens) < _CACHED * a_turn * len(finding.mended):
        return []
    [edit] = finding.edits
    hint = as_edit(ErrorHint(kind="error-hint", say=edit.text), error.tool, edit.origin)
    return [hint] if search.allows(hint) else []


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
