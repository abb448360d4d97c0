"""Step 3: the cases that are open, each confirmed by more trials."""

import math
from dataclasses import dataclass
from statistics import median
from typing import Literal

from optimizer.evals.cases import Case
from optimizer.rollouts.rollout import Rollout
from optimizer.rollouts.tasks import side_by_side
from optimizer.search import beliefs
from optimizer.search.goals import Goal, work
from optimizer.search.state import MAX_SEARCHES, Search, Standing
from optimizer.search.trials import Trials
from optimizer.surface.edits import Candidate
from optimizer.trace import Trace

MUCH_DEARER = 1.4  # One more turn on a task of two, or a result that is half the task's tokens.
STRIPPING_HURTS = 0.25  # The share of cases that we expect to regress, before any trial.
LATER_EDITS_HURT = 0.08
LUCKY_SHARE = 0.17  # A case that passes no more than one trial in six is unsolved.


@dataclass(frozen=True)
class Regression:
    standing: Standing
    goal: Goal
    kind: Literal["failed", "dearer", "unsolved"]
    """An unsolved case fails under the original too, so only an idea can mend it."""
    chance: float = 1.0

    @property
    def searchable(self) -> bool:
        hopeless = self.kind == "unsolved" and self.standing.no_idea_helps
        return self.standing.searches < MAX_SEARCHES and not hopeless

    @property
    def failing(self) -> Trace:
        return next(r.trace for r in reversed(self.standing.current) if not self.goal.met(r))

    @property
    def example(self) -> tuple[Case, Rollout, Rollout | None]:
        """The case, a trial that misses the goal, and one of the original that meets it."""
        missed = next(r for r in self.standing.current if not self.goal.met(r))
        return self.goal.case, missed, next(filter(self.goal.met, self.standing.original), None)

    @property
    def passing(self) -> Trace | None:
        return next((r.trace for r in self.standing.original if self.goal.met(r)), None)


async def find_regressions(search: Search, prior: float) -> list[Regression]:
    """The clearest first."""
    incumbent, standings = search.incumbent, list(search.standings.values())
    if search.trials.deterministic:
        now = await search.trials.by_case(incumbent, [s.case for s in standings], "triage")
        for standing in standings:
            standing.current = now[standing.case.id]
    found = await side_by_side(
        _examine(search, incumbent, standing, prior) for standing in standings
    )
    return sorted(filter(None, found), key=lambda regression: -regression.chance)


async def chance_worse(
    trials: Trials,
    goal: Goal,
    before: tuple[Candidate, list[Rollout]],
    after: tuple[Candidate, list[Rollout]],
    prior: float,
) -> float:
    """Adds trials to the two lists until it is clear whether the case got worse."""
    for _ in range(0 if trials.deterministic else beliefs.MAX_TRIALS):
        counts = beliefs.more_trials(goal.tally(before[1]), goal.tally(after[1]), prior)
        sides = [side for side, count in zip((before, after), counts, strict=True) if count]
        if not sides:
            break
        fresh = await side_by_side(trials.run(side[0], [goal.case], "triage") for side in sides)
        for (_, rollouts), [rollout] in zip(sides, fresh, strict=True):
            rollouts += [] if rollout.error else [rollout]
    (was_met, _), (_, now_missed) = tallies = goal.tally(before[1]), goal.tally(after[1])
    if not (was_met and now_missed):
        return 0.0
    return 1.0 if trials.deterministic else beliefs.chance_worse(*tallies, prior)


async def _examine(
    search: Search, incumbent: Candidate, standing: Standing, prior: float
) -> Regression | None:
    if not standing.original:  # A run that follows another asks the original only when in doubt.
        if standing.current and all(rollout.passed for rollout in standing.current):
            return None
        found = await search.trials.by_case(search.original, [standing.case], "triage")
        standing.original = found[standing.case.id]
    sides = (search.original, standing.original), (incumbent, standing.current)
    goal = Goal(standing.case)
    chance = await chance_worse(search.trials, goal, *sides, prior)
    if chance >= beliefs.SURE:
        return Regression(standing, goal, "failed", chance)
    met, missed = goal.tally(standing.original + standing.current)
    if goal.tally(standing.current)[1] and met <= LUCKY_SHARE * (met + missed):
        return Regression(standing, goal, "unsolved", 0.0)
    if saving := _saving(standing):
        chance = await chance_worse(search.trials, saving, *sides, prior)
        if chance >= beliefs.SURE and _saving(standing):
            return Regression(standing, saving, "dearer", chance)
    return None


def _saving(standing: Standing) -> Goal | None:
    """For a case that still passes at a much higher cost: to get halfway back, or further."""
    before = [rollout.trace for rollout in standing.original if rollout.passed]
    now = [rollout.trace for rollout in standing.current if rollout.passed]
    if not (before and now):
        return None
    prompt = now[-1].prompt_tokens
    was, has_become = (median(work(trace, prompt) for trace in side) for side in (before, now))
    if has_become < MUCH_DEARER * was:
        return None
    return Goal(standing.case, math.sqrt(was * has_become), prompt)
