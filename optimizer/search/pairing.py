"""Two candidates side by side, judged as a run's final comparison is."""

from collections.abc import Collection, Sequence

from optimizer.evals.cases import Case
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.comparison import Comparison, Verdict, measure, verdict
from optimizer.search.gate import confirm_stake
from optimizer.search.regressions import LATER_EDITS_HURT, find_regressions
from optimizer.search.repair import confirmed_worse
from optimizer.search.state import Search, Standing


async def pair_off(
    search: Search, cases: Sequence[Case], times: int, excused: Collection[str] = ()
) -> tuple[Comparison, list[str], Verdict]:
    """The search's incumbent against its original. Also gives the cases confirmed worse."""
    search.stake = confirm_stake(len(cases))
    before, after = await side_by_side(
        measure(search, side, cases, "final", times) for side in (search.original, search.incumbent)
    )
    final = Comparison(before, {}, after)
    search.standings = {
        case.id: Standing(case, [*before[case.id]], [*after[case.id]])
        for case in cases
        if case.id not in excused
    }
    worse = await confirmed_worse(search, await find_regressions(search, LATER_EDITS_HURT), final)
    return final, worse, verdict(final, worse, search.price, search.mix)
