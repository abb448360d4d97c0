"""A run's changes, in the order in which a reviewer reads them."""

from collections import Counter
from dataclasses import dataclass, field

from optimizer.report.change_rows import Row, rows_of
from optimizer.report.risks import READ_FIRST
from optimizer.runs.folder import RunFolder
from optimizer.surface.edits import DEFERRAL, Place

_TITLES = {"system": "System prompt", "server": "Server instructions"}
_ALL_OPEN = 8  # With more sections than this, they start folded.


@dataclass
class Section:
    """A tool, a skill, the system prompt or the servers' instructions."""

    owner: str
    rows: list[Row] = field(default_factory=list)
    elsewhere: list[Row] = field(default_factory=list)
    """Its rows that stand in one of the lists above the sections."""
    counts: Counter[str] = field(default_factory=Counter)
    texts: list[tuple[str, str]] = field(default_factory=list)
    """What ships, each with the name of its part."""
    edits: list[str] = field(default_factory=list)
    """What ships that is not text."""
    is_deferred: bool = False

    @property
    def title(self) -> str:
        return owner_title(self.owner)


@dataclass(frozen=True)
class Changes:
    """Each row is in one of the four lists, or in one section."""

    deferred: list[Row]
    risky: list[Row]
    shared: list[Row]
    needed: list[Row]
    sections: list[Section]
    texts: dict[Place, str]
    proposed: list[Row]
    """All that await a decision, or have one."""

    @property
    def are_open(self) -> bool:
        return len(self.sections) <= _ALL_OPEN


def changes(run: RunFolder) -> Changes:
    rows, texts = rows_of(run), run.outline.texts(run.selection)
    if run.result.verdict == "incomplete":  # It has not decided to drop the rest.
        return Changes([], [], [], [row for row in rows if row.first.kept], [], {}, [])
    deferred, risky, shared, needed = list[Row](), list[Row](), list[Row](), list[Row]()
    owners = [*(place.owner for place in run.outline.slots), *(o for r in rows for o in r.owners)]
    sections = {owner: Section(owner) for owner in owners}

    def home(row: Row) -> list[Row] | None:
        if row.first.edit.origin == DEFERRAL:
            return deferred
        if row.risk >= READ_FIRST:
            return risky
        if row.first.kept:
            return needed
        return shared if row.first.is_proposed and len(row.owners) > 1 else None

    for row in rows:
        own = sections[row.owners[0]].rows
        (own if (above := home(row)) is None else above).append(row)
        for change, label in zip(row.changes, row.labels, strict=True):
            for owner in dict.fromkeys(place.owner for place in change.edit.places):
                sections[owner].counts[label] += 1
                if label == "deferred":
                    sections[owner].is_deferred = True
                elif change.edit.action and change.edit in run.selection.edits:
                    sections[owner].edits.append(change.edit.text)
        for owner in () if above is None else row.owners:
            sections[owner].elsewhere.append(row)
    for place, text in texts.items():
        sections[place.owner].texts += [(part(place), text)] * bool(text)

    def rank(section: Section) -> tuple[int, bool]:
        own = [row.risk for row in section.rows if row.first.is_proposed]
        return -max(own, default=-1), not section.elsewhere

    return Changes(
        deferred=deferred,
        risky=sorted(risky, key=lambda row: -row.risk),
        shared=sorted(shared, key=lambda row: (-row.risk, -len(row.owners))),
        needed=needed,
        sections=sorted((one for one in sections.values() if one.counts or one.texts), key=rank),
        texts=texts,
        proposed=[row for row in rows if row.first.is_proposed],
    )


def owner_title(owner: str) -> str:
    return _TITLES.get(owner, owner.removeprefix("tool:"))


def part(place: Place) -> str:
    """Names a text within its tool. The description needs no name."""
    if place.tool is None:
        return ""
    keyword = str(place.pointer[-1])
    if place.target.startswith("param:"):
        name = place.target.removeprefix(f"param:{place.tool}.")
        return name if keyword == "description" else f"{name} ({keyword})"
    path = ".".join(str(step) for step in place.pointer[2:] if step != "properties")
    return "" if path == "description" else path
