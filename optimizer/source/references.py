"""From where a tool is declared to each text that it reaches, through schemas and constants."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from optimizer.source.nodes import (
    INPUT_KEYS,
    OUTPUT_KEYS,
    Definition,
    Entry,
    Node,
    Text,
    folded,
)
from optimizer.source.source_tree import Sources

Path = tuple[str, ...]
_NAMES_PROPERTIES = ("properties", "$defs", "definitions")
_STRUCTURE = {"items", "prefixitems", "anyof", "oneof", "allof", "additionalproperties", "not"}
_STRUCTURE |= {"schema", "content", "<<", "jsonschemaextra", "modelconfig", "default"}
_MOST_LINKS = 5  # From a name, through other names, to a string.


@dataclass(frozen=True)
class Spot:
    """Where in a tool."""

    side: str = ""
    """`inputSchema`, `outputSchema`, or nothing for the tool itself."""
    path: Path = ()
    in_model: Path = ()
    """The path from the nearest class, as `$defs` has it."""
    in_properties: bool = False

    def enter(self, node: Node) -> "Spot":
        spot, key = self, folded(node.key)
        if key and (node.is_property or self.in_properties or self._names_a_property(key)):
            inner = (*self.in_model, key) if self.in_model else ()
            spot = Spot(self.side or "inputSchema", (*self.path, key), inner)
        elif key in _NAMES_PROPERTIES:
            spot = replace(self, side=self.side or "inputSchema", in_properties=True)
        elif not self.side and key in (*INPUT_KEYS, *OUTPUT_KEYS, "schema"):
            spot = Spot("outputSchema" if key in OUTPUT_KEYS else "inputSchema")
        if node.model and len(spot.in_model) != 1:  # A base class is none.
            spot = replace(spot, side=spot.side or "inputSchema", in_model=(folded(node.model),))
        return spot

    def _names_a_property(self, key: str) -> bool:
        is_structure = key in _STRUCTURE or key in _NAMES_PROPERTIES or "/" in key or key.isdigit()
        return bool(self.side) and not is_structure


@dataclass(frozen=True)
class Site:
    keyword: str
    start: Node
    text: Text | None
    """None where it is computed, or is no string."""
    entry: Entry | None = None
    links: tuple[tuple[Node, Definition], ...] = ()
    """Each name on the way to the text, and what it stands for."""
    spot: Spot = Spot()
    depth: int = 0


def strings(
    node: Node, sources: Sources, links: tuple[tuple[Node, Definition], ...] = ()
) -> Iterator[tuple[Node, tuple[tuple[Node, Definition], ...]]]:
    """What it may stand for."""
    definitions = sources.definitions(node) if len(links) < _MOST_LINKS else []
    if not definitions:
        yield node, links
    for definition in definitions:
        yield from strings(definition.node, sources, (*links, (node, definition)))


def own_sites(node: Node, sources: Sources) -> Iterator[Site]:
    for entry in node.entries:
        for value, links in strings(entry.value, sources):
            yield Site(entry.keyword, entry.value, value.text, entry, links)
    for keyword, opening in node.openings.items():
        yield Site(keyword, node, opening)


def sites(declared: Node, paths: Collection[Path], sources: Sources) -> Iterator[Site]:
    """Breadth first. `paths` are those of the tool's schemas, beyond which any is like another."""
    level, seen, depth = [(declared, Spot())], set(), 0
    while level:
        deeper = []
        for node, spot in level:
            spot = spot.enter(node) if depth else spot.enter(replace(node, key=""))
            known = [path if path in paths else None for path in (spot.path, spot.in_model)]
            if (mark := (node, spot.side, spot.in_properties, *known)) in seen:
                continue
            seen.add(mark)
            if not spot.in_properties:
                yield from (
                    replace(one, spot=spot, depth=depth) for one in own_sites(node, sources)
                )
            inner = [*node.children, *(found.node for found in sources.definitions(node))]
            deeper += [(one, spot) for one in inner]
        level, depth = deeper, depth + 1
