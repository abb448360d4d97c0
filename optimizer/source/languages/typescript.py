"""Reads TypeScript and JavaScript, with zod schemas, and JSON."""

import re
from functools import partial

import tree_sitter_json
import tree_sitter_typescript

from optimizer.source.file import SourceFile, Splice, fold_name
from optimizer.source.languages.tree_sitter_base import Syntax, TreeSitterModule, part, parts
from optimizer.source.nodes import INPUT_KEYS, OUTPUT_KEYS, Node, TextField
from optimizer.source.string_literals import StringToken, quoted, unescaped

_TAKES_A_SHAPE = ("object", "strictObject", "looseObject", "extend")
_ZOD = re.compile(r"(?:z|zod)\s*\.")
_IMPORTS_SERVER = re.compile(rb"\bServer\b[^;\n]*@modelcontextprotocol/")
_WITHOUT_DESCRIBE = re.compile(rb"zod(?:/v4)?[/-]mini|valibot|typebox|arktype")
_MAY_BE_ZOD = ("call_expression", "identifier", "member_expression")


class TypeScript(TreeSitterModule):
    wrappers = ("parenthesized_expression", "as_expression", "satisfies_expression")

    def __init__(self, file: SourceFile) -> None:
        self._is_json = file.path.suffix == ".json"
        singles, doubles = file.data.count(b"'"), file.data.count(b'"')
        self.quote = "'" if singles > doubles and not self._is_json else '"'
        self._servers = ["McpServer", *(["Server"] if _IMPORTS_SERVER.search(file.data) else [])]
        self._can_describe = not _WITHOUT_DESCRIBE.search(file.data)
        has_markup = file.path.suffix in (".tsx", ".jsx")
        grammar = tree_sitter_typescript.language_typescript
        grammar = tree_sitter_typescript.language_tsx if has_markup else grammar
        super().__init__(file, tree_sitter_json.language() if self._is_json else grammar())

    def token(self, syntax: Syntax) -> StringToken | None:
        if syntax.type not in ("string", "template_string") or syntax.has_error:
            return None
        if any(child.type == "template_substitution" for child in syntax.children):
            return None
        source = self.source(syntax)
        try:
            value = unescaped(source[1:-1])
        except ValueError:
            return None
        return StringToken(*syntax.byte_range, value, partial(quoted, quote=source[0]))

    on_statement_block = TreeSitterModule.visit_body
    on_shorthand_property_identifier = TreeSitterModule.on_identifier

    def on_import_statement(self, syntax: Syntax) -> Node:
        for name, alias in re.findall(r"(\w+) as (\w+)", self.source(syntax)):
            self.define_alias(name, alias, syntax.start_byte)
        return Node(self, syntax.start_byte)

    def on_member_expression(self, syntax: Syntax) -> Node:
        return self.member(part(syntax, "object"), part(syntax, "property"))

    def on_variable_declarator(self, syntax: Syntax) -> Node:
        if not (value := syntax.child_by_field_name("value")):
            return Node(self, syntax.start_byte)
        name, statement = self.source(part(syntax, "name")), syntax.parent or syntax
        home = statement.parent.type if statement.parent else ""
        alone = home == "program" and len(parts(statement)) == 1
        node = self.new_node(syntax.start_byte)
        node.names, node.children = [self.name_node(name)], [self.visit(value)]
        top_level = home in ("program", "export_statement") or statement.type == "enum_body"
        self.define(name, node.children[0], top_level, self.remover(statement) if alone else None)
        return node

    on_enum_assignment = on_public_field_definition = on_variable_declarator

    def on_class_body(self, syntax: Syntax) -> Node:
        """A tool may be a class, with `name` and `description` as its fields."""
        node = self.new_node(syntax.start_byte)
        for member in parts(syntax):
            read = self.visit(member)
            if member.type == "public_field_definition" and read.children:
                self.add_pair(node, self.source(part(member, "name")), read.children[0])
        return node

    def on_object(self, syntax: Syntax) -> Node:
        node, items, values = self.new_node(syntax.start_byte), self.comma_list(syntax), {}
        is_shape, quoted_keys = self._is_shape(syntax), self._is_json
        for index, item in enumerate(parts(syntax)):
            if item.type not in ("pair", "shorthand_property_identifier"):
                node.children.append(self.visit(item))
                continue
            name = item.child_by_field_name("key") or item
            value = item.child_by_field_name("value") or item
            key = token.value if (token := self.token(name)) else self.source(name)
            quoted_keys |= bool(token) and key.isidentifier()
            if is_shape and value.type != "object" and not self.token(value):
                node.children.append(self._property(key, value))
            else:
                values[key] = self.visit(value)
                self.add_pair(node, key, values[key], partial(items.remove, index))
                if key.isupper():  # A table of names or texts.
                    self.define(key, values[key], top_level=True)
        self.read_schema_keys(node, values)
        keys = {fold_name(key) for key in values}
        if self._is_json or keys & {"type", "anyof", "enum", "$ref", "title", *INPUT_KEYS}:
            label = '"description"' if quoted_keys else "description"
            self.allow_insert(node, partial(self.add_item, items, f"{label}: {{}}"))
        return node

    def on_call_expression(self, syntax: Syntax) -> Node:
        callee = syntax.child_by_field_name("function") or part(syntax, "constructor")
        listed = syntax.child_by_field_name("arguments")
        if not listed or listed.type != "arguments":
            return self.visit_children(syntax)
        is_method = callee.type == "member_expression"
        is_server = self.source(callee) in self._servers
        name = self.source(part(callee, "property") if is_method else callee)
        if is_method and name == "trim":
            return self.visit(part(callee, "object"))
        node, items = self.new_node(syntax.start_byte), self.comma_list(listed)
        arguments = [*map(self.visit, parts(listed))]
        node.children = [self.visit(part(callee, "object") if is_method else callee), *arguments]
        if is_method and name == "describe" and arguments:
            start = (part(callee, "property").prev_sibling or callee).start_byte
            before = part(callee, "object").end_byte
            deletion = Splice(before, syntax.end_byte)
            if self.file.data[before:start].strip():  # A comment, which stays.
                deletion = self.file.deletion(start, syntax.end_byte)
            remove = partial(self.editor.splices.append, deletion)
            node.fields.append(TextField("description", arguments[0], [remove]))
        elif re.search("tool$", name, re.I) and "call" not in name.lower() and arguments:
            node.names, node.is_tool = arguments[:1], True
            if len(arguments) > 2 and parts(listed)[1].type != "object":
                node.fields.append(TextField("description", arguments[1], []))
            elif name == "tool" and len(arguments) > 1:
                self.allow_insert(node, partial(self._insert, parts(listed)[0].end_byte, ", {}"))
        elif is_server and len(arguments) == 1:
            add = partial(self.add_item, items, "{{ instructions: {} }}")
            self.allow_insert(node, add, "instructions")
        elif is_server and arguments and parts(listed)[1].type == "object":
            add = partial(self.add_item, self.comma_list(parts(listed)[1]), "instructions: {}")
            self.allow_insert(arguments[1], add, "instructions")
        return node

    on_new_expression = on_call_expression

    def _is_shape(self, syntax: Syntax) -> bool:
        """Returns whether an object is a zod shape: parameter names with their schemas."""
        values = [part(item, "value") for item in parts(syntax) if item.type == "pair"]
        keys = {fold_name(self.source(part(i, "key"))) for i in parts(syntax) if i.type == "pair"}
        if keys & {*INPUT_KEYS, *OUTPUT_KEYS, "schema"} and keys & {"description", "title", "name"}:
            zods = sum(bool(_ZOD.match(self.source(value))) for value in values)
            is_tool = any(map(self.token, values)) or keys & {*OUTPUT_KEYS, "inputschema"}
            return zods > 1 and not is_tool
        call = syntax.parent and syntax.parent.parent
        callee = call and call.child_by_field_name("function")
        if callee and self.source(callee).rpartition(".")[2] in _TAKES_A_SHAPE:
            return True
        return any(_ZOD.match(self.source(value)) for value in values)

    def _property(self, key: str, value: Syntax) -> Node:
        node = self.keyed(key, self.visit(value), is_property=True)
        is_short = value.type == "shorthand_property_identifier"
        if self._can_describe and (is_short or value.type in _MAY_BE_ZOD):
            form = (f": {key}" if is_short else "") + ".describe({})"
            self.allow_insert(node, partial(self._insert, value.end_byte, form))
        return node

    def _insert(self, at: int, form: str, new: str) -> None:
        self.editor.replace(at, at, form.format(quoted(new, self.quote)))
