"""Step 6: the subset that is expected to pay best."""

from dataclasses import dataclass

import numpy as np

from optimizer.config import SearchConfig
from optimizer.search.effects.prediction import LIKELY, SURE, Prediction
from optimizer.stats.likelihoods import Array
from optimizer.surface.edits import CHANNELS

RISK = 0.2  # The share of the margin that may be expected to go with text that was not cleared.
_SUSPECT = 0.4  # The chance of harm from which a kept edit is looked into.
_UNEXPLAINED = 1.12  # Times the cost of a case.
_MISPLACED = 0.1  # Of a gain: what it is worth to know which edit brings it.
_PREFERENCE = 2e-5  # Of score, for each channel. It only decides between equals.


@dataclass(frozen=True)
class Choice:
    subset: Array
    doubt: float
    """In score: what more rollouts could still gain."""
    is_undecided: bool
    """An edit has too little evidence to ship or to go, or an effect lacks its edit."""
    undecided: Array
    """By edit, the former."""


def choose(prediction: Prediction, config: SearchConfig, risk: float = RISK) -> Choice:
    """First what the likely effects call for, and then the text that is not safe to drop."""
    pool, rate = prediction.pool, config.rate
    subset = _by_likely_effects(prediction, config)
    gains = marginal_worth(prediction, subset, rate)
    prices = rate * prediction.token_cost * pool.tokens / prediction.original_cost
    if not pool.is_original.all():  # An addition is only tried. It is paid for if it helps.
        is_help = np.array([not column.is_harm for column in prediction.columns])
        counted = np.flatnonzero(is_help | (prediction.chances >= SURE))
        hopes = marginal_worth(prediction, subset, rate, counted)
        gains = np.where(pool.is_original, gains, hopes + prices * (1 - prediction.helps))
    is_open = ~subset & (prediction.helps < SURE) & (gains > -prices)
    losses = np.where(is_open & pool.is_original, gains + prices, 0)
    order = np.argsort(losses / np.maximum(pool.tokens, 1), kind="stable")
    is_risky = np.zeros_like(subset)
    is_risky[order] = np.cumsum(losses[order]) > risk * config.margin
    unproven = is_risky & (losses > 0) & (gains > 0)
    if config.max_tokens is not None:
        room = config.max_tokens - subset @ pool.tokens
        unproven[order[::-1]] &= np.cumsum((unproven * pool.tokens)[order[::-1]]) <= room
    untried = is_open & ~pool.is_original & (gains > 0)
    # However little the text costs, all of it is worth as much search as a loss of the margin.
    stakes = np.maximum(prices, config.margin * pool.shares) + _MISPLACED * gains.clip(0)
    in_vain = stakes @ ((subset | unproven) * (1 - prediction.helps))
    doubt = losses[~unproven].sum() + in_vain + gains[untried].sum()
    may_harm = subset & (prediction.harms > _SUSPECT) & (prediction.harms < SURE)
    undecided = (untried & (prediction.helps > LIKELY)) | may_harm
    is_undecided = undecided.any() or _is_dearer_for_no_known_cause(prediction, subset)
    return Choice(subset | unproven, float(doubt), bool(is_undecided), undecided)


def _is_dearer_for_no_known_cause(prediction: Prediction, subset: Array) -> bool:
    """A few cases that take far more turns hardly move the mean, and no check would show them."""
    sides = np.array([prediction.pool.is_original, subset])
    costs = (prediction.by_case("cost", sides, some) for some in (None, prediction.likely))
    whole, known = (own / original for original, own in costs)
    return bool((whole / known).max() > _UNEXPLAINED)


def marginal_worth(
    prediction: Prediction, subset: Array, rate: float, columns: Array | None = None
) -> Array:
    """By edit: with it, less without it."""
    flips = np.vstack([subset, subset ^ np.eye(len(subset), dtype=bool)])
    worth = prediction.worth(flips, rate, columns)
    return np.asarray(np.where(subset, -1, 1) * (worth[1:] - worth[0]))


def may_ship(prediction: Prediction) -> Array:
    """By edit. An addition needs evidence, and must leave no agent worse off."""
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
    """From all that helps, leave out or take back one edit at a time while that pays."""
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
        for rivals in pool.exclusive:
            worth -= np.maximum(flips[:, rivals].sum(1) - 1, 0)
        if (best := int(worth.argmax())) == 0:
            break
        subset = flips[best]
    return subset
