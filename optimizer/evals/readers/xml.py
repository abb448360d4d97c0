"""`qa_pair` and `task` XML."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from optimizer.errors import InputError
from optimizer.evals.column_names import Columns, folded
from optimizer.evals.readers.json_yaml import Records
from optimizer.files import MAX_DEPTH

_RECORDS = ("qapair", "task", "case", "test", "testcase")
_LISTS = ("calls", "forbidden", "offered")


def xml_records(text: str, path: Path, columns: Columns) -> Records:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(
            f"{path}: not valid XML ({error}). Correct it, with &amp; for & and &lt; for <."
        ) from None
    for number, element in enumerate(_records(root, columns, path, 0), 1):
        record: dict[str, Any] = {k: v for k, v in element.attrib.items() if "}" not in k}
        for child in element:
            name, key = _name(child), columns.key(_name(child))
            parts = [*child] if len(child) and not (child.text or "").strip() else []
            if key and (
                any(len(p) or p.attrib for p in parts)
                or (parts and key not in (*_LISTS, "answer"))
                or (key in _LISTS and child.attrib)
            ):
                raise InputError(
                    f'{path}, case {number}: "{name}" has more than text. Use JSON or YAML for it.'
                )
            if key in _LISTS:
                record[name] = ",".join([record.get(name, ""), *map(_text, parts or [child])])
            elif name in record:
                raise InputError(f'{path}, case {number}: "{name}" is given twice. Remove one.')
            else:
                record[name] = [*map(_text, parts)] if parts else _text(child)
        yield f"case {number}", record


def _records(
    element: ElementTree.Element, columns: Columns, path: Path, depth: int
) -> Iterator[ElementTree.Element]:
    if depth > MAX_DEPTH:
        raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep. Flatten it.")
    fields = [_name(child) for child in element if not (len(child) and _is_record(child))]
    if (depth and _is_record(element)) or columns.has_question(fields):
        yield element
    else:
        for child in element:
            yield from _records(child, columns, path, depth + 1)


def _text(element: ElementTree.Element) -> str:
    return inspect.cleandoc("".join(element.itertext())).strip()


def _is_record(element: ElementTree.Element) -> bool:
    return folded(_name(element)) in _RECORDS


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
