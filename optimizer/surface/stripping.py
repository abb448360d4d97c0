"""Splits a surface into instructions, and renders the surface of any candidate."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from optimizer.surface import layout, release_1
from optimizer.surface.clauses import clauses
from optimizer.surface.context import select
from optimizer.surface.edits import DEFERRAL, Candidate, Edit, Place, less
from optimizer.surface.schema import PROSE_KEYWORDS, Position, at, subschemas
from optimizer.surface.sentences import Prose, split
from optimizer.surface.structure import Structure
from optimizer.surface.surface import Surface, Tool, name_in_words

Splitter = Callable[[str], Prose]
_NO_PROSE = split("")


@dataclass(frozen=True)
class Slot:
    """A place that holds prose in the original, or could hold some."""

    place: Place
    prose: Prose | None = None
    literal: bool = False
    """The value is not a string (`examples`), so it is kept or removed whole."""
    position: Position | None = None
    """Set only for the prose of an input parameter."""
    is_number: bool = False

    @cached_property
    def structure(self) -> Structure:
        subject = self.place.target.partition(":")[2] if self.place.tool else ""
        return Structure(self.prose or _NO_PROSE, self.is_number, subject)

    @cached_property
    def release_1_prose(self) -> Prose:
        prose = self.structure.prose
        return prose if self.literal else release_1.split(prose.text)

    def write(self, edits: list[Edit], is_release_1: bool) -> str:
        if is_release_1:
            return release_1.write(self.release_1_prose, edits)
        return layout.write(self.structure, select(self.structure, edits))


class Outline:
    """A surface, with its text split into instructions."""

    def __init__(self, surface: Surface, is_release_1: bool = False) -> None:
        """`is_release_1` splits as that release did, for the runs that it stored."""
        self.surface = surface
        self.tools = {tool["name"]: tool for tool in surface.tools}
        splitter = release_1.split if is_release_1 else split
        self.slots = {slot.place: slot for slot in _slots(surface, splitter)}
        self.instructions = self._instructions()
        self.original = Candidate(frozenset(self.instructions), False, is_release_1=is_release_1)
        self._indexed: dict[Candidate, dict[Place, list[Edit]]] = {}
        self._rendering_ids: dict[Candidate, str] = {}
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
        halves = [Edit(clause, instruction.places, sources=(text,)) for clause in clauses(text)]
        for place in instruction.places if halves else ():
            structure = self.slots[place].structure
            index = structure.prose.pieces.index(text)
            if structure.needs[index] or any(index in needs for needs in structure.needs):
                return []  # A half may lack the pointing word, or what is pointed at.
        return halves

    def is_label(self, instruction: Edit) -> bool:
        """Whether it is a heading, lead-in or tag, which comes and goes with the text under it."""
        return all(
            index in structure.labels
            for structure in (self.slots[place].structure for place in instruction.places)
            for index, piece in enumerate(structure.prose.pieces)
            if piece == instruction.text
        )

    def context(self, edits: Iterable[Edit], held: Iterable[Edit] = ()) -> list[Edit]:
        """Returns the other instructions that must stay for `edits` to read well.

        A label among `held` keeps text under it, where any other would be left out.
        """
        return self._changes(_by_place(edits), held)[0]

    def completed(self, candidate: Candidate) -> Candidate:
        """Returns the candidate with just the instructions that its rendered text has."""
        context, empty = self._changes({} if candidate.is_release_1 else _by_place(candidate.edits))
        if not (context or empty):
            return candidate
        return replace(candidate, edits=frozenset([*less(candidate.edits, empty), *context]))

    def extended(self, complete: Candidate, edits: Sequence[Edit]) -> Candidate:
        """Adds edits to a completed candidate. It looks only at their places, and so is quick."""
        if complete not in self._indexed:
            self._indexed[complete] = _by_place(complete.edits)
        there, new = self._indexed[complete], _by_place(edits)
        context, empty = self._changes({at: [*there.get(at, ()), *new[at]] for at in new})
        return complete.plus([*less(edits, empty), *context])

    def without(self, candidate: Candidate, edit: Edit) -> Candidate:
        """Leaves out an edit, and the text that would bring it back as its context."""
        places = set() if candidate.is_release_1 else {*edit.places}
        near = (other for other in candidate.edits if not places.isdisjoint(other.places))
        needing = [o for o in near if any(c.text == edit.text for c in self.context([o]))]
        return self.completed(candidate.minus([edit, *needing]))

    def resplit(self, edits: Iterable[Edit]) -> list[Edit]:
        """Returns the edits, and the instructions that now have the words of those of release 1."""
        found = [*edits]
        for edit in [edit for edit in found if edit.restores]:
            for place in edit.places:
                prose = self.slots[place].prose if place in self.slots else None
                if prose and edit.text not in prose.pieces:
                    old = _spans(self.slots[place].release_1_prose)
                    found += (
                        Edit(piece, (place,))
                        for text, start, end in old
                        for piece, first, last in (_spans(prose) if text == edit.text else ())
                        if first < end and start < last
                    )
        return found

    def texts(self, candidate: Candidate) -> dict[Place, str]:
        """Returns each place's text under the candidate. Places with no text are left out."""
        at_place, texts = _by_place(candidate.edits), {}
        for place, slot in self.slots.items():
            if edits := at_place.get(place):
                text = slot.write(edits, candidate.is_release_1)
                if text or (slot.prose and not slot.prose.text):
                    texts[place] = text
            describes_tool = place.pointer == ("tools", place.tool, "description")
            if candidate.described and describes_tool and not texts.get(place, "").strip():
                texts[place] = name_in_words(str(place.tool))
        return texts

    def rendering_id(self, candidate: Candidate) -> str:
        """Identifies its rollouts. One that release 1 stored counts only if it read the same."""
        if candidate not in self._rendering_ids:
            is_same = candidate.is_release_1 or all(
                slot.write(edits, True) == slot.write(edits, False)
                for place, edits in _by_place(candidate.edits).items()
                if (slot := self.slots.get(place))
            )
            self._rendering_ids[candidate] = candidate.id + "+" * (not is_same)
        return self._rendering_ids[candidate]

    def changed_places(self, candidate: Candidate) -> set[Place]:
        """Returns where it differs from the original. A name in words counts as no description."""
        before, after = (self.texts(replace(c, described=True)) for c in (self.original, candidate))
        texts = {place for place in self.slots if before.get(place) != after.get(place)}
        return texts | {edit.places[0] for edit in candidate.edits if edit.action}

    def changed_tools(self, candidate: Candidate) -> set[str]:
        """Deferral changes no tool, only how the agent gets to it."""
        own = candidate.minus(edit for edit in candidate.edits if edit.origin == DEFERRAL)
        return {place.tool for place in self.changed_places(own) if place.tool}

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

    def _changes(
        self, at_place: Mapping[Place, list[Edit]], held: Iterable[Edit] = ()
    ) -> tuple[list[Edit], list[Edit]]:
        """Returns the instructions that rendering adds to the edits, and those that it drops."""
        added: dict[Edit, set[Place]] = defaultdict(set)
        dropped, firm = list[Edit](), _by_place(held)
        for place, there in at_place.items():
            prose = self.slots[place].prose if place in self.slots else None
            if prose and len(prose.pieces) > 1:
                texts = {edit.text for edit in firm.get(place, ())}
                kept = {
                    prose.pieces[n] for n in select(self.slots[place].structure, there, texts).kept
                }
                restored = {edit.text for edit in there if edit.restores}
                for text in kept - restored:
                    added[self._by_text[text, place]].add(place)
                dropped += (Edit(text, (place,)) for text in restored - kept)
        context = (Edit(e.text, tuple(p for p in e.places if p in at)) for e, at in added.items())
        return sorted(context, key=lambda edit: edit.id), dropped

    @cached_property
    def _by_text(self) -> dict[tuple[str, Place], Edit]:
        return {(edit.text, place): edit for edit in self.instructions for place in edit.places}

    def _instructions(self) -> tuple[Edit, ...]:
        places: dict[tuple[object, str], dict[Place, None]] = defaultdict(dict)
        for place, slot in self.slots.items():
            # The same text on the same parameter of many tools is one instruction.
            shared = slot.position and slot.position.parameter
            where = (shared, place.pointer[-1]) if shared else place
            for piece in slot.prose.pieces if slot.prose else ():
                places[where, piece][place] = None
        return tuple(Edit(text, tuple(found)) for (_, text), found in places.items())


