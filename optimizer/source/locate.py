"""Finds where each text of the surface is written in the source, and refuses to guess."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from optimizer.source.file import fold_name
from optimizer.source.nodes import Module, Node
from optimizer.source.references import Location, PropertyPath, locations_in, reachable, values
from optimizer.source.source_tree import SourceTree
from optimizer.surface.edits import Candidate, Place
from optimizer.surface.schema import subschemas
from optimizer.surface.stripping import Outline

Lookup = list[Location] | str
"""The locations of a text, or the reason why none can be chosen."""


@dataclass(frozen=True, eq=False)
class TextChange:
    """The text of a place before and after the patch. The two may be equal."""

    place: Place
    before: str
    after: str
    is_string: bool = True
    side: str = ""
    path: PropertyPath = ()
    reason: str = ""
    """In `Patch.unplaced`, why the change must be made by hand."""

    @property
    def keyword(self) -> str:
        return str(self.place.pointer[-1]) if self.place.tool else "instructions"

    def matches(self, location: Location) -> bool:
        if location.keyword != self.keyword:
            return False
        if not self.is_string:
            return location.field is not None
        return location.text is not None and location.text.matches(self.before)

    def is_at(self, location: Location) -> bool:
        at = location.position
        class_is_tool = not self.side and not at.path and location.depth == 0
        same_path = self.path in (at.path, at.in_model or None)
        return (self.side == at.side or class_is_tool) and same_path


def text_changes(outline: Outline, candidate: Candidate) -> list[TextChange]:
    """Lists every place's text. Unchanged ones count too, as they may share a source string."""
    before, after = outline.texts(outline.original), outline.texts(candidate)
    positions: dict[tuple[object, ...], tuple[str, PropertyPath]] = {}
    undescribed = []
    for name, tool in outline.tools.items():
        for side in ("inputSchema", "outputSchema"):
            for at, schema in subschemas(tool.get(side)):
                pointer = ("tools", name, side, *at.pointer)
                positions[pointer] = side, tuple(map(fold_name, at.parameter))
                if side == "outputSchema" and at.parameter and "description" not in schema:
                    undescribed.append(Place(f"tool:{name}", (*pointer, "description")))
    changes, seen = [], set()
    for place in (*outline.slots, *undescribed):
        side, path = positions.get(place.pointer[:-1], ("", ()))
        is_string = place not in outline.slots or not outline.slots[place].literal
        old, new = before.get(place, ""), after.get(place, "")
        change = TextChange(place, old, new, is_string, side, path)
        key = (place.pointer[:2], side, path, change.keyword)
        if old or key not in seen:
            changes.append(change)
        seen.add(key)
    return changes


class _Declaration(NamedTuple):
    """A node that has a tool's name, and the locations that it leads to."""

    rank: tuple[int, ...]
    is_certain: bool
    reached: list[Location]
    matching: dict[TextChange, list[Location]]


