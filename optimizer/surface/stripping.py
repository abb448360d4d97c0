"""Splits a surface into instructions, and renders the surface of any candidate."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from optimizer.surface.clauses import clauses
from optimizer.surface.edits import Candidate, Edit, Place
from optimizer.surface.schema import PROSE_KEYWORDS, Position, at, subschemas
from optimizer.surface.sentences import Prose, split
from optimizer.surface.surface import Surface, Tool, name_in_words


@dataclass(frozen=True)
class Slot:
    """A place that holds prose in the original, or could hold some."""

    place: Place
    prose: Prose | None = None
    literal: bool = False
    """The value is not a string (`examples`), so it is kept or removed whole."""
    position: Position | None = None
    """Set only for the prose of an input parameter."""


class Outline:
    """A surface, with its text split into instructions."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self.tools = {tool["name"]: tool for tool in surface.tools}
        self.slots = {slot.place: slot for slot in _slots(surface)}
        self.instructions = self._instructions()
        self.original = Candidate(frozenset(self.instructions), described=False)
        self._descriptions: dict[str, Place] = {}
        for place in self.slots:
            if place.tool is None or place.pointer[-1] == "description":
                self._descriptions.setdefault(place.target, place)

    @property
    def targets(self) -> list[str]:
        return list(self._descriptions)

    @staticmethod
    def tokens_by_owner(edits: Iterable[Edit]) -> Counter[str]:
        """Sums tokens by `tool:NAME` (with its parameters), `system`, `server` or `skill:NAME`."""
        tokens: Counter[str] = Counter()
        for edit in edits:
            for place in edit.places:
                tokens[place.owner] += edit.tokens // len(edit.places)
        return tokens

    def addition(self, text: str, target: str, origin: str) -> Edit:
        """Returns an edit that appends `text` to the description of `target`, one of `targets`."""
        return Edit(text, (self._descriptions[target],), origin)

    def rewording(
        self, text: str, targets: Iterable[str], origin: str, sources: Iterable[str]
    ) -> Edit:
        """Returns an edit whose `text` replaces the original texts in `sources`."""
        places = tuple(self._descriptions[target] for target in targets)
        return Edit(text, places, origin, sources=tuple(sources))

    def clauses(self, instruction: Edit) -> list[Edit]:
        """Splits a parameter's sentence in two. In other text, a half would lack its subject."""
        slots = (self.slots[place] for place in instruction.places)
        if not all(slot.position and not slot.literal for slot in slots):
            return []
        text = instruction.text
        return [Edit(clause, instruction.places, sources=(text,)) for clause in clauses(text)]

    def texts(self, candidate: Candidate) -> dict[Place, str]:
        """Returns each place's text under the candidate. Places with no text are left out."""
        restored: dict[Place, dict[str, str]] = defaultdict(dict)
        added: dict[Place, list[str]] = defaultdict(list)
        for edit in sorted(candidate.edits, key=lambda edit: edit.id):
            for place in () if edit.action else edit.places:
                if edit.restores:
                    restored[place][edit.text] = edit.text
                elif edit.is_clause:
                    restored[place].setdefault(edit.sources[0], edit.text)
                else:
                    added[place].append(edit.text)
        texts = {}
        for place, slot in self.slots.items():
            parts = added.get(place, [])
            if slot.prose and place in restored:
                kept, pieces = restored[place], slot.prose.pieces
                prose = replace(slot.prose, pieces=tuple(kept.get(one, one) for one in pieces))
                parts = [prose.join([i for i, one in enumerate(pieces) if one in kept]), *parts]
            if parts:
                texts[place] = "\n".join(parts)
            describes_tool = place.pointer == ("tools", place.tool, "description")
            if candidate.described and describes_tool and not texts.get(place, "").strip():
                texts[place] = name_in_words(str(place.tool))
        return texts

    def changed_places(self, candidate: Candidate) -> set[Place]:
        """Returns where it differs from the original. A name in words counts as no description."""
        before, after = (self.texts(replace(c, described=True)) for c in (self.original, candidate))
        texts = {place for place in self.slots if before.get(place) != after.get(place)}
        return texts | {edit.places[0] for edit in candidate.edits if edit.action}

    def render(self, candidate: Candidate) -> Surface:
        # Starting from the original keeps its key order, so that restoring is exact.
        document = json.loads(json.dumps(vars(self.surface) | {"tools": self.tools}))
        texts = self.texts(candidate)
        for place, slot in self.slots.items():
            parent, key = at(document, place.pointer[:-1]), place.pointer[-1]
            if place.tool is None:
                parent[key] = texts.get(place, "")
            elif place not in texts:
                parent.pop(key, None)
            elif not (slot.literal and texts[place] == json.dumps(parent[key], ensure_ascii=False)):
                parent[key] = texts[place]
        shown = (tool for name, tool in document["tools"].items() if name not in candidate.hidden)
        return Surface(**document | {"tools": tuple(shown)})

    def _instructions(self) -> tuple[Edit, ...]:
        places: dict[tuple[object, str], dict[Place, None]] = defaultdict(dict)
        for place, slot in self.slots.items():
            # The same text on the same parameter of many tools is one instruction.
            shared = slot.position and slot.position.parameter
            where = (shared, place.pointer[-1]) if shared else place
            for piece in slot.prose.pieces if slot.prose else ():
                places[where, piece][place] = None
        return tuple(Edit(text, tuple(found)) for (_, text), found in places.items())


def _slots(surface: Surface) -> Iterator[Slot]:
    texts = {Place("system", ("system_prompt",)): surface.system_prompt}
    for name, text in surface.server_instructions.items():
        texts[Place("server", ("server_instructions", name))] = text
    for name, text in surface.skills.items():
        texts[Place(f"skill:{name}", ("skills", name))] = text
    yield from (Slot(place, split(text) if text else None) for place, text in texts.items())
    for tool in surface.tools:
        yield from _tool_slots(tool)


def _tool_slots(tool: Tool) -> Iterator[Slot]:
    name = tool["name"]
    root, target = ("tools", name), f"tool:{name}"
    yield _slot(tool, Place(target, (*root, "description")))
    if "title" in tool:
        yield _slot(tool, Place(target, (*root, "title")))
    if "title" in (tool.get("annotations") or {}):
        yield _slot(tool["annotations"], Place(target, (*root, "annotations", "title")))
    for side in ("inputSchema", "outputSchema"):
        for position, schema in subschemas(tool.get(side)):
            is_parameter = side == "inputSchema" and bool(position.parameter)
            inner = f"param:{name}.{'.'.join(position.parameter)}" if is_parameter else target
            for keyword in PROSE_KEYWORDS:
                if keyword in schema or (is_parameter and keyword == "description"):
                    place = Place(inner, (*root, side, *position.pointer, keyword))
                    yield _slot(schema, place, position if is_parameter else None)


def _slot(parent: dict[str, Any], place: Place, position: Position | None = None) -> Slot:
    key = str(place.pointer[-1])
    if key not in parent:
        return Slot(place, position=position)
    if isinstance(parent[key], str):
        return Slot(place, split(parent[key]), position=position)
    whole = Prose((json.dumps(parent[key], ensure_ascii=False),), ("", ""))
    return Slot(place, whole, literal=True, position=position)
