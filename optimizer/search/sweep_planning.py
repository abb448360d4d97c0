"""Step 5: plans which subset of edits to run next, and on which cases."""

from collections.abc import Callable, Collection

import numpy as np

from optimizer.search.effects.prediction import SURE, Prediction
from optimizer.search.keep_rule import Choice
from optimizer.stats.likelihoods import Array

_DRAWS, _CLIMB_STEPS = 32, 3
_DENSITIES = (0.0, 0.15, 0.3, 0.5, 0.5, 0.7, 0.85)
_REPEATS = 0.7  # Each further case of a group tells this share of what the one before does.


def plan(
    prediction: Prediction,
    choice: Choice,
    size: int,
    count: int,
    rng: np.random.Generator,
    already_run: Callable[[Array], Collection[str]],
    costs: Array,
    only: Array | None = None,
) -> list[tuple[Array, list[str], float]]:
    """Returns the most informative sweeps: each a subset, its cases and its expected nats.

    `already_run` gives the cases on which a subset would say nothing new, and `costs` is by case.
    With `only`, the subset is given, and just its cases are chosen.
    """
    pool, sweeps = prediction.pool, []
    # An edit that surely pays is mostly included, or its absence would hide all other effects.
    is_settled = pool.with_context(choice.subset & (prediction.helps >= SURE) & ~choice.undecided)
    is_unwanted = ~choice.subset & (prediction.harms >= SURE) & ~choice.undecided
    discount = costs.min() / costs

    def draw() -> Array:
        density = np.where(pool.is_original, *rng.choice(_DENSITIES, (2, _DRAWS, 1)))
        noise = rng.random((_DRAWS, len(pool.edits)))
        noise[::2] = noise[::2, pool.families]  # Near-copies are tested as one, and apart.
        found: Array = noise < np.where(is_settled, 0.97, np.where(is_unwanted, 0.03, density))
        # If context always came along, text that much else refers to would never be missed.
        found[: _DRAWS // 2] = pool.self_contained(found[: _DRAWS // 2])
        return found

    for _ in range(count):
        subsets = np.vstack([choice.subset, draw()] if only is None else [only])
        for _ in range(_CLIMB_STEPS if only is None else 1):
            for exclusive in pool.exclusive:
                noise = subsets[:, exclusive] * rng.random((len(subsets), len(exclusive)))
                subsets[:, exclusive] &= noise == noise.max(1, keepdims=True)
            nats = _information(prediction, subsets) * discount
            best = np.sort(nats, 1)[:, -size:].sum(1).argmax()
            subset, own = subsets[best], nats[best]
            changed = rng.random((_DRAWS, len(subset))) < 0.25
            subsets = np.vstack([subset, np.where(changed, draw(), subset)])
        spent = already_run(subset)
        order = np.argsort(-own, kind="stable")
        picks = [n for n in order if prediction.cases[n] not in spent][:size]
        discount[picks] *= _REPEATS
        sweeps.append((subset, [prediction.cases[n] for n in picks], float(own[picks].sum())))
    return sweeps


def _information(prediction: Prediction, subsets: Array) -> Array:
    """Returns the expected information in nats, by subset and case."""
    hits = prediction.pool.hits(subsets, prediction.columns)
    total = np.zeros((len(prediction.cases), len(subsets)))
    for name, posterior in prediction.posteriors.items():
        nats, groups = posterior.information(hits, prediction.of_interest), prediction.groups[name]
        order = np.argsort(groups - nats / (1 + 2 * nats.max()), axis=1, kind="stable")
        rank = np.arange(len(groups)) - np.searchsorted(groups, groups)
        factors = np.empty_like(nats)
        np.put_along_axis(factors, order, np.broadcast_to(_REPEATS**rank, nats.shape), 1)
        np.add.at(total, prediction.positions[name], (nats * factors).T)
    return total.T
