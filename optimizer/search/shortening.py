"""Step 7: the proposer merges and shortens what was kept, and the gate judges that too."""

from collections import defaultdict
from collections.abc import Sequence

from optimizer.rollouts.tasks import side_by_side
from optimizer.search.ranking import Ranking
from optimizer.search.rivals import Rival, challenge, unmet
from optimizer.search.state import Finding, Search, edits_of

# A try costs some twenty rollouts, so it has to save a good part of the text.
MOST_LEFT, LEAST_SAVED = 0.75, 4
MOST_MERGED = 4


async def shorten(search: Search, ranking: Ranking) -> None:
    by_owner: dict[frozenset[str], list[Finding]] = defaultdict(list)
    for finding in (f for f in search.kept if not any(edit.action for edit in f.edits)):
        owners = frozenset(place.owner for edit in finding.edits for place in edit.places)
        by_owner[owners].append(finding)
    groups = [
        findings[start : start + MOST_MERGED]
        for findings in by_owner.values()
        for start in range(0, len(findings), MOST_MERGED)
    ]
    found = await side_by_side(_merged_or_each(search, ranking, group) for group in groups)
    await challenge(search, [rival for rivals in found for rival in rivals])


async def _merged_or_each(search: Search, ranking: Ranking, group: list[Finding]) -> list[Rival]:
    if len(group) > 1 and (merged := await _shorter(search, ranking, group)):
        return [merged]
    each = await side_by_side(_shorter(search, ranking, [finding]) for finding in group)
    return list(filter(None, each))


async def _shorter(search: Search, ranking: Ranking, findings: Sequence[Finding]) -> Rival | None:
    """The first of the proposer's wordings that seems to mend all their cases."""
    tokens = sum(finding.tokens for finding in findings)
    room = min(int(MOST_LEFT * tokens), tokens - LEAST_SAVED)
    questions = [goal.case.question for finding in findings for goal in finding.mended]
    for edit in await ranking.shorter(edits_of(findings), questions, room):
        rival = Rival.to(findings, [edit])
        if not await unmet(search, rival.base(search).plus([edit]), rival.goals, "shorten"):
            return rival
        search.refuse([edit], "unconfirmed", "a case that the longer text mends fails with it")
    return None
