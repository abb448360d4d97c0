"""What the rollouts say of each edit of a proposal, and of those that it leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from optimizer.config import SearchConfig
from optimizer.rollouts.rollout import Rollout
from optimizer.search.effects.model import Effects
from optimizer.search.effects.prediction import PROBABLE, SURE, Prediction
from optimizer.search.keep_rule import harmed_agents, marginal_worth
from optimizer.search.refusal import Ground, Refusal
from optimizer.stats.likelihoods import Array
from optimizer.surface.edits import Edit


@dataclass(frozen=True)
class Evidence:
    edit: Edit
    chance: float
    """That it helps."""
    helped: Sequence[str]
    """The cases that it helps, or else those that it makes cheaper."""
    harmed: Sequence[str]
    is_saving: bool
    gain: float
    cost_share: float
    with_it: Sequence[Rollout]
    without: Sequence[Rollout]
    """On the cases that it helps."""

    @property
    def is_proven(self) -> bool:
        """An argument that comes right in cases which still fail is no evidence to show."""
        shows = any(rollout.score > 0 for rollout in self.with_it) or not self.with_it
        is_harmful = self.harmed and self.gain < 0
        return (self.chance >= PROBABLE and shows and not is_harmful) or not self.edit.is_original

    def __str__(self) -> str:
        sides = (f"{sum(r.passed for r in s)} of {len(s)}" for s in (self.with_it, self.without))
        chance = f"{min(self.chance, 0.99):.0%} likely to {'save' if self.is_saving else 'help'}"
        passes = "; its cases pass {} trials with it, and {} without".format(*sides)
        return chance + passes * bool(self.helped)

    @property
    def effect(self) -> str:
        does = "makes {} cheaper" if self.is_saving else "helps {}"
        cases = f"{len(self.helped)} case{'s' * (len(self.helped) != 1)}"
        broken = f" and breaks {len(self.harmed)}" if self.harmed else ""
        return (
            f"{does.format(cases)}{broken} ({100 * self.gain:+z.1f} points), "
            f"and changes a task's cost by {self.cost_share:+z.1%}"
        )


def evidence_for(edit: Edit, subset: Array, prediction: Prediction, effects: Effects) -> Evidence:
    pool, numbers = prediction.pool, prediction.pool.numbers([edit])
    sides = np.array([subset, subset])
    sides[0, numbers], sides[1, numbers] = False, True
    fixed, cheaper = (prediction.reached(numbers, False, name) for name in ("score", "cost"))
    helped = dict.fromkeys(fixed or cheaper)
    # A trial in which another edit did its work is not one without it.
    columns = (prediction.columns[number] for number in prediction.likely)
    alike = [n for c in columns if not (c.is_harm or c.edits.isdisjoint(numbers)) for n in c.edits]
    trials = [(pool.subset(c), r) for c, r in effects.seen if r.case_id in helped]
    return Evidence(
        edit,
        chance=float(prediction.helps[numbers].max()),
        helped=[*helped],
        harmed=prediction.reached(numbers, True),
        is_saving=bool(cheaper and not fixed),
        gain=float(np.diff(prediction.score(sides))[0]),
        cost_share=float(np.diff(prediction.cost(sides))[0]) / prediction.original_cost,
        with_it=[rollout for there, rollout in trials if there[numbers].all()],
        without=[rollout for there, rollout in trials if not there[alike or numbers].any()],
    )


def refusals(
    subset: Array, prediction: Prediction, effects: Effects, config: SearchConfig
) -> Iterator[Refusal]:
    """Of the edits that are left out, those that have an effect or were meant to replace one."""
    pool, worths = prediction.pool, marginal_worth(prediction, subset, config.rate)
    matters = np.maximum(prediction.helps, prediction.harms * ~pool.is_original) >= PROBABLE
    meant = [n for column in effects.expected for n in column.edits if not pool.is_original[n]]
    matters[meant] = True
    matters |= np.array([bool(e.sources) and not e.is_original for e in pool.edits], bool)
    for first, *others in pool.exclusive:  # One line for an idea, however many settings were tried.
        matters[others] &= not pool.edits[first].settings
    helpful = [c for c in (prediction.columns[n] for n in prediction.likely) if not c.is_harm]
    room = (config.max_tokens or np.inf) - subset @ pool.tokens
    for number in np.flatnonzero(matters & ~subset):
        found = evidence_for(pool.edits[number], subset, prediction, effects)
        ground: Ground = "not_chosen"
        reason = "it pays, and this point of the frontier leaves it out"
        if found.harmed:
            agents = " and ".join(harmed_agents(prediction, int(number)))
            ground, reason = "harm", f"it {found.effect}" + f"; it harms {agents}" * bool(agents)
        elif any(number in column.edits and subset[[*column.edits]].any() for column in helpful):
            ground, reason = "replaced", "another edit serves its cases for less"
        elif found.chance >= PROBABLE and (found.edit.tokens > room or config.max_tokens == 0):
            ground, reason = "max_tokens", "it does not fit into search.max_tokens"
        elif found.chance < SURE:
            ground, reason = "unconfirmed", f"it is only {found}"
        elif worths[number] <= 0:
            ground, reason = "cost", f"it {found.effect}"
        elif config.max_seconds is not None:
            ground, reason = "max_seconds", "it does not fit into search.max_seconds"
        yield Refusal((found.edit,), ground, reason, tuple(found.helped))
