"""What a reader makes of a file, in the same form for every language."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from optimizer.source.file import SourceFile, fold
from optimizer.source.pending_edits import Draft
from optimizer.surface.schema import PROSE_KEYWORDS

_KEYWORDS = {word: word for word in (*PROSE_KEYWORDS, "instructions")} | {"summary": "description"}
NAME_KEYS = ("name", "operationid")
INPUT_KEYS = ("inputschema", "parameters", "argsschema", "paramsjsonschema", "requestbody")
OUTPUT_KEYS = ("outputschema", "responses")


def folded(name: str) -> str:
    return fold(name.encode(errors="replace")).decode()


def keyword_of(key: str) -> str | None:
    return _KEYWORDS.get(key.lower())


class Text(Protocol):
    """Somewhere that text is written, or could be."""

    @property
    def draft(self) -> Draft: ...

    def says(self, listed: str) -> bool: ...

    def write(self, listed: str, new: str) -> None: ...


@dataclass(frozen=True, eq=False)
class Opening:
    """Where a description can be added."""

    draft: Draft
    add: Callable[[str], None]

    def says(self, listed: str) -> bool:
        return not listed

    def write(self, listed: str, new: str) -> None:
        self.add(new)


@dataclass(frozen=True, eq=False)
class Entry:
    """A keyword that holds prose, such as `description=`."""

    keyword: str
    value: "Node"
    remove: Callable[[], None] | None


@dataclass(eq=False)
class Node:
    """A call, an object, a function, a class, a property or a string."""

    module: "Module"
    start: int
    key: str = ""
    """Under which its parent holds it."""
    is_property: bool = False
    """If not set, its key and where it stands decide."""
    names: list["Node"] = field(default_factory=list)
    """What it calls itself. Each is a string, or leads to one."""
    model: str = ""
    """The name that it has under `$defs`."""
    declared: bool = False
    """It is registered as a tool, and not only named like one."""
    function: str = ""
    """Its name in the code, if it is a function that nothing marks as a tool."""
    children: list["Node"] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    openings: dict[str, Opening] = field(default_factory=dict)
    """By keyword."""
    refers_to: str = ""
    text: Text | None = None
    value: str | None = None
    """Of a string."""


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    node: Node
    top_level: bool
    remove: Callable[[], None] | None = None


class Module:
    """A file, read. Each language fills one in."""

    refuses_unused_names = False

    def __init__(self, file: SourceFile) -> None:
        self.file, self.draft = file, Draft(file)
        self.nodes: list[Node] = []
        self.definitions: dict[str, list[Definition]] = defaultdict(list)
        self.uses: Counter[str] = Counter()
        """How often each name is read."""
        self.calls: Counter[str] = Counter()
        """How many of those are calls."""
        self.faults = 0
        """Syntax errors. A patch must add none."""

    def node(self, start: int) -> Node:
        self.nodes.append(Node(self, start))
        return self.nodes[-1]

    def called(self, name: str) -> Node:
        return Node(self, 0, value=name)

    def under(self, key: str, *values: Node, is_property: bool = False) -> Node:
        node = self.node(values[0].start if values else 0)
        node.key, node.is_property, node.children = key, is_property, list(values)
        node.names.append(self.called(key))
        return node

    def hold(self, parent: Node, key: str, value: Node, remove: Callable[[], None] | None) -> None:
        """A key and its value, in an object or a call."""
        if keyword := keyword_of(key):
            parent.entries.append(Entry(keyword, value, remove))
        if folded(key) in NAME_KEYS:
            parent.names.append(value)
        parent.declared |= folded(key) in (*INPUT_KEYS, "operationid")
        if value.value is None:
            parent.children.append(self.under(key, value))

    def hold_all(self, parent: Node, values: dict[str, Node]) -> None:
        """What JSON Schema and OpenAPI say with several keys together."""
        if "$ref" in values and (pointer := values["$ref"].value):
            parent.refers_to = pointer.rpartition("/")[2]
        if "in" in values and "name" in values and (name := values["name"].value):
            parent.key, parent.is_property = name, True
        for key in ("$defs", "definitions", "schemas", "parameters", "requestBodies"):
            for child in values[key].children if key in values else ():
                if child.key and not child.is_property:
                    child.children[0].model = child.key
                    self.define(child.key, child.children[0], top_level=True)

    def define(
        self, name: str, node: Node, top_level: bool, remove: Callable[[], None] | None = None
    ) -> None:
        self.definitions[name].append(Definition(name, node, top_level, remove))

    def offer(self, node: Node, add: Callable[[str], None], keyword: str = "description") -> None:
        if all(entry.keyword != keyword for entry in node.entries):
            node.openings[keyword] = Opening(self.draft, add)
