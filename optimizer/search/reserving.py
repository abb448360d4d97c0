"""Ending a search early, so that its budget still pays for the final comparison."""

from collections.abc import Iterator
from contextlib import contextmanager

from optimizer.rollouts.rollout import Reserve, SearchOver
from optimizer.search.forecast import usd_a_rollout
from optimizer.search.outcome import Outcome, Problem

_DEARER = 1.25  # The mean of a few dozen rollouts is no sure guide to the next few hundred.


@contextmanager
def holding_back(rollouts: int, problem: Problem, outcome: Outcome) -> Iterator[None]:
    search = outcome.search
    before = 0 if outcome.before_repair else search.trials.count
    problem.hold_back(Reserve(rollouts, _DEARER * usd_a_rollout(search), before))
    try:
        yield
    except SearchOver as over:
        outcome.cut_short = str(over)
        search.observer.warn(f"{over} leaves only enough to measure the result. The search ends.")
        # These are confirmed, and the final trials will show any harm.
        for finding in search.unchecked:
            if search.incumbent.edits.isdisjoint(finding.edits):
                search.keep(finding)
                for name in finding.changes:
                    search.standings[name].current = []
    finally:
        problem.hold_back(None)
