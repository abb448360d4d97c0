"""Finds where each text of the surface is written in the source, and refuses to guess."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from optimizer.source.changes import TextChange
from optimizer.source.declarations import Declaration, DeclarationFinder, best_of
from optimizer.source.nodes import OVERRIDE, Node, PlainText, Writable
from optimizer.source.references import Location, locations_in, reachable, values
from optimizer.source.source_tree import SourceTree

Lookup = list[Location] | str
"""The locations of a text, or the reason why none can be chosen."""


class Locator:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._finder = DeclarationFinder(tree)
        self._declarations: dict[str, list[Declaration]] = {}

    def locate(self, changes: Sequence[TextChange]) -> dict[TextChange, Lookup]:
        by_owner, found = defaultdict(list), dict[TextChange, Lookup]()
        for change in changes:
            by_owner[change.place.pointer[:2]].append(change)
        for (kind, name), own in by_owner.items():
            if kind == "tools":
                found.update(self._in_tool(str(name), own))
            else:
                found[own[0]] = self._in_server(str(name), own[0])
        taken = {at.text for own in found.values() if not isinstance(own, str) for at in own}
        for change, lookup in found.items():
            if change.before and change.place.tool and (not lookup or isinstance(lookup, str)):
                found[change] = self._by_text(change, taken) or lookup
        return {change: found[change] for change in changes}

    def _by_text(self, change: TextChange, taken: set[Writable | None]) -> list[Location]:
        """Finds text that the tool's declaration does not lead to by the listed path.

        A wrapper may nest or add parameters, or a table may pair the tool with its schema.
        """
        declarations = self._declarations[str(change.place.tool)]
        certain = [one.node.module for one in declarations if one.is_certain]
        if certain and not any(module.exact_names for module in certain):
            return []  # An equal text in another language is not this tool's.
        near = (one.reached for one in declarations)
        key = change.path[-1] if change.path else ""
        modules = self._tree.mentioning(key) if key else ()
        named = (self._finder.nodes_by_name(module) for module in modules if module.exact_names)
        nodes = (node for index in named for node in index.get(key, ()) if node.key)
        far = (reachable(Node(n.module, 0, children=[n]), [(key,)], self._tree) for n in nodes)
        for is_near, walks in [(True, near), (False, far)]:
            found = []
            for reached in map(list, walks):
                for at in (at for at in reached if at.node.module.exact_names):
                    path, side = at.position.path, at.position.side
                    size = min(len(path), len(change.path)) or len(path + change.path)
                    fits = path[-size:] == change.path[-size:] and side == change.side
                    if fits and (is_near or at.text not in taken) and change.matches(at):
                        found.append(_with_neighbors(at, reached))
            if found:
                chosen = self._choose([change], found)
                return [] if isinstance(chosen, str) else chosen
        return []

    def _in_server(self, name: str, change: TextChange) -> Lookup:
        files = self._tree.by_server.get(name, set())
        words = ["instructions", *(["mcp", "server"] if change.after and not change.before else [])]
        modules = dict.fromkeys(m for word in words for m in self._tree.mentioning(word))
        nodes = [node for module in modules if module.file.path in files for node in module.nodes]
        reached = [at for node in nodes for at in locations_in(node, self._tree)]
        fields = [at for at in reached if at.field and at.keyword == change.keyword]
        found = [*filter(change.matches, reached)] or _computed(change, fields)
        return self._choose([change], found, fields if change.before else ())

    def _in_tool(self, name: str, changes: list[TextChange]) -> Iterator[tuple[TextChange, Lookup]]:
        self._declarations[name] = self._finder.find(name, changes)
        best, identical = best_of(self._declarations[name], changes), defaultdict(list)
        for change in changes:
            identical[change.side, change.path, change.keyword, change.before].append(change)
        for group in identical.values():
            first = group[0]
            found = [at for one in best if one.is_certain for at in self._listed(name, one, group)]
            reached = [at for one in best for at in one.at(first) if at.keyword == first.keyword]
            fields = [at for at in reached if at.field and not at.field.is_guess]
            listed = {at.text for at in found if at.text}
            unlisted = [at for at in fields if at.text not in listed]
            unlisted = [at for at in unlisted if not _has_own_place(at, first, changes)]
            if not found and len(group) == 1 and all(one.is_certain for one in best):
                found = _computed(first, unlisted)
            # Text that the server does not list, because the listed text overrides it.
            hidden = [at for at in unlisted if at.text and at.text not in {f.text for f in found}]
            hidden = [at for at in hidden if at.field and not at.field.covers]
            found = [at for at in found if not (at.field and at.field.withhold)] or found
            found = [_in_context(at, first, reached, hidden, self._tree) for at in found]
            is_exact = len(best) == 1 and all(at.node.module.exact_names for at in found)
            if found and is_exact and first.before and len({one.after for one in group}) == 1:
                # Each is a branch of one union or condition, and all get the same text.
                yield from ((one, [*{at.text: at for at in found}.values()]) for one in group)
            else:
                yield from ((one, self._choose(group, found, fields)) for one in group)

    def _listed(self, name: str, one: Declaration, group: list[TextChange]) -> list[Location]:
        """Returns the declaration's matches that the server may list: all, or the nearest."""
        first = group[0]
        matching = [
            _with_neighbors(at, one.by_path[at.position.path]) for at in one.matching[first]
        ]
        matching = [self._with_sure_overrides(name, first, at) for at in matching]
        nearest = min((at.depth for at in matching), default=0)
        if one.node.module.exact_names:
            takes_all = bool(first.before) and len(group) > 1
        else:
            # The models of a union have the same path, so depth cannot choose among them.
            is_union = len({at.position.in_model for at in matching} - {()}) > 1
            takes_all = is_union or bool(first.before and first.side)
        return [at for at in matching if takes_all or at.depth == nearest]

    def _with_sure_overrides(self, name: str, change: TextChange, at: Location) -> Location:
        """Keeps the points that each declaration passes, as any may be the one that is listed."""
        for one in self._declarations[name] if at.overrides else ():
            if one.node.is_tool and any(other.text is at.text for other in one.matching[change]):
                passed = {other.text for other in one.reached}
                at = replace(at, overrides=tuple(p for p in at.overrides if p.text in passed))
        return at

    def _choose(
        self, group: list[TextChange], found: list[Location], others: Sequence[Location] = ()
    ) -> Lookup:
        """Accepts one location, or one for each change if all get the same new text."""
        unique = list({(at.field, at.text): at for at in found}.values())
        unique = [at for at in unique if not self._tree.is_copy(at.node)] or unique
        if len(unique) == 1 or (len(unique) == len(group) and len({c.after for c in group}) == 1):
            return unique
        if unique:
            return f"it may be at {unique[0].where} or at {unique[1].where}"
        if others:
            what = "other text is written" if others[0].text else "it is computed"
            return f"{what} at {others[0].where}"
        return []


