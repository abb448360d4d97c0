"""A run's changes as the rows that a reviewer decides on. Equal changes share a row."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from optimizer.report.patch_status import DECIDED
from optimizer.report.risks import Risk, RiskFinder
from optimizer.runs.folder import RunFolder
from optimizer.runs.review import Action, Change
from optimizer.surface.edits import DEFERRAL, Place


@dataclass(frozen=True)
class Row:
    changes: list[Change]
    labels: list[str]
    """What becomes of each of them, after the decisions."""
    risks: list[Risk]

    @property
    def first(self) -> Change:
        return self.changes[0]

    @property
    def ids(self) -> str:
        return " ".join(change.id for change in self.changes)

    @property
    def risk(self) -> int:
        return sum(risk.weight for risk in self.risks)

    @cached_property
    def places(self) -> list[Place]:
        return [place for change in self.changes for place in change.edit.places]

    @cached_property
    def owners(self) -> list[str]:
        return [*dict.fromkeys(place.owner for place in self.places)]

    @property
    def decided(self) -> int:
        return sum(change.decision is not None for change in self.changes)

    @cached_property
    def is_uniform(self) -> bool:
        """Whether all of its changes have the same decision, or none."""
        decisions = (change.decision for change in self.changes)
        return len({one and (one.action, one.text) for one in decisions}) == 1

    @property
    def label(self) -> str:
        return self.labels[0] if len({*self.labels}) == 1 else "mixed"

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.labels)

    @property
    def actions(self) -> tuple[Action, ...]:
        """Those to offer. A decision is undone before another is made, but for a new wording."""
        decision = self.first.decision
        if not (self.is_uniform and decision):
            return self.first.actions
        return ("reword",) if decision.action == "reword" else ()


def rows_of(run: RunFolder) -> list[Row]:
    """Returns them in the order of the surface."""
    outline, finder = run.outline, RiskFinder(run)
    position = {place: number for number, place in enumerate(outline.slots)}

    def order(change: Change) -> tuple[int, int]:
        slot = outline.slots.get(place := change.edit.places[0])
        pieces = slot.prose.pieces if slot and slot.prose and change.edit.restores else ()
        text = change.edit.text
        return position.get(place, 0), pieces.index(text) if text in pieces else len(position) + 999

    def label(change: Change) -> str:
        if change.edit.action and change.edit not in run.selection.edits:
            return "rejected"  # The edits that swap a server go together.
        if change.edit.origin == DEFERRAL:
            return "deferred"
        action = change.decision and change.decision.action
        is_changed = action in ("reject", "restore", "reword") and change.kind != "context"
        return DECIDED[action] if action and is_changed else change.kind

    groups: dict[object, list[Change]] = defaultdict(list)
    for change in sorted(run.changes, key=order):
        edit = change.edit
        same = (edit.text, edit.action, edit.origin, edit.sources, change.actions)
        groups[same if change.is_proposed else change.id].append(change)
    return [
        Row(same, [*map(label, same)], finder.of(same) if same[0].is_proposed else [])
        for same in groups.values()
    ]


def last_decided(run: RunFolder) -> str:
    """Returns the ids of the changes that the latest decision was on."""
    times = {change.id: change.decision.at for change in run.changes if change.decision}
    latest = max(times.values(), default=None)
    return " ".join(name for name, time in times.items() if time == latest)
