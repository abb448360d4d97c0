"""Step 8: the held-out cases, once the final comparison has opened them."""

from collections.abc import Sequence

from optimizer.evals.cases import Case
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.comparison import Comparison
from optimizer.search.gate import NET_CASES
from optimizer.search.harm import blame
from optimizer.search.mending import reject
from optimizer.search.regressions import Regression
from optimizer.search.sequential import confirm
from optimizer.search.state import MAX_SEARCHES, Search, Standing

_ON_COST = ("cost", "harm", "max_tokens")


def open_held_out(search: Search, held_out: Sequence[Case], comparison: Comparison) -> None:
    """All cases are search cases from here on, and the final trials show which are worse."""
    for case in held_out:
        # A case that the original fails too is not worse, so no idea is fitted to it.
        hopeless = not any(rollout.passed for rollout in comparison.original[case.id])
        search.standings[case.id] = Standing(case, [], [], searches=MAX_SEARCHES * hopeless)
    for name, standing in search.standings.items():
        standing.original = standing.original + comparison.original[name]
        standing.current = standing.current + comparison.optimized[name]
    # Restored text that did not pay on the search cases may do so on all of them.
    search.banned = {edit for edit in search.banned if not edit.restores}


async def drop_harmful_ideas(search: Search, regressions: Sequence[Regression]) -> None:
    """No original text undoes the harm of a kept idea, so the idea has to pay for it or go."""
    ideas = [finding for finding in search.kept if not all(edit.restores for edit in finding.edits)]
    goals = [r.goal for r in regressions if r.kind == "failed" and r.searchable]
    for finding, blamed in zip(
        ideas, await blame(search, search.incumbent, ideas, goals), strict=True
    ):
        if blamed is not finding and not search.pays(blamed):
            search.kept.remove(finding)
            reject(search, blamed)
            for name in blamed.changes:
                search.standings[name].current = []


async def confirmed_worse(
    search: Search, regressions: Sequence[Regression], final: Comparison
) -> list[str]:
    """The cases that stay worse than under the original, other than by a refusal on cost."""
    excused = {name for r in search.refusals if r.ground in _ON_COST for name in r.cases}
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
