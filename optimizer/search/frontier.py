"""The frontier of score against cost, searched by Optuna over the model. It costs no rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import optuna

from optimizer.config import SearchConfig
from optimizer.errors import InputError, one_line
from optimizer.search.effects.prediction import LIKELY, SURE, Prediction
from optimizer.search.keep_rule import marginal_worth, may_ship
from optimizer.stats.likelihoods import Array
from optimizer.surface.edits import Edit

OUT = "out"
_TRY_ALL_UP_TO, _POPULATION, _GENERATIONS = 32, 8, 3
_WORTH_A_CHANGE = 0.001  # Of score. A smaller gain is the sampler's noise.
optuna.logging.set_verbosity(optuna.logging.WARNING)

Choices = dict[str, dict[str, list[int]]]
"""By name, each form that it may take, with its edits."""


@dataclass(frozen=True)
class Point:
    """Predicted per search case."""

    subset: Array
    edits: Sequence[Edit]
    score: float
    cost: float
    seconds: float

    @property
    def tokens(self) -> int:
        return sum(edit.tokens for edit in self.edits)


@dataclass(frozen=True)
class Frontier:
    points: Sequence[Point]
    """The cheapest first. They are numbered from 1."""
    recommended: int
    sure: frozenset[Edit]
    study: optuna.Study

    def point(self, number: int | None) -> Point:
        check_number(number, len(self.points))
        return self.points[(number or self.recommended) - 1]


def find_frontier(prediction: Prediction, subset: Array, config: SearchConfig) -> Frontier:
    """`subset` is the keep rule's choice. A point that is worth more, or fits, takes its place."""
    pool, choices = prediction.pool, _choices(prediction, subset, config.rate)
    sampler = optuna.samplers.NSGAIISampler(population_size=_POPULATION, seed=config.seed % 2**32)
    study = optuna.create_study(
        study_name="frontier", directions=["maximize", "minimize"], sampler=sampler
    )
    chosen = {
        name: next((form for form, own in forms.items() if own and subset[own].all()), OUT)
        for name, forms in choices.items()
    }
    starts = _starting_points(choices, chosen)
    for parameters in starts:
        study.enqueue_trial(parameters)
    points = []
    for _ in range(len(starts) + (_size(choices) > _TRY_ALL_UP_TO) * _POPULATION * _GENERATIONS):
        trial, one = study.ask(), np.zeros((1, len(subset)), bool)
        for name, forms in choices.items():
            one[0, forms[str(trial.suggest_categorical(name, [*forms]))]] = True
        figures = (prediction.score(one), prediction.cost(one), prediction.seconds(one))
        points.append(point := Point(one[0], pool.shipped(one[0]), *(float(x[0]) for x in figures)))
        trial.set_user_attr("edits", [edit.text for edit in point.edits])
        for name, excess in _excess(point, config).items():
            trial.set_constraint(name, excess)
        study.tell(trial, [point.score, point.cost])

    allowed = may_ship(prediction)
    shippable = [point for point in points if allowed[point.subset].all()]
    for limit in ("max_tokens", "max_seconds"):  # One that nothing meets is ignored.
        shippable = [p for p in shippable if _excess(p, config).get(limit, 0) <= 0] or shippable
    worths = prediction.worth(np.array([point.subset for point in shippable]), config.rate)
    best = shippable[(worths + [_WORTH_A_CHANGE * (p is points[0]) for p in shippable]).argmax()]
    offered = {tuple(p.subset): p for p in [*(points[t.number] for t in study.best_trials), best]}
    ordered = sorted(offered.values(), key=lambda point: (point.cost, point.score))
    edits = {edit for point in ordered for edit in point.edits}
    sure = frozenset(e for e in edits if prediction.helps[pool.numbers([e])].max() >= SURE)
    return Frontier(ordered, [point is best for point in ordered].index(True) + 1, sure, study)


def check_number(number: int | None, points: int) -> None:
    if number is not None and not 1 <= number <= points:
        fix = f"Choose from 1 to {points}." if points else "Leave out --point."
        raise InputError(f"--point {number}: the frontier has no such point. {fix}")


def _excess(point: Point, config: SearchConfig) -> dict[str, float]:
    values = {"max_tokens": point.tokens, "max_seconds": point.seconds}
    limits = {name: limit for name in values if (limit := getattr(config, name)) is not None}
    return {name: values[name] - limit for name, limit in limits.items()}


def _choices(prediction: Prediction, subset: Array, rate: float) -> Choices:
    """The best bargains first. Wordings and settings of one idea are forms of one choice."""
    pool, gains = prediction.pool, marginal_worth(prediction, subset, rate)
    is_likely, choices = prediction.helps >= LIKELY, Choices()
    likely = np.flatnonzero(is_likely).tolist()
    first = {number: rivals[0] for rivals in pool.exclusive for number in rivals}
    for number in sorted(likely, key=lambda n: -gains[n] / (1 + pool.tokens[n])):
        lead = first.get(number, number)
        name = f"{lead + 1}. {one_line(pool.edits[lead].text, 40)}"
        choices.setdefault(name, {OUT: []})[pool.edits[number].text] = [number]
    if unproven := np.flatnonzero(subset & ~is_likely).tolist():
        choices["unproven text"] = {OUT: [], "in": unproven}
    return choices


def _starting_points(choices: Choices, chosen: dict[str, str]) -> list[dict[str, str]]:
    """The chosen first. Then all if they are few, or else the chosen's best bargains."""
    if _size(choices) <= _TRY_ALL_UP_TO:
        every = (dict(zip(choices, forms, strict=True)) for forms in product(*choices.values()))
        return [chosen, *(one for one in every if one != chosen)]
    taken = [name for name, form in chosen.items() if form != OUT]
    sizes = range(0, len(taken), 1 + len(taken) // (2 * _POPULATION))
    fewer = [chosen | dict.fromkeys(taken[size:], OUT) for size in sizes]
    more = [chosen | {name: [*choices[name]][1]} for name in choices if chosen[name] == OUT]
    return [chosen, *fewer, *more[:_POPULATION]]


def _size(choices: Choices) -> float:
    return float(np.prod([float(len(forms)) for forms in choices.values()][:64]))
