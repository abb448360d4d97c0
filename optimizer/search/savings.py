"""Edits that are kept for what they save, on cases that pass with or without them.

A saving needs no failure to start from, so the audit's findings on the run's own traces stand in
for clusters. Stored results are put through each edit first, which costs nothing and shows which
cases could gain.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

from optimizer.rollouts.tasks import side_by_side
from optimizer.search.findings import confirm_edits, why_unconfirmed
from optimizer.search.goals import Goal
from optimizer.search.harm import keep_unless_harmful
from optimizer.search.ranking import Ranking
from optimizer.search.rivals import SURELY_MET
from optimizer.search.sequential import holds_up
from optimizer.search.state import Finding, Search, Standing
from optimizer.shaping.kinds import ONE_A_TOOL, ToolAction, action_of, actions_of
from optimizer.shaping.output import Output
from optimizer.shaping.shaper import Shaper
from optimizer.surface.edits import Edit
from optimizer.surface.outline import Outline
from optimizer.surface.surface import estimate_tokens
from optimizer.trace import Call

LEAST_SAVING = 0.05  # Of a case's tokens. Less than that takes too many pairs to confirm.
ROUNDS, EDITS_A_ROUND, CASES_AN_EDIT = 3, 6, 8


async def save(search: Search, ranking: Ranking, outline: Outline) -> None:
    """Each round tries the most promising edit of each tool."""
    tried: set[Edit] = set()
    for _ in range(ROUNDS):
        offers = [
            edit for edit in ranking.not_text() if edit not in tried and _is_new(search, edit)
        ]
        savings = {edit: await _savings(search, outline, edit) for edit in offers}
        best: dict[str, Edit] = {}
        for edit in sorted(offers, key=lambda edit: -sum(savings[edit].values())):
            if len(savings[edit]) >= search.fewest_cases and len(best) < EDITS_A_ROUND:
                best.setdefault(edit.target, edit)
        if not best:
            return
        search.observer.stage("trying savings")
        tried.update(best.values())
        outcomes = await side_by_side(_test(search, edit, savings[edit]) for edit in best.values())
        findings = []
        for edit, outcome in zip(best.values(), outcomes, strict=True):
            if isinstance(outcome, str):
                search.refuse([edit], "unconfirmed", outcome)
            else:
                findings.append(outcome)
        await keep_unless_harmful(search, findings, optional=True)


def _is_new(search: Search, edit: Edit) -> bool:
    kind, kept = action_of(edit).kind, [e for e in search.incumbent.edits if e.action]
    rivals = [e for e in kept if e.target == edit.target and action_of(e).kind == kind]
    return not any(e.origin == edit.origin or kind in ONE_A_TOOL for e in rivals)


async def _savings(search: Search, outline: Outline, edit: Edit) -> dict[str, float]:
    """By case that passes now, the share of its tokens that the edit may save."""
    tool, kept = str(edit.places[0].tool), search.incumbent.edits
    before, after = (
        Shaper([outline.tools[tool]], _without_structure(edits), [tool])
        for edits in ([*kept], [*kept, edit])
    )
    found = {}
    for name, standing in search.standings.items():
        met, missed = Goal(standing.case).tally(standing.current)
        if met <= missed or not standing.original:
            continue
        if edit.channel == "structure":
            # No stored result shows what these do. They are engineers' ideas, and get their try.
            called = any(call.tool == tool for r in standing.current for call in r.trace.calls)
            share = LEAST_SAVING * (called or action_of(edit).kind in ("hide", "server"))
        else:
            share = await _replayed(standing, tool, before, after)
        if share >= LEAST_SAVING:
            found[name] = share
    return found


def _without_structure(edits: Sequence[Edit]) -> list[ToolAction]:
    return actions_of(edit for edit in edits if edit.channel != "structure")


async def _replayed(standing: Standing, tool: str, before: Shaper, after: Shaper) -> float:
    """The original's results are as the server sent them. Each later turn pays for one again."""
    turns, saved = standing.original[0].trace.turns, 0
    for number, turn in enumerate(turns, 1):
        for call in (call for call in turn.calls if call.tool == tool and not call.blocked):
            saved += (await _size(before, call) - await _size(after, call)) * (len(turns) - number)
    now = standing.current[-1].trace.turns
    return saved / max(1, sum(turn.usage.input + turn.usage.output for turn in now))


async def _size(shaper: Shaper, call: Call) -> int:
    async def stored(_tool: str, _arguments: object) -> Output:
        return Output.saying(call.result, call.is_error)

    return estimate_tokens((await shaper.call(call.tool, call.arguments, stored)).shown)


async def _test(search: Search, edit: Edit, savings: dict[str, float]) -> Finding | str:
    """Its finding, or why it is refused."""
    names = sorted(savings, key=lambda name: -savings[name])
    goals = [Goal(search.standings[name].case, sys.maxsize, None) for name in names]
    base, once = search.incumbent, search.trials.deterministic
    found = await confirm_edits(search, base, (edit,), goals[:CASES_AN_EDIT])
    if not found.confirmed:
        return f"no saving: {why_unconfirmed(found, once)}"
    met = [pair.treated.passed for pair in found.pairs]
    before = [pair.control.passed for pair in found.pairs]
    rate = min(SURELY_MET, sum(before) / len(before))
    if not (
        sum(met) >= sum(before)
        if once
        else await holds_up(search.trials, base.plus([edit]), goals, rate, met)
    ):
        return "it saves, but its cases may pass less often"
    # The cases that the confirmation did not get to save in proportion to their stored results.
    measured = next(iter(found.changes.values()))
    usual = sum(savings[name] for name in found.changes) / len(found.changes)
    others = goals[CASES_AN_EDIT:]
    scaled = {
        goal.case.id: replace(measured, cost=measured.cost * savings[goal.case.id] / usual)
        for goal in others
    }
    return replace(found, mended=(*found.mended, *others), changes={**found.changes, **scaled})
