"""Hands each record of a file or folder to the format that recognises it."""

from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from optimizer.conversations.conversation import Conversation
from optimizer.conversations.formats.base import Damage, Format, Outcome, Record
from optimizer.conversations.formats.plain_fields import (
    UNKNOWN_OUTCOME,
    conversation_id,
    labels_of,
    recorded_outcomes,
    task_id,
)
from optimizer.conversations.formats.registry import FORMATS
from optimizer.conversations.records import SUFFIXES, begins_conversation, files_under, read_records
from optimizer.conversations.remarks import Remarks

_Recognised = tuple[Format, str, Record]
_UNKNOWN = "it is in no format that is read"
_WRAPPING = 2  # Levels around the records, as in {"result": {"data": […]}}.


def read_conversations(
    path: Path, remarks: Remarks, add_outcome: Callable[[Outcome], None]
) -> Iterator[Conversation]:
    """Yields the parts of conversations, not yet joined."""

    def aside(found: Outcome | Damage) -> None:
        if isinstance(found, Damage):
            remarks.damage(found)
        else:
            add_outcome(found)

    files, others = files_under(path)
    for file in others:
        what = f"left out, as its name has none of {', '.join(SUFFIXES)}"
        remarks.add("file", what, str(file.relative_to(path.parent)))
    for file in files:
        records = _recognised(file, str(file.relative_to(path.parent)), aside)
        for format_, run in groupby(records, itemgetter(0)):
            for found in format_.read(map(itemgetter(1, 2), run)):
                if isinstance(found, Conversation):
                    yield found
                else:
                    aside(found)


def _recognised(
    file: Path, name: str, aside: Callable[[Outcome | Damage], None]
) -> Iterator[_Recognised]:
    """What no format reads is put aside, so that it does not end the run of a conversation."""
    for entry in read_records(file, name):
        if isinstance(entry, Damage):
            aside(entry)
            continue
        for found in _unwrapped(*entry, _WRAPPING) or [Damage(entry[0], _UNKNOWN)]:
            if isinstance(found, tuple):
                yield found
            else:
                aside(found)


def _unwrapped(where: str, value: Any, depth: int) -> list[_Recognised | Outcome | Damage]:
    """Returns the record, or else those inside it, or else the outcome that it states."""
    record = _as_record(value)
    if not isinstance(record, dict):
        return _entries(where, record, {}, depth) if isinstance(record, list) else []
    for format_ in FORMATS:
        if format_.recognises(record):
            return [(format_, where, record)]
    found = _inside(where, record, depth - 1) if depth else []
    if not found and (name := conversation_id(record)) and (outcomes := recorded_outcomes(record)):
        known = [one for one in outcomes if one is not None]
        return [Outcome(name, known[0]) if known else Damage(where, UNKNOWN_OUTCOME)]
    return found


def _inside(where: str, outer: Record, depth: int) -> list[_Recognised | Outcome | Damage]:
    labels = labels_of(outer)
    tools = {"tools": outer["tools"]} if "tools" in outer else {}
    # Around a list, a score with no id is of the whole run, and `success` is of an API's reply.
    for_each = labels | tools if conversation_id(outer) or task_id(outer) else tools
    found = []
    for value in outer.values():
        inner = _as_record(value)
        if isinstance(inner, list):
            found += _entries(where, inner, for_each, depth)
        elif isinstance(inner, dict):
            inside = _unwrapped(where, labels | tools | inner, depth)
            found += [one for one in inside if isinstance(one, tuple)]
    return found


def _entries(
    where: str, entries: list[Any], inherited: Record, depth: int
) -> list[_Recognised | Outcome | Damage]:
    found: list[_Recognised | Outcome | Damage] = []
    unknown = []
    for number, entry in enumerate(map(_as_record, entries), 1):
        place = f"{where}, entry {number}"
        inside = _unwrapped(place, inherited | entry, depth) if isinstance(entry, dict) else []
        found += inside
        unknown += [] if inside else [Damage(place, _UNKNOWN)]
    return found and [*found, *unknown]


def _as_record(value: Any) -> Any:
    is_bare = isinstance(value, list) and value and begins_conversation(value[0])
    return {"messages": value} if is_bare else value
