"""Reads TypeScript and JavaScript, with zod schemas, and JSON."""

import re
from collections.abc import Sequence
from functools import partial

import tree_sitter_json
import tree_sitter_typescript

from optimizer.source.editor import CommaList
from optimizer.source.file import SourceFile
from optimizer.source.languages.tree_sitter_base import Syntax
from optimizer.source.languages.typescript import schemas as zod
from optimizer.source.languages.typescript.calls import Calls, nameless
from optimizer.source.languages.typescript.layout import JoiningEditor
from optimizer.source.languages.typescript.names import FUNCTIONS, REFERENCES, Code, Script
from optimizer.source.languages.typescript.objects import Objects
from optimizer.source.languages.typescript.properties import nodes_of
from optimizer.source.languages.typescript.unused import delete_unused
from optimizer.source.languages.typescript.writing import write_texts
from optimizer.source.nodes import Module, Node, PlainText
from optimizer.source.string_literals import StringToken, quoted, unescaped

_IMPORTS_SERVER = re.compile(rb"\bServer\b[^;\n]*@modelcontextprotocol/")
_WITHOUT_DESCRIBE = re.compile(rb"""["'](?:zod(?:/v4)?[/-]mini|valibot|[^"'\n]*typebox|arktype)""")
_MAY_DECLARE = re.compile(rb"descri|tool|instructions|server|schema|regist|\bz\d*\s*\.", re.I)


class TypeScript(Objects, Calls):
    exact_names = True

    def __init__(self, file: SourceFile) -> None:
        self.is_json = file.path.suffix == ".json"
        singles, doubles = (len(re.findall(rb"[(\[ ]" + q, file.data)) for q in (b"'", b'"'))
        self.quote = "'" if singles > doubles and not self.is_json else '"'
        self._servers = ["McpServer", *(["Server"] if _IMPORTS_SERVER.search(file.data) else [])]
        self._can_describe = not _WITHOUT_DESCRIBE.search(file.data)
        self._read: dict[Syntax, Node] = {}
        self._tokens: dict[Syntax, StringToken | None] = {}
        self._lists: dict[Syntax, CommaList] = {}
        self._points: dict[Syntax, PlainText | None] = {}
        has_markup = file.path.suffix in (".tsx", ".jsx")
        grammar = tree_sitter_typescript.language_typescript
        grammar = tree_sitter_typescript.language_tsx if has_markup else grammar
        super().__init__(file, tree_sitter_json.language() if self.is_json else grammar())
        if not self.is_json:
            self.editor = JoiningEditor(file, language=self.language)

    def read(self) -> None:
        """Waits for `link`: what an object is may depend on other files."""

    def link(self) -> None:
        self.visit(self.root)

    @classmethod
    def finish(cls, modules: Sequence[Module]) -> None:
        scripts = [module for module in modules if isinstance(module, Script)]
        write_texts(scripts)
        delete_unused(scripts)

    def token(self, syntax: Syntax) -> StringToken | None:
        if syntax.type not in ("string", "template_string") or syntax.has_error:
            return None
        if syntax not in self._tokens:
            self._tokens[syntax] = self._token(syntax)
        return self._tokens[syntax]

    def _token(self, syntax: Syntax) -> StringToken | None:
        is_template = syntax.type == "template_string"
        if is_template and any(one.type == "template_substitution" for one in syntax.children):
            return None
        source = self.source(syntax)
        try:
            value = unescaped(source[1:-1])
        except ValueError:
            return None
        return StringToken(*syntax.byte_range, value, partial(quoted, quote=source[0]))

    def visit(self, syntax: Syntax) -> Node:
        code = Code(self, syntax).at(syntax)
        if code.syntax not in self._read:
            self._read[code.syntax] = self._node(code)
        return self._read[code.syntax]

    def _node(self, code: Code) -> Node:
        syntax = code.syntax
        if token := self.token(syntax):
            return Node(self, syntax.start_byte, value=token.value)
        if code.type in REFERENCES:
            if owner := code.get("object"):
                self.visit(owner.syntax)
            return Node(self, syntax.start_byte, resolve=lambda: nameless(self._referred(code)))
        if code.type in (*FUNCTIONS, "statement_block", "program"):
            if code.type != "program" and not _MAY_DECLARE.search(
                self.file.data, *syntax.byte_range
            ):
                return Node(self, syntax.start_byte)  # As most functions of a bundle are.
            return self.visit_body(syntax)
        match code.type:
            case "object":
                return self._object(code)
            case "call_expression" | "new_expression":
                return self._call(code)
            case "class_body":
                return self._class(code)
            case "variable_declarator" | "enum_assignment":
                return self._variable(code)
            case "ternary_expression":
                self.visit(code.parts[0].syntax)
                return Node(self, syntax.start_byte, children=nodes_of(code.parts[1:]))
        return self.visit_children(syntax)

    def _referred(self, code: Code) -> list[Node]:
        is_whole = not code.step() and (owner := code.get("object")) and zod.is_schema(owner)
        return [*nodes_of(code.step() or (code.parts[:1] if is_whole else [])), *self._copies(code)]
