"""Step 6, the keep rule: chooses the edits whose gain in score is worth their cost."""

from dataclasses import dataclass

import numpy as np

from optimizer.config import SearchConfig
from optimizer.search.effects.prediction import LIKELY, SURE, Prediction
from optimizer.stats.likelihoods import Array
from optimizer.surface.edits import CHANNELS

RISK = 0.2  # The expected loss from dropping unproven text, as a share of the margin.
MAX_RISK = 0.6  # Beyond it, text stays whatever it costs. The check would fail without it.
_SUSPECT = 0.4  # The chance of harm from which a kept edit is looked into.
_UNEXPLAINED_COST = 1.12  # A case's cost ratio from which the cause is looked for.
_MISPLACED = 0.1  # The value of knowing which edit brings a gain, as a share of that gain.
_PREFERENCE = 2e-5  # A tiny penalty in score for each later channel, to break ties.


@dataclass(frozen=True)
class Choice:
    subset: Array
    expected_gain: float
    """The score that more rollouts could still gain."""
    is_undecided: bool
    """Whether some edit needs more evidence, or some effect is still unexplained."""
    undecided: Array
    """By edit, whether it needs more evidence."""


def choose(prediction: Prediction, config: SearchConfig, risk: float = RISK) -> Choice:
    """Keeps the edits that likely help, and then the text that is too risky to drop."""
    pool, rate = prediction.pool, config.rate
    subset = _by_likely_effects(prediction, config)
    gains = marginal_worth(prediction, subset, rate)
    prices = rate * prediction.text_costs / prediction.original_cost
    if not pool.is_original.all():  # An addition is only tried. It is paid for if it helps.
        is_help = np.array([not column.is_harm for column in prediction.columns])
        counted = np.flatnonzero(is_help | (prediction.chances >= SURE))
        optimistic = marginal_worth(prediction, subset, rate, counted)
        gains = np.where(pool.is_original, gains, optimistic + prices * (1 - prediction.helps))
    is_uncertain = ~subset & (prediction.helps < SURE) & (gains > -prices)
    losses = np.where(is_uncertain & pool.is_original, gains + prices, 0)
    order = np.argsort(losses / np.maximum(pool.tokens, 1), kind="stable")
    total = np.zeros_like(losses)
    total[order] = np.cumsum(losses[order])
    unproven = (losses > 0) & (total > np.where(gains > 0, risk, MAX_RISK) * config.margin)
    if config.max_tokens is not None:
        room = config.max_tokens - pool.size(subset)
        unproven[order[::-1]] &= np.cumsum((unproven * pool.tokens)[order[::-1]]) <= room
        for number in order[unproven[order]]:  # Their context needs room too.
            if pool.size(subset | unproven) <= config.max_tokens:
                break
            unproven[number] = False
    untried = is_uncertain & ~pool.is_original & (gains > 0) & (prediction.helps > 0)
    # However little the text costs, all of it is worth as much search as a loss of the margin.
    values = np.maximum(prices, config.margin * pool.shares) + _MISPLACED * gains.clip(0)
    wasted = values @ (pool.with_context(subset | unproven) * (1 - prediction.helps))
    expected_gain = losses[~unproven].sum() + wasted + gains[untried].sum()
    may_harm = subset & (prediction.harms > _SUSPECT) & (prediction.harms < SURE)
    undecided = (untried & (prediction.helps > LIKELY)) | may_harm
    is_undecided = undecided.any() or _has_unexplained_cost(prediction, subset)
    return Choice(subset | unproven, float(expected_gain), bool(is_undecided), undecided)


def _has_unexplained_cost(prediction: Prediction, subset: Array) -> bool:
    """A few cases that take far more turns hardly move the mean, and no check would show them."""
    sides = np.array([prediction.pool.is_original, subset])
    costs = (prediction.by_case("cost", sides, some) for some in (None, prediction.likely))
    whole, known = (own / original for original, own in costs)
    return bool((whole / known).max() > _UNEXPLAINED_COST)


def marginal_worth(
    prediction: Prediction, subset: Array, rate: float, columns: Array | None = None
) -> Array:
    """Returns, by edit, the worth of `subset` with it less its worth without it.

    The context that an edit would bring along is on both sides, as that has a worth of its own.
    """
    pool, each = prediction.pool, np.eye(len(subset), dtype=bool)
    worth = prediction.worth(np.vstack([subset, subset ^ each]), rate, columns)
    before = np.full(len(subset), worth[0])
    if len(needy := np.flatnonzero(pool.needs_context & ~subset)):
        context = pool.with_context(subset | each[needy]) & ~each[needy]
        before[needy] = prediction.worth(context, rate, columns)
    return np.asarray(np.where(subset, -1, 1) * (worth[1:] - before))


def may_ship(prediction: Prediction) -> Array:
    """Returns a mask by edit. An addition needs evidence, and must harm no agent."""
    pool = prediction.pool
    allowed = pool.is_original | (prediction.helps >= SURE)
    for number in np.flatnonzero(allowed & ~pool.is_original & (prediction.harms >= LIKELY)):
        allowed[number] = not harmed_agents(prediction, int(number))
    for old, new in pool.reworded.items():
        allowed[old] &= not allowed[new]
    return np.asarray(allowed)


def harmed_agents(prediction: Prediction, edit: int) -> list[str]:
    subsets = np.array([prediction.pool.is_original] * 2)
    subsets[1, edit] = True
    before, after = prediction.by_case("score", subsets, prediction.likely)
    agents = [str(agent) for agent in np.unique(prediction.agents) if agent]
    return [agent for agent in agents if (after - before)[prediction.agents == agent].sum() < -0.5]


def _by_likely_effects(prediction: Prediction, config: SearchConfig) -> Array:
    """Starts from all edits that help, and flips one at a time while that raises the worth."""
    pool, columns = prediction.pool, prediction.likely
    subset = np.zeros(len(pool.edits), bool)
    helpful = (prediction.columns[number] for number in columns)
    subset[[n for column in helpful if not column.is_harm for n in column.edits]] = True
    subset &= may_ship(prediction)
    movable = np.eye(len(subset), dtype=bool)[subset]
    ranks = _PREFERENCE * np.array([1 + CHANNELS.index(edit.channel) for edit in pool.edits])
    for _ in range(3 * len(movable)):
        flips = np.vstack([subset, subset ^ movable])
        worth = prediction.worth(flips, config.rate, columns) - flips @ ranks
        for exclusive in pool.exclusive:
            worth -= np.maximum(flips[:, exclusive].sum(1) - 1, 0)
        if (best := int(worth.argmax())) == 0:
            break
        subset = flips[best]
    return subset
