"""The gate's rules, as pure functions: what counts as evidence, and what pays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from optimizer.rollouts.rollout import Rollout
from optimizer.search.goals import Goal

# The screen is a cheap sequential test of "mostly passes" against "mostly fails". It only picks
# what to confirm, and is never evidence.
SCREEN_PASS, SCREEN_FAIL = 1.5, -0.8
SCREEN_ACCEPT, SCREEN_REJECT = 2.9, -2.4

# Confirmation bets on pairs of fresh trials. If the edit does nothing, a win and a loss are as
# likely and the stake is a fair game, so by Ville's inequality it reaches S with a chance of at
# most 1/S, whenever the test stops. That holds for any bet which is placed before its pair is run.
# A needed edit hardly ever loses a pair, so the bet on a case is bold until it does.
BOLD_BET, WARY_BET = 0.93, 0.7
CONFIRM_STAKE = 50.0
CONFIRM_STAKE_CASES = 55  # A larger eval makes more tests, so the stake grows in proportion.
HARM_STAKE = 8.0  # Lower, as the harmed cases were checked before, and harm is the worse mistake.
MAX_PAIRS, MAX_SAVING_PAIRS = 25, 40
FIRST_PAIRS = 6  # The fewest that can confirm.
MIN_GROWTH = 0.15  # Log stake per pair. An edit that lifts 0.05 to 0.5 grows by 0.23.

# A shorter text that works two times in three beats no text, and is still a bad trade. So it also
# has to tell "as often as the longer one" from "this share of that", by Wald's ratio.
WEAKER, HOLD_ODDS, GIVE_UP_ODDS, MAX_HOLD_TRIALS = 0.7, 20.0, 0.2, 30

NET_CASES = 2  # What a deterministic agent must show, since any edit may flip one case by chance.


@dataclass(frozen=True)
class Pair:
    goal: Goal
    treated: Rollout
    control: Rollout

    @property
    def outcome(self) -> int:
        return self.goal.compare(self.treated, self.control)


@dataclass(frozen=True)
class Evidence:
    pairs: tuple[Pair, ...] = ()
    confirmed: bool = False
    errors: int = 0
    """Pairs that are left out, as one of their trials was an error."""

    @property
    def wins(self) -> int:
        return sum(pair.outcome > 0 for pair in self.pairs)

    @property
    def losses(self) -> int:
        return sum(pair.outcome < 0 for pair in self.pairs)

    @property
    def stake(self) -> float:
        stake, lost = 1.0, set()
        for pair in self.pairs:
            # A true saving still loses the pairs in which the agent happens to wander.
            wary = pair.goal.case.id in lost or pair.goal.is_thrift
            stake *= 1 + pair.outcome * (WARY_BET if wary else BOLD_BET)
            lost |= {pair.goal.case.id} if pair.outcome < 0 else set()
        return stake

    def __str__(self) -> str:
        return f"better in {self.wins} of {len(self.pairs)} pairs of trials, worse in {self.losses}"


def confirm_stake(cases: int) -> float:
    return CONFIRM_STAKE * max(1.0, cases / CONFIRM_STAKE_CASES)


def pairs_to_run(evidence: Evidence, goals: Sequence[Goal], drawn: int, stake: float) -> int:
    """How many more pairs of these goals the test needs at the least. 0 when it has ended."""
    needed = max(0, math.ceil(math.log(stake / evidence.stake, 1 + BOLD_BET)))
    if drawn == 0:
        return min(FIRST_PAIRS, needed)
    names = {goal.case.id for goal in goals}
    own = Evidence(tuple(pair for pair in evidence.pairs if pair.goal.case.id in names))
    stalled = math.log(own.stake) < MIN_GROWTH * (len(own.pairs) - 2)
    most = MAX_SAVING_PAIRS if goals[0].is_thrift else MAX_PAIRS
    # One unlucky loss among wins is no reason to stop; a lack of wins is.
    if not own.wins or (stalled and own.wins <= len(own.pairs) / 2) or drawn + needed > most:
        return 0
    return min(needed, FIRST_PAIRS)


def odds_of_holding(met: Sequence[bool], rate: float) -> float:
    return WEAKER ** -sum(met) * ((1 - rate) / (1 - WEAKER * rate)) ** (len(met) - sum(met))


def trials_to_hold(met: Sequence[bool], drawn: int, rate: float) -> int:
    """How many more trials that test needs at the least. 0 when it has ended, either way."""
    needed = max(0, math.ceil(math.log(HOLD_ODDS / odds_of_holding(met, rate), 1 / WEAKER)))
    hopeless = odds_of_holding(met, rate) < GIVE_UP_ODDS or drawn + needed > MAX_HOLD_TRIALS
    return 0 if hopeless else needed


def promising(goals: Sequence[Goal], evidence: Evidence) -> list[Goal]:
    """Those for the next pairs. A case that joined by a lucky pass would only thin the evidence."""
    outcomes: dict[str, list[int]] = {goal.case.id: [] for goal in goals}
    for pair in evidence.pairs:
        outcomes[pair.goal.case.id].append(pair.outcome)
    # As if each case had won half a pair more.
    hope = {name: (sum(own) + 0.5) / (len(own) + 1) for name, own in outcomes.items()}
    best = max(hope.values())
    return sorted(
        (goal for goal in goals if hope[goal.case.id] >= min(best, best / 2)),
        key=lambda goal: len(outcomes[goal.case.id]),
    )


def pays(gain: float, cost_added: float, original_cost: float, rate: float) -> bool:
    """`gain` is score and the costs are per task, all over the search cases."""
    if cost_added < 0:
        return gain >= 0
    return gain > 0 and gain * original_cost >= rate * cost_added
