"""The frontier of score against cost, and moving the search to one of its points."""

from collections.abc import Sequence
from dataclasses import dataclass

import optuna

from optimizer.errors import InputError
from optimizer.search.choices import Choice, Point, list_choices
from optimizer.search.findings import confirm_edits, why_unconfirmed
from optimizer.search.ranking import Ranking
from optimizer.search.rivals import Rival, challenge
from optimizer.search.state import Ground, Search
from optimizer.search.study import Study, within

_NO_DIFFERENCE = 1e-9


@dataclass(frozen=True)
class Frontier:
    points: Sequence[Point]
    """The cheapest first. They are numbered from 1."""
    recommended: int
    chosen: int
    study: optuna.Study


async def choose_point(
    search: Search, ranking: Ranking, rollouts: int, number: int | None
) -> Frontier | None:
    """Moves to the recommended point, and from there to point `number` if there is one.

    So the points and their numbers are the same whichever the user chooses.
    """
    if not (choices := list_choices(search, ranking)):
        check_number(number, 0)
        return None
    study = Study(search, ranking, choices, rollouts)
    tried = await study.run()
    await _move_to_best(search, study, choices, tried)
    here = study.predictor.point([choice.kept(search) for choice in choices])
    allowed = [p for p in tried if not _limits_passed(study, p) and p.edits != here.edits]
    points = sorted([here, *_undominated(allowed, here)], key=lambda p: (p.cost, p.score))
    recommended = next(n for n, point in enumerate(points, 1) if point is here)
    check_number(number, len(points))
    if number is not None and number != recommended:
        await _move_as_told(search, choices, points[number - 1], number)
    return Frontier(points, recommended, number or recommended, study.optuna)


def apply_limits(search: Search) -> None:
    """After a repair, which may have added what a point left out or what does not fit."""
    for finding in list(search.kept):
        if declined := [search.declined[e] for e in finding.edits if e in search.declined]:
            search.drop(finding, *declined[0])
    if (room := search.config.max_tokens) is not None:
        fitting = within(room, search.kept, search)
        for finding in [finding for finding in search.kept if finding not in fitting]:
            reason = f"its {finding.tokens} tokens do not fit into search.max_tokens"
            search.drop(finding, "max_tokens", reason)


async def _move_to_best(
    search: Search, study: Study, choices: Sequence[Choice], tried: Sequence[Point]
) -> None:
    """The best by the gate's rule. What the gate has not seen of it faces the gate now."""
    here, worth = tried[0], study.predictor.worth
    refused = {e for r in search.refusals if r.ground == "unconfirmed" for e in r.edits}
    sound = [point for point in tried if (point.edits - here.edits).isdisjoint(refused)]
    allowed = [point for point in sound if not _limits_passed(study, point)]
    if not allowed:  # The empty set always fits max_tokens, so it is the latency.
        fastest = min(point.seconds for point in sound)
        search.observer.warn(
            f"No set of edits meets search.max_seconds: the fastest takes {fastest:.1f} s a task."
        )
        allowed = [point for point in sound if "max_tokens" not in _limits_passed(study, point)]
    best = max(allowed, key=lambda point: (round(worth(point.options), 9), -point.tokens))
    if here in allowed and worth(best.options) <= worth(here.options) + _NO_DIFFERENCE:
        return
    ground: Ground = "redundant" if here in allowed else _limits_passed(study, here)[0]
    reason = "others mend its cases" if here in allowed else f"it does not fit into search.{ground}"
    rivals = []
    for old, new in zip(here.options, best.options, strict=True):
        if old and not new:
            search.drop(old, ground, reason)
            if ground == "max_seconds":
                search.declined |= dict.fromkeys(old.edits, (ground, reason))
        elif new and not (old and old.edits == new.edits):
            rivals.append(Rival(new.edits, new.mended, (old,) if old else ()))
    await challenge(search, rivals)
    apply_limits(search)


async def _move_as_told(
    search: Search, choices: Sequence[Choice], point: Point, number: int
) -> None:
    """The user's choice settles what pays, but not what is real: that takes fresh trials."""
    refusal: tuple[Ground, str] = "not_chosen", f"point {number} leaves it out"
    for choice, new in zip(choices, point.options, strict=True):
        old = choice.kept(search)
        if old and new and old.edits == new.edits:
            continue
        if new and not new.confirmed:
            base = search.incumbent.minus(old.edits if old else ())
            new = await confirm_edits(search, base, new.edits, new.mended)
            if not new.confirmed:
                reason = why_unconfirmed(new, search.trials.deterministic)
                search.refuse(new.edits, "unconfirmed", reason, new.mended)
                continue
        if old:
            search.drop(old, *refusal)
            search.declined |= dict.fromkeys(old.edits, refusal)
        if new:
            search.keep(new)
            for name in new.changes:
                search.standings[name].current = []


def _limits_passed(study: Study, point: Point) -> list[Ground]:
    return [name for name, excess in study.excess(point).items() if excess > 0]


def _undominated(points: Sequence[Point], here: Point) -> list[Point]:
    found, best = [], -1.0
    for point in sorted([here, *points], key=lambda p: (p.cost, -p.score)):
        if point.score > best + _NO_DIFFERENCE:
            best = point.score
            found += [] if point is here else [point]
    return found


def check_number(number: int | None, points: int) -> None:
    if number is not None and not 1 <= number <= points:
        have = (
            f"has points 1 to {points}. Choose one of them" if points else "is empty. Drop --point"
        )
        raise InputError(f"--point {number}: this run's frontier {have}.")
