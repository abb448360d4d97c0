"""The gate for an edit that would take the place of kept ones."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from optimizer.errors import Incomplete
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.findings import confirm_edits, why_unconfirmed
from optimizer.search.goals import Goal
from optimizer.search.harm import keep_unless_harmful
from optimizer.search.sequential import confirm, holds_up, met_once
from optimizer.search.state import Finding, Search, edits_of
from optimizer.surface.edits import CHANNELS, Candidate, Edit

SAME_SHARE = 0.002  # Of the original cost. Edits that differ by less are equals.
_COSTS = "it costs"
SURELY_MET = 0.95  # No run of passes shows a higher rate than this.


@dataclass(frozen=True)
class Rival:
    edits: tuple[Edit, ...]
    goals: tuple[Goal, ...]
    replaces: tuple[Finding, ...] = ()

    @classmethod
    def to(cls, findings: Sequence[Finding], edits: Sequence[Edit]) -> "Rival":
        goals = {goal.case.id: goal for finding in findings for goal in finding.mended}
        return cls(tuple(edits), tuple(goals.values()), tuple(findings))

    @property
    def is_shorter(self) -> bool:
        return sum(edit.tokens for edit in self.edits) < sum(f.tokens for f in self.replaces)

    @property
    def channel_change(self) -> int:
        """Below 0 when its channel is preferred to that of the edits which it replaces."""
        new, old = (
            max((CHANNELS.index(edit.channel) for edit in edits), default=0)
            for edits in (self.edits, edits_of(self.replaces) or self.edits)
        )
        return new - old

    def base(self, search: Search) -> Candidate:
        return search.incumbent.minus(edits_of(self.replaces))


async def challenge(search: Search, rivals: Sequence[Rival]) -> None:
    """Each rival that wins takes its place. They share one look for harm."""
    rivals = _apart(search, rivals)
    tested = await side_by_side(_test(search, rival) for rival in rivals)
    winners = []
    for rival, outcome in zip(rivals, tested, strict=True):
        if isinstance(outcome, str):
            search.refuse(
                rival.edits, "cost" if outcome.startswith(_COSTS) else "unconfirmed", outcome
            )
        else:
            winners.append((rival, outcome))
    before = search.kept
    search.kept = [f for f in before if not any(f in rival.replaces for rival, _ in winners)]
    try:
        kept = await keep_unless_harmful(search, [found for _, found in winners], optional=True)
    except Incomplete:
        search.kept = before
        raise
    for rival, found in winners:
        if found.edits not in [finding.edits for finding in kept]:
            search.kept += rival.replaces
            continue
        how = (
            "for less" if rival.is_shorter or rival.channel_change else "better, or with less work"
        )
        for old in rival.replaces:
            search.refuse(old.edits, "replaced", f"another edit serves its cases {how}")


async def unmet(search: Search, candidate: Candidate, goals: Sequence[Goal], test: str) -> bool:
    """Whether some goal is missed on two trials in a row."""
    left = list(goals)
    for _ in range(2):
        met = await met_once(search.trials, candidate, left, test)
        left = [goal for goal in left if goal not in met]
    return bool(left)


def _apart(search: Search, rivals: Sequence[Rival]) -> list[Rival]:
    """The first to bring each edit."""
    taken, apart = set(search.incumbent.edits), []
    for rival in rivals:
        if taken.isdisjoint(rival.edits):
            taken.update(rival.edits)
            apart.append(rival)
    return apart


async def _test(search: Search, rival: Rival) -> Finding | str:
    """Its finding, or why it lost."""
    base, once = rival.base(search), search.trials.deterministic
    on_price = rival.is_shorter or rival.channel_change
    if rival.replaces and not on_price and not await _beats(search, rival):
        return "it does no better than the edit that it would replace"
    found = await confirm_edits(search, base, rival.edits, rival.goals)
    if not found.confirmed:
        return why_unconfirmed(found, once)
    if rival.channel_change and (dearer := _dearer(search, rival, found)):
        return dearer
    if on_price:
        met = [pair.goal.met(pair.treated) for pair in found.pairs]
        before = [pair.goal.met(pair.treated) for old in rival.replaces for pair in old.pairs]
        rate = min(SURELY_MET, sum(before) / len(before))
        treated = base.plus(found.edits)
        holds = once or await holds_up(search.trials, treated, rival.goals, rate, met)
        if not holds or len(found.mended) < len(rival.goals):
            return "it may work less often than the edit that it would replace"
    return found


def _dearer(search: Search, rival: Rival, found: Finding) -> str | None:
    """Text is paid for on every turn of every task, and an error's hint by its extra turn."""
    more = search.cost_share(found) - sum(map(search.cost_share, rival.replaces))
    if more < (SAME_SHARE if rival.channel_change < 0 else -SAME_SHARE):
        return None
    return (
        f"{_COSTS} {more:+.1%} of the original beside the {rival.replaces[0].edits[0].channel} edit"
    )


async def _beats(search: Search, rival: Rival) -> bool:
    """Head to head, where a pass with less work wins over a pass."""
    treated, test = rival.base(search).plus(rival.edits), f"rival {rival.edits[0].id}"
    goals = [Goal(goal.case, sys.maxsize, None) for goal in rival.goals]
    evidence = await confirm(search.trials, treated, search.incumbent, goals, test, search.stake)
    return evidence.confirmed
