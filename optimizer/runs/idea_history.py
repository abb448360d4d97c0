"""Each idea's record: what became of it in each run, and in each try."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from optimizer.errors import InputError
from optimizer.runs.folder import read_review
from optimizer.runs.result import Result
from optimizer.runs.review import Review

_PREFIX = "idea:"


@dataclass(frozen=True)
class Event:
    run: Path
    model: str
    outcome: Literal["tried", "kept", "refused", "rejected", "promising"]
    """`rejected` is by a reviewer, and `promising` by `stripback idea try`."""
    text: str
    why: str


def histories(folders: Iterable[Path]) -> dict[str, list[Event]]:
    """Returns the events by idea name. A run that cannot be read adds none."""
    found = defaultdict(list)
    for folder in folders:
        try:
            result, review = Result.read(folder), read_review(folder)
        except InputError:
            continue
        for origin, event in _events(folder, result, review):
            if origin.startswith(_PREFIX):
                found[origin.removeprefix(_PREFIX)].append(event)
    return found


def _events(run: Path, result: Result, review: Review) -> Iterator[tuple[str, Event]]:
    for one in reversed(review.tries):
        outcome: Literal["promising", "tried"] = "promising" if one.promising else "tried"
        yield one.origin, Event(run, one.model, outcome, one.text, one.why)
    for decision in review.decisions.values():
        if decision.action == "reject":
            event = Event(run, result.model, "rejected", decision.edit.text, "by a reviewer")
            yield decision.edit.origin, event
    for kept in result.kept:
        why = f"it {kept.effect}; {kept.evidence}"
        yield kept.origin, Event(run, result.model, "kept", kept.text, why)
    for refused in result.refused:
        yield refused.origin, Event(run, result.model, "refused", refused.text, refused.reason)
    judged = {edit.origin for edit in (*result.kept, *result.refused)}
    why = "the run stopped early" if result.stopped else "the search found no case that needs it"
    for origin in result.tried:
        if origin not in judged:
            yield origin, Event(run, result.model, "tried", "", why)
