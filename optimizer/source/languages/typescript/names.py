"""What an expression of TypeScript or JavaScript stands for, by scopes, imports and returns."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import tree_sitter

from optimizer.source.file import SourceFile
from optimizer.source.languages.tree_sitter_base import Syntax, TreeSitterModule, part, parts

if TYPE_CHECKING:
    from optimizer.source.languages.typescript.text import Text

FUNCTIONS = {"arrow_function", "function_expression", "function_declaration", "method_definition"}
REFERENCES = {"identifier", "shorthand_property_identifier"}
REFERENCES |= {"member_expression", "subscript_expression"}
TAKES_A_SHAPE = {"object", "strictObject", "looseObject", "extend", "safeExtend", "Object"}
SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json")

_WRAPPERS = {"parenthesized_expression", "as_expression", "satisfies_expression"}
_WRAPPERS |= {"non_null_expression", "await_expression", "sequence_expression"}
_CLASSES = {"class", "class_declaration", "abstract_class_declaration"}
_NAMED = {"function_declaration", "enum_declaration", *_CLASSES}
_SCOPES = {"program", "statement_block", "for_in_statement", "for_statement", "catch_clause"}
_PASS_MEMBERS_ON = {"freeze", "assign", "merge", "__importStar", "__toESM", *TAKES_A_SHAPE}
_MAX_STEPS = 12  # Ends cycles. Real schemas are a few names away from their tools.

Members = dict[str, list["Code"]]


class Code(NamedTuple):
    """Syntax, with the file that it is in."""

    script: "Script"
    syntax: Syntax

    @property
    def type(self) -> str:
        return self.syntax.type

    @property
    def source(self) -> str:
        return self.script.source(self.syntax)

    @property
    def key(self) -> str:
        """Its name as an object's key."""
        if self.type == "computed_property_name":
            return self.parts[0].string or self.source
        return token.value if (token := self.script.token(self.syntax)) else self.source

    @property
    def string(self) -> str | None:
        """The one plain string that it stands for."""
        found = self.values()
        token = found[0].script.token(found[0].syntax) if len(found) == 1 else None
        return token.value if token else None

    @property
    def parts(self) -> list["Code"]:
        known = self.script.parts
        if (found := known.get(self.syntax)) is None:
            found = known[self.syntax] = [self.at(child) for child in parts(self.syntax)]
        return found

    @property
    def arguments(self) -> list["Code"]:
        listed = self.get("arguments")
        return listed.parts if listed and listed.type == "arguments" else []

    @property
    def callee(self) -> "Code | None":
        return self.get("function") or self.get("constructor")

    @property
    def called(self) -> str:
        """The name of the function or method, if this is a call."""
        callee = self.callee
        return (callee.get("property") or callee).source if callee else ""

    @property
    def receiver(self) -> "Code | None":
        return callee.get("object") if (callee := self.callee) else None

    def at(self, syntax: Syntax) -> "Code":
        """Other syntax of the same file, without parentheses and type assertions."""
        while syntax.type in _WRAPPERS and parts(syntax):
            syntax = parts(syntax)[-1 if syntax.type == "sequence_expression" else 0]
        return Code(self.script, syntax)

    def get(self, field: str) -> "Code | None":
        return self.at(child) if (child := self.syntax.child_by_field_name(field)) else None

    def ancestors(self) -> Iterator["Code"]:
        syntax = self.syntax
        while parent := syntax.parent:
            yield Code(self.script, syntax := parent)

    def step(self) -> list["Code"] | None:
        """What it may stand for, one name or call away. None if it is a value as it stands."""
        known = self.script.steps
        if self.syntax not in known:
            known[self.syntax] = []
            known[self.syntax] = _step(self)
        return known[self.syntax]

    def values(self) -> list["Code"]:
        """All that it may stand for in the end, as far as the source tells."""
        found, level = [], [self]
        for _ in range(_MAX_STEPS):
            found += [code for code in level if code.step() is None]
            if not (level := [*dict.fromkeys(n for code in level for n in code.step() or ())]):
                break
        return found

    def members(self) -> Members:
        """The values in an object, class, enum, module or zod object, by key."""
        known = self.script.members
        if self.syntax not in known:
            known[self.syntax], merged = {}, defaultdict[str, list[Code]](list)
            for value in self.values():
                for key, codes in _members(value).items():
                    merged[key] += codes
            known[self.syntax] = dict(merged)
        return known[self.syntax]

    def returns(self) -> list["Code"]:
        body = self.get("body") if self.type in FUNCTIONS else None
        if not body or body.type != "statement_block":
            return [body] if body else []
        return [value for one in _within(body, "return_statement") for value in one.parts]

    def declaration(self) -> "Code | None":
        """The name that declares this identifier, in the nearest scope that has one."""
        for scope in self.ancestors():
            is_scope = scope.type in _SCOPES or scope.type in FUNCTIONS
            if is_scope and (found := self.script.declared_in(scope).get(self.source)):
                return found
        return None