def _by_place(edits: Iterable[Edit]) -> dict[Place, list[Edit]]:
    found = defaultdict(list)
    for edit in sorted(edits, key=lambda edit: edit.id):
        for place in () if edit.action else edit.places:
            found[place].append(edit)
    return found


def _spans(prose: Prose) -> Iterator[tuple[str, int, int]]:
    end = 0
    for gap, piece in zip(prose.gaps, prose.pieces, strict=False):
        end += len(gap + piece)
        yield piece, end - len(piece), end


def _slots(surface: Surface, split: Splitter) -> Iterator[Slot]:
    texts = {Place("system", ("system_prompt",)): surface.system_prompt}
    for name, text in surface.server_instructions.items():
        texts[Place("server", ("server_instructions", name))] = text
    for name, text in surface.skills.items():
        texts[Place(f"skill:{name}", ("skills", name))] = text
    yield from (Slot(place, split(text) if text else None) for place, text in texts.items())
    for tool in surface.tools:
        yield from _tool_slots(tool, split)


def _tool_slots(tool: Tool, split: Splitter) -> Iterator[Slot]:
    name = tool["name"]
    root, target = ("tools", name), f"tool:{name}"
    yield _slot(split, tool, Place(target, (*root, "description")))
    if "title" in tool:
        yield _slot(split, tool, Place(target, (*root, "title")))
    if "title" in (tool.get("annotations") or {}):
        yield _slot(split, tool["annotations"], Place(target, (*root, "annotations", "title")))
    for side in ("inputSchema", "outputSchema"):
        for position, schema in subschemas(tool.get(side)):
            is_parameter = side == "inputSchema" and bool(position.parameter)
            inner = f"param:{name}.{'.'.join(position.parameter)}" if is_parameter else target
            for keyword in PROSE_KEYWORDS:
                if keyword in schema or (is_parameter and keyword == "description"):
                    place = Place(inner, (*root, side, *position.pointer, keyword))
                    yield _slot(split, schema, place, position if is_parameter else None)


def _slot(
    split: Splitter, parent: dict[str, Any], place: Place, position: Position | None = None
) -> Slot:
    key = str(place.pointer[-1])
    if key not in parent:
        return Slot(place, position=position)
    if isinstance(parent[key], str):
        is_number = any(
            name in str(parent.get("type", parent.get("anyOf"))) for name in ("integer", "number")
        )
        return Slot(place, split(parent[key]), position=position, is_number=is_number)
    whole = Prose.whole(json.dumps(parent[key], ensure_ascii=False))
    return Slot(place, whole, literal=True, position=position)
