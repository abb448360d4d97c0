"""The last run's edits, found again on today's surface, in which its patch may have landed."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from copy import deepcopy

from optimizer.search.memory import Lesson, Start
from optimizer.shaping.action import View
from optimizer.shaping.kinds import action_of
from optimizer.surface.edits import ORIGINAL, Edit, Place
from optimizer.surface.outline import Outline


def carry(
    start: Start, outline: Outline, free: Sequence[Edit], read_only: Collection[str]
) -> list[Lesson]:
    """`free` are the instructions that are not held. No edit is in two lessons."""
    said = {place: _flat(text) for place, text in outline.texts(outline.original).items()}
    by_place: dict[Place, list[Edit]] = defaultdict(list)
    for instruction in free:
        for place in instruction.places:
            by_place[place].append(instruction)

    def today(edit: Edit) -> list[Edit]:
        text, is_stale = _flat(edit.text), edit.origin in start.stale_ideas
        if edit.action:
            tool = outline.tools.get(str(edit.places[0].tool))
            view = tool and View(tool, deepcopy(tool), tool["name"] in read_only)
            return [edit] if view and not (is_stale or action_of(edit).misfit(view)) else []
        if landed := [place for place in edit.places if text in said.get(place, "")]:
            there = [instruction for place in landed for instruction in by_place[place]]
            same = [one for one in there if _flat(one.text) == text]
            # An added text may now be several instructions, or part of one.
            return same or [o for o in there if _flat(o.text) in text or text in _flat(o.text)]
        if edit.restores or is_stale or not all(place in outline.slots for place in edit.places):
            return []
        everything = " ".join(said.values())
        rewritten = edit.origin == ORIGINAL and any(
            _flat(s) not in everything for s in edit.sources
        )
        return [] if rewritten else [edit]

    lessons: list[Lesson] = []
    taken: set[Edit] = set()
    for lesson in start.memory.lessons:
        found = dict.fromkeys(now for edit in lesson.edits for now in today(edit))
        if edits := [edit for edit in found if edit not in taken]:
            taken.update(edits)
            lessons.append(Lesson(edits=edits, aims=lesson.aims))
    return lessons


def _flat(text: str) -> str:
    return " ".join(text.split())