class Script(TreeSitterModule):
    """A file's names. They are looked up on demand, so imports may form cycles."""

    is_json = False

    def __init__(self, file: SourceFile, grammar: object) -> None:
        # What is known of each expression so far.
        self.parts: dict[Syntax, list[Code]] = {}
        self.steps: dict[Syntax, list[Code] | None] = {}
        self.members: dict[Syntax, Members] = {}
        self.schemas: dict[Syntax, bool] = {}
        self.texts: dict[Syntax, Text] = {}
        self._scopes: dict[Syntax, dict[str, Code]] = {}
        self.language = tree_sitter.Language(grammar)
        super().__init__(file, grammar)

    @cached_property
    def _words(self) -> dict[bytes, list[int]]:
        found = defaultdict(list)
        for match in re.finditer(rb"[\w$\x80-\xff]+", self.file.data):
            found[match[0]].append(match.start())
        return found

    def declared_in(self, scope: Code) -> dict[str, Code]:
        if scope.syntax not in self._scopes:
            self._scopes[scope.syntax] = {name.source: name for name in _declared(scope)}
        return self._scopes[scope.syntax]

    def occurrences(self, name: str) -> Iterator[Code]:
        """Each identifier or key with this name."""
        word = name.encode()
        for start in self._words.get(word, ()):
            syntax = self.root.descendant_for_byte_range(start, start + len(word))
            if syntax and syntax.type.endswith(("identifier", "identifier_pattern")):
                yield Code(self, syntax)

    @cached_property
    def assignments(self) -> dict[str, list[tuple[Code, Code]]]:
        """Both sides of each `left = value`, by the source of the left."""
        found: dict[str, list[tuple[Code, Code]]] = defaultdict(list)
        query = tree_sitter.Query(self.language, "(assignment_expression) @one")
        for syntax in tree_sitter.QueryCursor(query).captures(self.root).get("one", ()):
            left, right = (Code(self, syntax).at(part(syntax, side)) for side in ("left", "right"))
            if right.source != "void 0" and right.type != "assignment_expression":
                found[left.source].append((left, right))
        return found

    def imported(self, specifier: str) -> list[Code]:
        """The file that an import names. An alias, such as `@/tools`, is matched by its end."""
        if specifier.startswith("."):
            stems = [os.path.normpath(self.file.path.parent / specifier)]
        else:
            end = "/" + _stem(re.sub(r"^[@~#$]\w*/|^#", "", specifier))
            paths = (str(path) for path in self.project.files if re.match("[@~#$]|src/", specifier))
            stems = [p for p in map(_stem, paths) if p.endswith((end, f"{end}/index"))]
            stems.sort(key=lambda stem: -len(os.path.commonpath([stem, self.file.path])))
        for stem in stems[:1]:
            endings = [inner + suffix for inner in ("", "/index") for suffix in SUFFIXES]
            for name in [stem, *(_stem(stem) + ending for ending in endings)]:
                if isinstance(script := self.project.module(Path(name)), Script):
                    return [Code(script, script.root)]
        return []


def _stem(path: str) -> str:
    return re.sub(r"\.[mc]?[jt]sx?$", "", path)


def _within(code: Code, kind: str) -> Iterator[Code]:
    """Searches the statements of a block, but not the functions in them."""
    for child in (Code(code.script, syntax) for syntax in parts(code.syntax)):
        if child.type == kind:
            yield child
        elif child.type.endswith(("statement", "block", "clause", "switch_body", "switch_case")):
            yield from _within(child, kind)


def _declared(code: Code) -> Iterator[Code]:
    if code.type in FUNCTIONS or code.type in ("for_in_statement", "catch_clause"):
        if pattern := code.get("parameters") or code.get("parameter") or code.get("left"):
            yield from _bound(pattern)
        return
    for statement in code.parts:
        statement = statement.get("declaration") or statement
        if statement.type in ("lexical_declaration", "variable_declaration"):
            yield from (name for one in statement.parts for name in _bound(one))
        elif statement.type == "import_statement":
            yield from _bound(statement.parts[0])
        elif statement.type in _NAMED and (name := statement.get("name")):
            yield name


def _bound(pattern: Code) -> Iterator[Code]:
    if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
        yield pattern
        return
    named = filter(None, map(pattern.get, ("alias", "name", "pattern", "left", "value")))
    inner = next(named, None)
    yield from (name for one in ([inner] if inner else pattern.parts) for name in _bound(one))


