"""Reads Python: decorated and plain functions, pydantic models, calls and dicts."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import tree_sitter_python

from optimizer.source.file import SourceFile
from optimizer.source.languages.python_annotated import annotations, imports_for
from optimizer.source.languages.python_docstrings import Docstring
from optimizer.source.languages.tree_sitter_base import Syntax, TreeSitterModule, part, parts
from optimizer.source.nodes import Node, TextField
from optimizer.source.string_literals import StringToken, is_printable, quoted

_TRIMS = ("dedent", "cleandoc", "strip", "lstrip", "rstrip")
_STRING_START = re.compile(r"""([A-Za-z]*)("{3}|'{3}|["'])""")


class Python(TreeSitterModule):
    wrappers = ("parenthesized_expression", "type", "decorator")

    def __init__(self, file: SourceFile) -> None:
        single = file.data.count(b"'") > len(re.findall(rb'(?<!")"(?!")', file.data))
        self.quote = "'" if single else '"'
        self._imports: dict[str, list[Syntax]] = defaultdict(list)
        # The official SDK lists a docstring whole. Other frameworks parse its parameters.
        self._reads_args = not re.search(rb"^\s*from mcp\.server\b", file.data, re.M)
        # Explicit InitializationOptions override the instructions of the low-level Server.
        low_level = "InitializationOptions" if b"InitializationOptions(" in file.data else "Server"
        self._servers = ("FastMCP", "MCPServer", low_level)
        super().__init__(file, tree_sitter_python.language())

    def token(self, syntax: Syntax) -> StringToken | None:
        if syntax.type != "string" or any(c.type == "interpolation" for c in syntax.children):
            return None
        source = self.source(syntax)
        if not (start := _STRING_START.match(source)) or set(start[1].lower()) & set("bt"):
            return None
        prefix, quote = re.sub("[fF]", "", start[1]), start[2]
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of unknown escapes.
                value = ast.literal_eval(prefix + source[start.start(2) :])
        except (SyntaxError, ValueError):
            return None
        if prefix != start[1]:
            value = value.replace("{{", "{").replace("}}", "}")
        render = partial(_literal, "r" in prefix.lower(), quote)
        return StringToken(*syntax.byte_range, value, render)

    def on_import_from_statement(self, syntax: Syntax) -> Node:
        for name in syntax.children_by_field_name("name"):
            old, _, new = self.source(name).partition(" as ")
            self._imports[new or old].append(syntax)
            if new:
                self.define_alias(old, new, name.start_byte)
        return Node(self, syntax.start_byte)

    def on_attribute(self, syntax: Syntax) -> Node:
        return self.member(part(syntax, "object"), part(syntax, "attribute"))

    def on_assignment(self, syntax: Syntax) -> Node:
        name, statement = self.source(part(syntax, "left")), syntax.parent or syntax
        home = statement.parent and statement.parent.parent
        in_class = home is not None and home.type == "class_definition"
        value = syntax.child_by_field_name("right")
        if in_class and syntax.child_by_field_name("type") and not (value and self.token(value)):
            return self._property(name, syntax, value)
        if not value or "assignment" in (value.type, statement.type):  # Two names share it.
            return self.visit_body(value) if value else Node(self, syntax.start_byte)
        node = self.visit(value)
        self.define(name, node, in_class or not home, None if home else self.remover(statement))
        return self._property(name, syntax, None) if syntax.child_by_field_name("type") else node

    def on_dictionary(self, syntax: Syntax) -> Node:
        node, items, values = self.new_node(syntax.start_byte), self.comma_list(syntax), {}
        for index, item in enumerate(parts(syntax)):
            if item.type == "pair" and (key := self.token(part(item, "key"))):
                values[key.value] = self.visit(part(item, "value"))
                self.add_pair(node, key.value, values[key.value], partial(items.remove, index))
            else:
                node.children.append(self.visit(item))
        self.read_schema_keys(node, values)
        if node.is_tool or values.keys() & {"type", "anyOf", "enum", "$ref"}:
            label = quoted("description", self.quote)
            self.allow_insert(node, partial(self.add_item, items, label + ": {}"))
        return node

    def on_call(self, syntax: Syntax) -> Node:
        callee, listed = part(syntax, "function"), part(syntax, "arguments")
        name, arguments = self.source(callee).rpartition(".")[2], parts(listed)
        owner = callee.child_by_field_name("object")
        if name in _TRIMS and (inner := owner if "strip" in name else next(iter(arguments), None)):
            return self.visit(inner)
        node, items = self.new_node(syntax.start_byte), self.comma_list(listed)
        node.children.append(self.visit(owner or callee))
        self.calls[name] += not owner
        for index, item in enumerate(arguments):
            if item.type == "keyword_argument":
                key, value = self.source(part(item, "name")), self.visit(part(item, "value"))
                self.add_pair(node, key, value, partial(items.remove, index))
                if key == "alias" and value.value:
                    node.names.append(value)
            else:
                node.children.append(self.visit(item))
        if re.search("tool$", name, re.I) and "call" not in name:
            node.names, node.is_tool = node.names or node.children[1:2], True
        if node.is_tool or name == "Field":
            self.allow_insert(node, partial(self.add_item, items, "description={}"))
        elif name in self._servers and any(
            "mcp" in self.source(one)
            for one in self._imports[self.source(callee).split(".")[0]] or [callee]
        ):
            add = partial(self.add_item, items, "instructions={}")
            self.allow_insert(node, add, "instructions")
        return node

    def on_class_definition(self, syntax: Syntax) -> Node:
        node, body = self.new_node(syntax.start_byte), part(syntax, "body")
        node.model = self.source(part(syntax, "name"))
        node.names.append(self.name_node(node.model))
        self.define(node.model, node, top_level=True)
        for member in [*syntax.children_by_field_name("superclasses"), *parts(body)]:
            child = self.visit(member)
            node.children += [] if member.type.endswith("_definition") else [child]
            # A tool may be a class, with `name` and `description` as its attributes.
            is_statement = member.type == "expression_statement"
            if is_statement and (key := re.match(r"(name|description)\b", self.source(member))):
                for defined in self.definitions.get(key[0], ()):
                    if defined.node.start > member.start_byte:
                        self.add_pair(node, key[0], defined.node)
        if docstring := self._docstring(body):
            text = Node(self, docstring.start, text=docstring)
            remove = partial(self._drop_docstring, body)
            node.fields.append(TextField("description", text, [remove]))
        return node

    def on_decorated_definition(self, syntax: Syntax) -> Node:
        inner = part(syntax, "definition")
        decorators = [self.visit(one) for one in parts(syntax) if one.type == "decorator"]
        if inner.type != "function_definition":
            return self.visit(inner)
        return self.on_function_definition(inner, decorators)

    def on_function_definition(self, syntax: Syntax, decorators: Sequence[Node] = ()) -> Node:
        node, body = self.new_node(syntax.start_byte), part(syntax, "body")
        name, docstring = self.source(part(syntax, "name")), self._docstring(body)
        self.define(name, node, top_level=True)
        tools = [d for d in decorators if d.is_tool or d.refers_to.endswith("tool")]
        node.children, node.is_tool = [*tools], bool(tools)
        plain = ("staticmethod", "classmethod", "property")
        node.plain_function = name if all(d.refers_to in plain for d in decorators) else ""
        node.names = [given for tool in tools for given in tool.names] or [self.name_node(name)]
        for decorator in tools:
            decorator.names = []  # The function is the tool, as it has the parameters.
        if all(field.keyword != "description" for tool in tools for field in tool.fields):
            if docstring:
                text = Node(self, docstring.start, text=docstring)
                node.fields.append(TextField("description", text, []))
            elif self.file.starts_line(body.start_byte):
                self.allow_insert(node, partial(self._add_docstring, body))
        node.children += self._parameters(part(syntax, "parameters"), docstring)
        if returned := syntax.child_by_field_name("return_type"):
            node.children.append(self.keyed("outputSchema", self.visit(returned)))
        self.visit_body(body)
        return node

    def _parameters(self, syntax: Syntax, docstring: Docstring | None) -> Iterator[Node]:
        for one in parts(syntax):
            name = self.source(next(iter(parts(one)), one))
            node = self._property(name, one, one.child_by_field_name("value"))
            if docstring and (documented := docstring.parameter(name)):
                own = [f for n in _walk(node) for f in n.fields if f.keyword == "description"]
                if not own:
                    text = Node(self, docstring.start, text=documented)
                    node.fields.append(TextField("description", text, [documented.write]))
                # Once the annotation's text is removed, the docstring's would be listed instead.
                for field in own if self._reads_args else ():
                    if field.removers:
                        field.removers.append(documented.write)
            yield node

    def _property(self, name: str, syntax: Syntax, default: Syntax | None) -> Node:
        hint = syntax.child_by_field_name("type")
        values = [self.visit(one) for one in (hint, default) if one]
        node = self.keyed(name, *values, is_property=True)
        node.key = next((n.value for v in values[1:] for n in v.names if n.value), name)
        if hint and (metadata := annotations(hint)):
            for item in filter(self.token, metadata[1:]):
                whole = (hint.start_byte, hint.end_byte, self.source(metadata[0]))
                before = metadata[metadata.index(item) - 1].end_byte
                cut = whole if len(metadata) == 2 else (before, item.end_byte, "")
                remove = partial(self.editor.replace, *cut)
                node.fields.append(TextField("description", self.visit(item), [remove]))
        if hint and not any(inner.insertion_points for inner in _walk(node)):
            self.allow_insert(node, partial(self._annotate, hint))
        return node

    def _docstring(self, body: Syntax) -> Docstring | None:
        first = parts(body)[:1]
        alone = first and first[0].type == "expression_statement" and len(parts(first[0])) == 1
        token = self.token(parts(first[0])[0]) if alone else None
        return Docstring(self.editor, token) if token else None

    def _add_docstring(self, body: Syntax, new: str) -> None:
        at, indent = body.start_byte, self.file.indent(body.start_byte)
        source = quoted(new, '"""').replace("\n", "\\n")
        self.editor.replace(at, at, f"{source}\n{indent}")

    def _drop_docstring(self, body: Syntax) -> None:
        start, end = parts(body)[0].byte_range
        if len(parts(body)) == 1:
            return self.editor.replace(start, end, "pass")
        rest = self.file.data[end:]
        return self.editor.replace(start, end + len(rest) - len(rest.lstrip()))

    def _annotate(self, hint: Syntax, new: str) -> None:
        self.editor.splices += imports_for(hint, self._imports, self.definitions, self.file)
        source = f"Annotated[{self.source(hint)}, Field(description={quoted(new, self.quote)})]"
        self.editor.replace(*hint.byte_range, source)


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _walk(child)


def _literal(raw: bool, quote: str, text: str) -> str:
    fits = text.isascii() and is_printable(text) and (len(quote) == 3 or "\n" not in text)
    if raw and fits and quote[0] not in text and not text.endswith("\\"):
        return f"r{quote}{text}{quote}"
    return quoted(text, quote)