def _with_neighbors(at: Location, reached: list[Location]) -> Location:
    """Adds the texts that this one covers, and the points that could cover it."""
    beside = [one for one in reached if one.position.path == at.position.path]
    beside = [one for one in beside if one.position.side == at.position.side]
    hidden = at.field.covers() if at.field and at.field.covers else ()
    points = (one for one in beside if one.keyword == OVERRIDE and at.keyword == "description")
    return replace(
        at,
        covered=tuple(one for one in beside if one.field and one.text in hidden),
        overrides=tuple(
            one
            for one in points
            if isinstance(one.text, PlainText) and at.text in one.text.covers()
        ),
    )


def _has_own_place(at: Location, change: TextChange, changes: list[TextChange]) -> bool:
    """Returns whether another change is about this text, so that it cannot fill this place."""
    others = (one for one in changes if one is not change and one.matches(at))
    return any(c.path == change.path or not c.after or "$defs" in c.place.pointer for c in others)


def _computed(change: TextChange, fields: list[Location]) -> list[Location]:
    """Returns the one field that must give the text, if it can change whatever its value is."""
    if len({at.field for at in fields}) != 1 or not (field := fields[0].field) or not change.before:
        return []
    is_stale = all(at.text for at in fields)
    if is_stale or not field.override or (change.after and not field.is_constant):
        return []
    return [replace(fields[0], text=None, references=())]


def _in_context(
    at: Location,
    change: TextChange,
    reached: list[Location],
    hidden: list[Location],
    tree: SourceTree,
) -> Location:
    """Adds what lies around the text: other text below it, and a point where it is overridden."""
    points = [one for one in reached if not one.field and one.depth < at.depth]
    # A Field that is a parameter's default wins over its annotation.
    defaults = (v for one in points for n in one.node.children[1:] for v, _ in values(n, tree))
    points = [] if any(at.field in default.fields for default in defaults) else points
    is_on_property = change.place.pointer[-3:-2] == ("properties",)
    can_override = is_on_property and at.node.module.overrides_shared_text
    others = (one.field for one in reached if one.field and one.field is not at.field)
    withholders = tuple(field.withhold for field in others if field.withhold)
    below = [one for one in hidden if one.depth >= at.depth]
    return replace(
        at,
        fallback=points[0] if points and can_override else None,
        hides=next(iter(below), None),
        withholders=withholders,
    )