def _step(code: Code) -> list[Code] | None:
    operator = code.syntax.child_by_field_name("operator")
    match code.type:
        case "identifier" | "shorthand_property_identifier":
            name = code.declaration()
            return _value_of(name) if name else []
        case "member_expression" | "subscript_expression":
            return _member(code)
        case "this":
            return [one for one in code.ancestors() if one.type == "class_body"][:1]
        case "ternary_expression":
            return code.parts[1:]
        case "binary_expression" if operator and operator.type in ("||", "??", "&&"):
            return code.parts[operator.type == "&&" :]
        case "call_expression" if code.called in ("require", "import") and code.arguments:
            return code.script.imported(code.arguments[0].key)
        case "call_expression" if code.called == "__importDefault":
            return code.arguments
        case "call_expression" if code.callee:
            return [value for one in code.callee.values() for value in one.returns()] or None
        case "method_definition" if any(child.type == "get" for child in code.syntax.children):
            return code.returns()
    return None


def _value_of(name: Code) -> list[Code]:
    around = list(name.ancestors())
    home = around[0]
    if statement := next((one for one in around[:4] if one.type == "import_statement"), None):
        modules = name.script.imported(statement.at(part(statement.syntax, "source")).key)
        if home.type == "namespace_import":
            return modules
        key = imported.key if (imported := home.get("name")) else "default"
        return [value for module in modules for value in module.members().get(key, ())]
    if home.type in _NAMED:
        return [home]
    if home.type == "variable_declarator":
        assigned = name.script.assignments.get(name.source, ())
        is_constant = around[1].syntax.children[0].type == "const"
        later = [] if is_constant else [v for left, v in assigned if left.declaration() == name]
        return [*filter(None, [home.get("value")]), *later]
    if home.type in ("object_pattern", "pair_pattern"):
        whole = around[1 if home.type == "object_pattern" else 2]
        if whole.type == "variable_declarator" and (value := whole.get("value")):
            return value.members().get((home.get("key") or name).key, [])
    return []


def _member(code: Code) -> list[Code]:
    owner, index = code.at(part(code.syntax, "object")), code.get("index")
    key = index.string if index else code.at(part(code.syntax, "property")).source
    if owner.source in ("exports", "module.exports"):
        owner = Code(code.script, code.script.root)
    if key is None:
        return [value for values in owner.members().values() for value in values]
    if key == "shape":
        return [owner]
    if found := owner.members().get(key):
        return found
    # As in a compiled enum, or a static field.
    assigned = code.script.assignments.get(code.source, ()) if owner.step() else ()
    return [value for _, value in assigned if owner.type == "identifier"]


def _members(code: Code) -> Members:
    found: Members = {}
    if code.type == "program":
        return _exports(code)
    if code.type == "document":
        return {"default": code.parts} | code.parts[0].members() if code.parts else {}
    if code.type == "new_expression" and code.callee:
        return code.callee.members()
    if code.type == "call_expression":
        passed = code.arguments if code.called in _PASS_MEMBERS_ON else []
        for one in filter(None, [code.receiver, *passed]):
            found |= one.members()
        return found
    body = code.get("body") if code.type in _NAMED else code
    for item in body.parts if body and body.type in ("object", "class_body", "enum_body") else ():
        name = item.get("key") or item.get("name") or item
        if item.type == "spread_element":
            found |= item.parts[0].members()
        elif name.source == "constructor":
            found |= _assigned_to("this", item.at(part(item.syntax, "body")))
        elif value := item if item.type in (*FUNCTIONS, *REFERENCES) else item.get("value"):
            found[name.key] = [value]
    return found


def _assigned_to(owner: str, block: Code) -> Members:
    found = {}
    for one in _within(block, "assignment_expression"):
        left, right = one.parts[0], one.parts[-1]
        if re.fullmatch(rf"{owner}\.[\w$]+", left.source) and right.type != one.type:
            found[left.source.rpartition(".")[2]] = [right]
    return found


def _exports(program: Code) -> Members:
    script, found = program.script, _assigned_to(r"(?:module\.)?exports", program)
    for value in _assigned_to("module", program).get("exports", ()):
        found |= value.members()
    # What the TypeScript compiler makes of `export … from`.
    for call in _within(program, "call_expression"):
        if call.called == "__exportStar" and call.arguments:
            found |= call.arguments[0].members()
        elif call.called == "defineProperty" and len(given := call.arguments) == 3:
            found[given[1].key] = [
                v for f in given[2].members().get("get", ()) for v in f.returns()
            ]
    for statement in (one for one in program.parts if one.type == "export_statement"):
        origin = statement.get("source")
        modules = script.imported(origin.key) if origin else []
        theirs = modules[0].members() if modules else {}
        if default := statement.get("value"):
            found["default"] = [default]
        elif declaration := statement.get("declaration"):
            is_default = any(child.type == "default" for child in statement.syntax.children)
            for name in _declared(statement):
                found[name.source] = _value_of(name)
            found |= {"default": [declaration]} if is_default else {}
        elif statement.parts[0].type == "export_clause":
            for one in statement.parts[0].parts:
                name = one.parts[0]
                found[one.parts[-1].key] = theirs.get(name.key, []) if origin else [name]
        elif statement.parts[0].type == "namespace_export":
            found[statement.parts[0].parts[0].key] = modules
        else:
            found = theirs | found
    return found
