"""The gate's sequential tests: the screen, the confirmation, and the test of a stand-in."""

import math
from collections.abc import Sequence
from itertools import cycle, islice

from optimizer.rollouts.tasks import side_by_side
from optimizer.search import gate
from optimizer.search.gate import Evidence, Pair
from optimizer.search.goals import Goal
from optimizer.search.trials import Trials
from optimizer.surface.edits import Candidate

_MAX_SCREEN_ROUNDS = 6


async def screen(
    trials: Trials, candidate: Candidate, goal: Goal, test: str, passed: int = 0, failed: int = 0
) -> bool:
    """Whether the goal seems met. The test starts as if so many trials had passed and failed."""
    total = 0.0 if trials.deterministic else passed * gate.SCREEN_PASS + failed * gate.SCREEN_FAIL
    for _ in range(1 if trials.deterministic else _MAX_SCREEN_ROUNDS):
        # As many trials as it takes to end the test either way run together.
        to_accept = (gate.SCREEN_ACCEPT - total) / gate.SCREEN_PASS
        to_reject = (gate.SCREEN_REJECT - total) / gate.SCREEN_FAIL
        cases = [goal.case] * math.ceil(min(to_accept, to_reject) - 1e-9)
        for rollout in await trials.run(candidate, cases, "screen", test):
            if not rollout.error:
                total += gate.SCREEN_PASS if goal.met(rollout) else gate.SCREEN_FAIL
        if not gate.SCREEN_REJECT + 1e-9 < total < gate.SCREEN_ACCEPT:
            break
    return total > 0


async def met_once(
    trials: Trials, candidate: Candidate, goals: Sequence[Goal], test: str
) -> list[Goal]:
    """The goals that one trial meets: the cheapest way to see how far an edit reaches."""
    rollouts = await trials.run(candidate, [goal.case for goal in goals], "reach", test)
    return [goal for goal, rollout in zip(goals, rollouts, strict=True) if goal.met(rollout)]


async def confirm(
    trials: Trials,
    treated: Candidate,
    control: Candidate,
    goals: Sequence[Goal],
    test: str,
    stake: float,
    net_cases: int = gate.NET_CASES,
) -> Evidence:
    """Whether `treated` does better than `control` on these goals, on fresh pairs of trials."""

    async def run_pairs(batch: Sequence[Goal]) -> tuple[Pair, ...]:
        cases = [goal.case for goal in batch]
        arms = await side_by_side(trials.run(c, cases, "confirm", test) for c in (treated, control))
        pairs = map(Pair, batch, *arms)
        return tuple(pair for pair in pairs if not (pair.treated.error or pair.control.error))

    if trials.deterministic:
        evidence = Evidence(await run_pairs(goals))
        confirmed = evidence.wins - evidence.losses >= net_cases
        return Evidence(evidence.pairs, confirmed, len(goals) - len(evidence.pairs))
    evidence, drawn = Evidence(), 0
    while count := gate.pairs_to_run(
        evidence, best := gate.promising(goals, evidence), drawn, stake
    ):
        in_turn = cycle(best)
        evidence = Evidence(evidence.pairs + await run_pairs(list(islice(in_turn, count))))
        drawn += count
    return Evidence(evidence.pairs, evidence.stake >= stake, drawn - len(evidence.pairs))


async def holds_up(
    trials: Trials, candidate: Candidate, goals: Sequence[Goal], rate: float, met: list[bool]
) -> bool:
    """Whether the goals are met about as often as `rate`. `met` holds the fresh trials so far."""
    drawn, in_turn = len(met), cycle(goals)
    while count := gate.trials_to_hold(met, drawn, rate):
        batch = list(islice(in_turn, count))
        rollouts = await trials.run(candidate, [goal.case for goal in batch], "hold")
        met = met + [g.met(r) for g, r in zip(batch, rollouts, strict=True) if not r.error]
        drawn += count
    return gate.odds_of_holding(met, rate) >= gate.HOLD_ODDS
