"""Python's `Annotated`: reading it, and the imports that it takes to write it."""

import re
from collections.abc import Mapping, Sequence

from optimizer.source.file import SourceFile, Splice, Unplaceable
from optimizer.source.languages.tree_sitter_base import Syntax, part, parts


def annotations(hint: Syntax) -> list[Syntax]:
    """What stands in the brackets of `Annotated`."""
    inner = parts(hint)[0] if parts(hint) else hint
    if not re.match(rb"(?:\w+\.)?Annotated\[", inner.text or b""):
        return []
    found = parts(parts(inner)[1]) if inner.type == "generic_type" else parts(inner)[1:]
    return [parts(one)[0] if one.type == "type" else one for one in found]


def imports_for(
    user: Syntax,
    needs: Mapping[str, str],
    imports: Mapping[str, Sequence[Syntax]],
    file: SourceFile,
) -> list[Splice]:
    """`needs` has the module of each name, and `imports` the statements that import a name."""
    root = user
    while root.parent:
        root = root.parent
    statements = [one for one in parts(root) if one.children[0].type != "string"]
    futures = [one for one in statements if one.type == "future_import_statement"]
    first = (futures or statements[:1])[-1]
    at = file.line_end(first.end_byte) if "import" in first.type else first.start_byte
    splices = []
    for name, module in needs.items():
        given = imports.get(name, ())
        if any(
            not (part(one, "module_name").text or b"").startswith(module.encode()) for one in given
        ):
            raise Unplaceable(f"it needs {module}'s {name}, and the file imports another")
        if not any(one.parent == root and one.end_byte < user.start_byte for one in given):
            splices.append(Splice(at, at, f"from {module} import {name}\n"))
    return splices