class Locator:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._nodes_by_name = cache(self._index)

    def locate(self, changes: Sequence[TextChange]) -> dict[TextChange, Lookup]:
        by_owner, found = defaultdict(list), dict[TextChange, Lookup]()
        for change in changes:
            by_owner[change.place.pointer[:2]].append(change)
        for (kind, name), own in by_owner.items():
            if kind == "tools":
                found.update(self._in_tool(str(name), own))
            else:
                found[own[0]] = self._in_server(str(name), own[0])
        return {change: found[change] for change in changes}

    def _in_server(self, name: str, change: TextChange) -> Lookup:
        files = self._tree.by_server.get(name, set())
        found = filter(change.matches, self._server_locations)
        return self._choose([change], [at for at in found if at.node.module.file.path in files])

    def _in_tool(self, name: str, changes: list[TextChange]) -> Iterator[tuple[TextChange, Lookup]]:
        best, identical = self._best_declarations(name, changes), defaultdict(list)
        for change in changes:
            identical[change.side, change.path, change.keyword, change.before].append(change)
        for group in identical.values():
            first, found = group[0], []
            for matching in (one.matching[first] for one in best if one.is_certain):
                nearest = min((at.depth for at in matching), default=0)
                found += [at for at in matching if first.before or at.depth == nearest]
            reached = (at for one in best for at in one.reached if first.is_at(at))
            fields = [at for at in reached if at.field and at.keyword == first.keyword]
            # Text that the server does not list, because the listed text overrides it.
            unlisted = (at for at in fields if at.text and not any(c.matches(at) for c in changes))
            overridden = next(unlisted, None) if found else None
            for change in group:
                if overridden and change.before and not change.after:
                    yield change, f"the text at {overridden.where} would take its place"
                else:
                    yield change, self._choose(group, found, fields)

    def _best_declarations(self, name: str, changes: list[TextChange]) -> list[_Declaration]:
        """Returns the nodes with the tool's name that match most of its text."""
        server, _, plain = name.partition("__")  # Tools of one name on two servers have a prefix.
        files = self._tree.by_server.get(server) if plain else None
        paths = {one.path[:end] for one in changes for end in range(len(one.path) + 1)}
        has_text = any(one.before and one.keyword == "description" for one in changes)
        found = []
        for node in self._named(plain if files else name):
            if (not files or node.module.file.path in files) and self._may_be_a_tool(node):
                reached = list(reachable(node, paths, self._tree))
                matching = {c: [*filter(c.matches, filter(c.is_at, reached))] for c in changes}
                texts = sum(bool(own and change.before) for change, own in matching.items())
                places = sum(map(bool, matching.values()))
                rank = (texts, places, not self._is_copy(node), node.is_tool)
                # A node that matches none of the tool's text may only share its name.
                is_certain = bool(texts or node.is_tool or not has_text)
                found.append(_Declaration(rank, is_certain, reached, matching))
        best = max((one.rank for one in found), default=None)
        return [one for one in found if one.rank == best]

    def _choose(
        self, group: list[TextChange], found: list[Location], others: Sequence[Location] = ()
    ) -> Lookup:
        """Accepts one location, or one for each change if all get the same new text."""
        unique = list({(at.field, at.text): at for at in found}.values())
        unique = [at for at in unique if not self._is_copy(at.node)] or unique
        if len(unique) == 1 or (len(unique) == len(group) and len({c.after for c in group}) == 1):
            return unique
        if unique:
            return f"it may be at {unique[0].where} or at {unique[1].where}"
        if others:
            what = "other text is written" if others[0].text else "it is computed"
            return f"{what} at {others[0].where}"
        return []

    def _may_be_a_tool(self, node: Node) -> bool:
        """A plain function is a tool only if it is passed somewhere, and not just called."""
        if not (name := node.plain_function) or name in self._tree.entry_points:
            return True
        return any(m.uses[name] > m.calls[name] for m in self._tree.mentioning(name))

    def _is_copy(self, node: Node) -> bool:
        return node.module.file.path in self._tree.copies

    def _named(self, name: str) -> Iterator[Node]:
        modules = self._tree.mentioning(name)
        # The name may be a constant that another file imports.
        constants = [
            constant
            for module in modules
            for constant, definitions in module.definitions.items()
            if any(one.node.value == name for one in definitions)
        ]
        users = (module for constant in constants for module in self._tree.mentioning(constant))
        for module in dict.fromkeys([*modules, *users]):
            yield from self._nodes_by_name(module).get(fold_name(name), ())

    def _index(self, module: Module) -> dict[str, list[Node]]:
        named = defaultdict(list)
        for node in module.nodes:
            names = (one.value for name in node.names for one, _ in values(name, self._tree))
            for name in set(map(fold_name, filter(None, names))):
                named[name].append(node)
        return named

    @cached_property
    def _server_locations(self) -> list[Location]:
        modules = (m for w in ("instructions", "mcp", "server") for m in self._tree.mentioning(w))
        nodes = [node for module in dict.fromkeys(modules) for node in module.nodes]
        return [at for node in nodes for at in locations_in(node, self._tree)]
