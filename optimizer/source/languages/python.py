"""Python: decorated and plain functions, pydantic models, calls and dicts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import tree_sitter_python

from optimizer.source.file import SourceFile, Unplaceable
from optimizer.source.languages.python_annotated import annotations, imports_for
from optimizer.source.languages.python_docstrings import Docstring
from optimizer.source.languages.python_strings import python_piece
from optimizer.source.languages.tree_sitter_base import Syntax, SyntaxModule, part, parts
from optimizer.source.nodes import Entry, Node
from optimizer.source.pending_edits import CommaList
from optimizer.source.string_literals import Piece, quoted

_TIDIES = ("dedent", "cleandoc", "strip", "lstrip", "rstrip")


class Python(SyntaxModule):
    wrappers = ("parenthesized_expression", "type", "decorator")

    def __init__(self, file: SourceFile) -> None:
        single = file.data.count(b"'") > len(re.findall(rb'(?<!")"(?!")', file.data))
        self._quoted = partial(quoted, quote="'" if single else '"')
        self._imports: dict[str, list[Syntax]] = defaultdict(list)
        # The official SDK lists a docstring whole. The others read its parameters.
        self._reads_args = not re.search(rb"^\s*from mcp\.server\b", file.data, re.M)
        # Options that are written out take the place of the low-level server's own.
        low_level = "InitializationOptions" if b"InitializationOptions(" in file.data else "Server"
        self._servers = ("FastMCP", "MCPServer", low_level)
        super().__init__(file, tree_sitter_python.language())

    def piece(self, syntax: Syntax) -> Piece | None:
        if syntax.type != "string" or any(c.type == "interpolation" for c in syntax.children):
            return None
        return python_piece(self.spelled(syntax), *syntax.byte_range)

    def on_import_from_statement(self, syntax: Syntax) -> Node:
        for name in syntax.children_by_field_name("name"):
            old, _, new = self.spelled(name).partition(" as ")
            self._imports[new or old].append(syntax)
            if new:
                self.uses[old] += 1
                self.define(new, Node(self, name.start_byte, refers_to=old), top_level=False)
        return Node(self, syntax.start_byte)

    def on_attribute(self, syntax: Syntax) -> Node:
        return self.member(part(syntax, "object"), part(syntax, "attribute"))

    def on_assignment(self, syntax: Syntax) -> Node:
        name, statement = self.spelled(part(syntax, "left")), syntax.parent or syntax
        home = statement.parent and statement.parent.parent
        in_class = home is not None and home.type == "class_definition"
        value = syntax.child_by_field_name("right")
        if in_class and syntax.child_by_field_name("type") and not (value and self.piece(value)):
            return self._property(name, syntax, value)
        if not value or "assignment" in (value.type, statement.type):  # Two names share it.
            return self.aside(value) if value else Node(self, syntax.start_byte)
        node = self.visit(value)
        self.define(name, node, in_class or not home, None if home else self.remover(statement))
        return self._property(name, syntax, None) if syntax.child_by_field_name("type") else node

    def on_dictionary(self, syntax: Syntax) -> Node:
        node, items, values = self.node(syntax.start_byte), self.comma_list(syntax), {}
        for index, item in enumerate(parts(syntax)):
            if item.type == "pair" and (key := self.piece(part(item, "key"))):
                values[key.value] = self.visit(part(item, "value"))
                self.hold(node, key.value, values[key.value], partial(items.remove, index))
            else:
                node.children.append(self.visit(item))
        self.hold_all(node, values)
        if node.declared or values.keys() & {"type", "anyOf", "enum", "$ref"}:
            self.offer(node, partial(self._add, items, f"{self._quoted('description')}: "))
        return node

    def on_call(self, syntax: Syntax) -> Node:
        callee, listed = part(syntax, "function"), part(syntax, "arguments")
        name, arguments = self.spelled(callee).rpartition(".")[2], parts(listed)
        owner = callee.child_by_field_name("object")
        if name in _TIDIES and (inner := owner if "strip" in name else next(iter(arguments), None)):
            return self.visit(inner)
        node, items = self.node(syntax.start_byte), self.comma_list(listed)
        node.children.append(self.visit(owner or callee))
        self.calls[name] += not owner
        for index, item in enumerate(arguments):
            if item.type == "keyword_argument":
                key, value = self.spelled(part(item, "name")), self.visit(part(item, "value"))
                self.hold(node, key, value, partial(items.remove, index))
                if key == "alias" and value.value:
                    node.names.append(value)
            else:
                node.children.append(self.visit(item))
        if re.search("tool$", name, re.I) and "call" not in name:
            node.names, node.declared = node.names or node.children[1:2], True
        if node.declared or name == "Field":
            self.offer(node, partial(self._add, items, "description="))
        elif name in self._servers and any(
            "mcp" in self.spelled(one)
            for one in self._imports[self.spelled(callee).split(".")[0]] or [callee]
        ):
            self.offer(node, partial(self._add, items, "instructions="), "instructions")
        return node

    def on_class_definition(self, syntax: Syntax) -> Node:
        node, body = self.node(syntax.start_byte), part(syntax, "body")
        node.model = self.spelled(part(syntax, "name"))
        node.names.append(self.called(node.model))
        self.define(node.model, node, top_level=True)
        for member in [*syntax.children_by_field_name("superclasses"), *parts(body)]:
            child = self.visit(member)
            node.children += [] if member.type.endswith("_definition") else [child]
            # A tool may be a class, with `name` and `description` as its attributes.
            key = (
                re.split(r"\W", self.spelled(member), maxsplit=1)[0]
                if member.type == "expression_statement"
                else ""
            )
            for defined in self.definitions.get(key, ()) if key in ("name", "description") else ():
                if defined.node.start > member.start_byte:
                    self.hold(node, key, defined.node, None)
        if docstring := self._docstring(body):
            text = Node(self, docstring.start, text=docstring)
            node.entries.append(Entry("description", text, partial(self._undocument, body)))
        return node

    def on_decorated_definition(self, syntax: Syntax) -> Node:
        inner = part(syntax, "definition")
        decorators = [self.visit(one) for one in parts(syntax) if one.type == "decorator"]
        if inner.type != "function_definition":
            return self.visit(inner)
        return self.on_function_definition(inner, decorators)

    def on_function_definition(self, syntax: Syntax, decorators: list[Node] | None = None) -> Node:
        node, body = self.node(syntax.start_byte), part(syntax, "body")
        name, docstring = self.spelled(part(syntax, "name")), self._docstring(body)
        self.define(name, node, top_level=True)
        marks = [d for d in decorators or () if d.declared or d.refers_to.endswith("tool")]
        node.children, node.declared = [*marks], bool(marks)
        plain = ("staticmethod", "classmethod", "property")
        node.function = name if all(d.refers_to in plain for d in decorators or ()) else ""
        node.names = [called for mark in marks for called in mark.names] or [self.called(name)]
        for mark in marks:
            mark.names = []  # The function is the tool, with its parameters.
        if all(entry.keyword != "description" for mark in marks for entry in mark.entries):
            if docstring:
                text = Node(self, docstring.start, text=docstring)
                node.entries.append(Entry("description", text, None))
            elif self.file.starts_line(body.start_byte):
                self.offer(node, partial(self._document, body))
        node.children += self._parameters(part(syntax, "parameters"), docstring)
        if returned := syntax.child_by_field_name("return_type"):
            node.children.append(self.under("outputSchema", self.visit(returned)))
        self.aside(body)
        return node

    def _parameters(self, syntax: Syntax, docstring: Docstring | None) -> Iterator[Node]:
        for one in parts(syntax):
            name = self.spelled(next(iter(parts(one)), one))
            node = self._property(name, one, one.child_by_field_name("value"))
            if documented := docstring and docstring.parameters.get(name):
                own = [entry for inner in _inside(node) for entry in inner.entries]
                if all(entry.keyword != "description" for entry in own):
                    text = Node(self, documented.start, text=documented)
                    node.entries.append(Entry("description", text, documented.write))
                elif self._reads_args:
                    _remove_too(node, documented.write)  # Or it would take the other's place.
            yield node

    def _property(self, name: str, syntax: Syntax, default: Syntax | None) -> Node:
        hint = syntax.child_by_field_name("type")
        values = [self.visit(one) for one in (hint, default) if one]
        node = self.under(name, *values, is_property=True)
        node.key = next((n.value for v in values[1:] for n in v.names if n.value), name)
        if hint and (notes := annotations(hint)):
            for note in filter(self.piece, notes[1:]):
                whole = (hint.start_byte, hint.end_byte, self.spelled(notes[0]))
                before = notes[notes.index(note) - 1].end_byte
                cut = whole if len(notes) == 2 else (before, note.end_byte, "")
                remove = partial(self.draft.replace, *cut)
                node.entries.append(Entry("description", self.visit(note), remove))
        if hint and not any(inner.openings for inner in _inside(node)):
            self.offer(node, partial(self._annotate, hint))
        return node

    def _docstring(self, body: Syntax) -> Docstring | None:
        first = parts(body)[:1]
        alone = first and first[0].type == "expression_statement" and len(parts(first[0])) == 1
        piece = self.piece(parts(first[0])[0]) if alone else None
        return Docstring(self.draft, piece) if piece else None

    def _document(self, body: Syntax, new: str) -> None:
        at, indent = body.start_byte, self.file.indent(body.start_byte)
        spelled = quoted(new, '"""').replace("\n", "\\n")
        self.draft.replace(at, at, f"{spelled}\n{indent}")

    def _undocument(self, body: Syntax) -> None:
        start, end = parts(body)[0].byte_range
        if len(parts(body)) == 1:
            return self.draft.replace(start, end, "pass")
        rest = self.file.data[end:]
        return self.draft.replace(start, end + len(rest) - len(rest.lstrip()))

    def _annotate(self, hint: Syntax, new: str) -> None:
        needs = {"Annotated": "typing", "Field": "pydantic"}
        if taken := [name for name in needs if name in self.definitions]:
            raise Unplaceable(f"it needs {needs[taken[0]]}'s {taken[0]}, and the file has its own")
        self.draft.splices += imports_for(hint, needs, self._imports, self.file)
        spelled = f"Annotated[{self.spelled(hint)}, Field(description={self._quoted(new)})]"
        self.draft.replace(*hint.byte_range, spelled)

    def _add(self, items: CommaList, label: str, new: str) -> None:
        items.add(label + self._quoted(new))


def _inside(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _inside(child)


def _remove_too(node: Node, also: Callable[[], None]) -> None:
    def both(remove: Callable[[], None]) -> None:
        remove()
        also()

    for inner in _inside(node):
        inner.entries = [
            Entry(e.keyword, e.value, partial(both, e.remove))
            if e.remove and e.keyword == "description"
            else e
            for e in inner.entries
        ]
