"""Reads Python's `Annotated[...]`, and adds the imports that a new one needs."""

import re
from collections.abc import Container, Mapping

from optimizer.source.file import CannotPatch, SourceFile, Splice
from optimizer.source.languages.tree_sitter_base import Syntax, part, parts


def annotations(hint: Syntax) -> list[Syntax]:
    """Returns the type and the metadata inside `Annotated[...]`, or nothing for another hint."""
    inner = parts(hint)[0] if parts(hint) else hint
    if not re.match(rb"(?:\w+\.)?Annotated\[", inner.text or b""):
        return []
    found = parts(parts(inner)[1]) if inner.type == "generic_type" else parts(inner)[1:]
    return [parts(one)[0] if one.type == "type" else one for one in found]


def imports_for(
    hint: Syntax, imports: Mapping[str, list[Syntax]], defined: Container[str], file: SourceFile
) -> list[Splice]:
    """Imports `Annotated` and `Field` before `hint`. `imports` has the file's own, by name."""
    root = hint
    while root.parent:
        root = root.parent
    statements = [one for one in parts(root) if one.children[0].type != "string"]
    futures = [one for one in statements if one.type == "future_import_statement"]
    first = (futures or statements[:1])[-1]
    at = file.line_end(first.end_byte) if "import" in first.type else first.start_byte
    splices = []
    for name, module in [("Annotated", "typing"), ("Field", "pydantic")]:
        given = imports.get(name, ())
        origins = (part(one, "module_name").text or b"" for one in given)
        if name in defined or not all(origin.startswith(module.encode()) for origin in origins):
            raise CannotPatch(f"it needs {module}.{name}, and {file.path.name} has another {name}")
        if not any(one.parent == root and one.end_byte < hint.start_byte for one in given):
            splices.append(Splice(at, at, f"from {module} import {name}\n"))
    return splices
