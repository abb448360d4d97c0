"""The end of step 8: what is still open, and the verdict."""

from optimizer.errors import Incomplete
from optimizer.search.comparison import Comparison, verdict
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.regressions import LATER_EDITS_HURT, find_regressions
from optimizer.search.repair import confirmed_worse, doubtful


async def judge(problem: Problem, outcome: Outcome, final: Comparison) -> None:
    search = outcome.search
    if outcome.cut_short:
        outcome.final = final
        _need_no_loss(outcome, verdict(final, (), search.price, search.mix) == "regressed")
    outcome.still_open = await find_regressions(search, LATER_EDITS_HURT)
    _need_no_loss(outcome, any(r.kind == "failed" and r.searchable for r in outcome.still_open))
    outcome.worse = await confirmed_worse(search, outcome.still_open, final)
    outcome.doubtful = doubtful(search, outcome.still_open)
    outcome.final = final
    outcome.verdict = verdict(final, outcome.worse, search.price, search.mix)
    shaped = any(edit.action for edit in search.incumbent.edits)
    if not shaped and problem.outline.render(search.incumbent) == problem.outline.surface:
        outcome.verdict, outcome.worse = "unchanged", ()  # Any difference is noise.
        outcome.ships_the_original = True


def _need_no_loss(outcome: Outcome, lost: bool) -> None:
    """A loss that the search had no budget to mend says nothing of the instructions."""
    if lost and (limit := outcome.cut_short):
        raise Incomplete(
            f"{limit} ended the search while cases were still worse than under the original. "
            f"Raise {limit}."
        )
