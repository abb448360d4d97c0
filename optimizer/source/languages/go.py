"""Go, as the official SDK and mcp-go are used: struct literals, options and struct tags."""

import re
from dataclasses import dataclass
from functools import partial

import tree_sitter_go

from optimizer.source.file import SourceFile, Unplaceable
from optimizer.source.languages.tree_sitter_base import Syntax, SyntaxModule, part, parts
from optimizer.source.nodes import Entry, Node
from optimizer.source.pending_edits import Draft
from optimizer.source.string_literals import Piece, alike, is_printable, quoted, unescaped

_OPTIONS = {
    "WithDescription": "description",
    "Description": "description",
    "Title": "title",
    "WithTitleAnnotation": "title",
    "WithInstructions": "instructions",
}
_PROPERTY = re.compile(r"With(?:String|Number|Integer|Boolean|Object|Array|Any)")
_TAG = re.compile(r' ?\b(json|jsonschema|jsonschema_description):"((?:[^"\\]|\\.)*)"')


def _raw(text: str) -> str:
    return f"`{text}`" if "`" not in text and is_printable(text) else quoted(text)


@dataclass(frozen=True, eq=False)
class _Tag:
    """The description among a struct field's tags."""

    draft: Draft
    tags: Piece
    found: re.Match[str]

    def says(self, listed: str) -> bool:
        return alike(unescaped(self.found[2]), listed)

    def write(self, listed: str = "", new: str = "") -> None:
        before, after = self.tags.value[: self.found.start()], self.tags.value[self.found.end() :]
        value = before + _tag(self.found[1], new) + after
        self.draft.replace(self.tags.start, self.tags.end, self.tags.spell(value.strip()))


def _tag(key: str, text: str) -> str:
    if key == "jsonschema" and re.match(r"[^ \t\n]*=", text):
        raise Unplaceable("the Go SDK refuses a jsonschema tag that starts with WORD=")
    return f" {key}:{quoted(text)}" if text else ""


class Go(SyntaxModule):
    wrappers = ("parenthesized_expression", "literal_element")
    refuses_unused_names = True

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file, tree_sitter_go.language())

    def piece(self, syntax: Syntax) -> Piece | None:
        if syntax.type == "raw_string_literal":
            return Piece(*syntax.byte_range, self.spelled(syntax)[1:-1], _raw)
        if syntax.type != "interpreted_string_literal" or syntax.has_error:
            return None
        return Piece(*syntax.byte_range, unescaped(self.spelled(syntax)[1:-1]), quoted)

    on_block = SyntaxModule.aside
    on_type_identifier = SyntaxModule.on_identifier

    def on_selector_expression(self, syntax: Syntax) -> Node:
        return self.member(part(syntax, "operand"), part(syntax, "field"))

    def on_const_spec(self, syntax: Syntax) -> Node:
        left, right = syntax.child_by_field_name("left"), syntax.child_by_field_name("right")
        home = syntax.parent and syntax.parent.parent
        is_local = bool(left) or not (home and home.type in ("source_file", "var_declaration"))
        names = parts(left) if left else syntax.children_by_field_name("name")
        right = right or syntax.child_by_field_name("value")
        values = [*map(self.visit, parts(right) if right else ())]
        for name, value in zip(names, values, strict=False):
            self.define(self.spelled(name), value, top_level=not is_local)
        return Node(self, syntax.start_byte)

    on_var_spec = on_short_var_declaration = on_const_spec

    def on_type_spec(self, syntax: Syntax) -> Node:
        node = self.visit(part(syntax, "type"))
        node.model = self.spelled(part(syntax, "name"))
        self.define(node.model, node, top_level=True)
        return node

    def on_function_declaration(self, syntax: Syntax) -> Node:
        """A handler's types give its tool's schemas."""
        node = self.node(syntax.start_byte)
        for key, name in [("inputSchema", "parameters"), ("outputSchema", "result")]:
            if types := syntax.child_by_field_name(name):
                node.children.append(self.under(key, self.visit(types)))
        if body := syntax.child_by_field_name("body"):
            self.aside(body)
        if named := syntax.child_by_field_name("name"):
            self.define(self.spelled(named), node, top_level=True)
        return node

    on_method_declaration = on_func_literal = on_function_declaration

    def on_parameter_declaration(self, syntax: Syntax) -> Node:
        return self.visit(part(syntax, "type"))

    def on_field_declaration(self, syntax: Syntax) -> Node:
        inner, name = self.visit(part(syntax, "type")), syntax.child_by_field_name("name")
        tags = (tag := syntax.child_by_field_name("tag")) and self.piece(tag)
        if not (name and tags):
            return self.under(self.spelled(name), inner, is_property=True) if name else inner
        found = {match[1]: match for match in _TAG.finditer(tags.value)}
        key = found["json"][2].partition(",")[0] if "json" in found else ""
        node = self.under(key or self.spelled(name), inner, is_property=True)
        if described := found.get("jsonschema_description") or found.get("jsonschema"):
            text = _Tag(self.draft, tags, described)
            node.entries.append(Entry("description", Node(self, tags.start, text=text), text.write))
        label = "jsonschema_description" if b"mcp-go" in self.file.data else "jsonschema"

        def add(new: str) -> None:
            self.draft.replace(tags.start, tags.end, tags.spell(tags.value + _tag(label, new)))

        self.offer(node, add)
        return node

    def on_literal_value(self, syntax: Syntax) -> Node:
        node, items, keys = self.node(syntax.start_byte), self.comma_list(syntax), set()
        for index, item in enumerate(parts(syntax)):
            if item.type != "keyed_element":
                node.children.append(self.visit(item))
                continue
            name, value = parts(item)
            keys.add(self.spelled(name))
            key = self.spelled(name).strip('"`')
            self.hold(node, key, self.visit(value), partial(items.remove, index))
        kind = self.spelled(syntax.prev_sibling) if syntax.prev_sibling else ""
        node.declared |= kind.endswith("Tool")
        if kind == "mcp.ServerOptions":
            self.offer(node, lambda new: items.add(f"Instructions: {quoted(new)}"), "instructions")
        elif kind.endswith("Tool") or keys & {"Type", '"type"'}:
            label = '"description"' if '"type"' in keys else "Description"
            self.offer(node, lambda new: items.add(f"{label}: {quoted(new)}"))
        return node

    def on_call_expression(self, syntax: Syntax) -> Node:
        package, dot, name = self.spelled(part(syntax, "function")).rpartition(".")
        listed = part(syntax, "arguments")
        node, items = self.node(syntax.start_byte), self.comma_list(listed)
        self.visit(part(syntax, "function"))
        for index, argument in enumerate(parts(listed)):
            callee = argument.child_by_field_name("function")
            keyword = callee and _OPTIONS.get(self.spelled(callee).rpartition(".")[2])
            if keyword and (given := parts(part(argument, "arguments"))):
                value = self.visit(given[0])
                node.entries.append(Entry(keyword, value, partial(items.remove, index)))
            else:
                node.children.append(self.visit(argument))
        first = node.children[:1]

        def add(option: str, new: str) -> None:
            if any(argument.type == "variadic_argument" for argument in parts(listed)):
                raise Unplaceable(
                    f"no option can follow the spread at {self.file.where(node.start)}"
                )
            items.add(f"{package}{dot}{option}({quoted(new)})")

        if name == "NewTool":
            node.names, node.declared = first, True
            self.offer(node, partial(add, "WithDescription"))
        elif name == "NewMCPServer":
            self.offer(node, partial(add, "WithInstructions"), "instructions")
        elif name == "NewServer" and package == "mcp" and self.spelled(listed).endswith(" nil)"):
            last = parts(listed)[-1]

            def give_options(new: str) -> None:
                self.draft.replace(
                    *last.byte_range, f"&mcp.ServerOptions{{Instructions: {quoted(new)}}}"
                )

            self.offer(node, give_options, "instructions")
        elif name == "AddTool":
            node.names = [called for child in node.children for called in _names(child)]
        elif name == "Properties":
            node.key = "properties"
        elif _PROPERTY.fullmatch(name) and first and first[0].value:
            node.key, node.is_property = first[0].value, True
            self.offer(node, partial(add, "Description"))
        return node


def _names(node: Node) -> list[Node]:
    """Of the tool that this argument is, or stands for."""
    if node.names:
        return node.names
    defined = (found.node for found in node.module.definitions.get(node.refers_to, ()))
    inner = [*node.children, *(one for one in defined if one.start < node.start and not one.model)]
    return [name for one in inner if not one.key for name in _names(one)]
