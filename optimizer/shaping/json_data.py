"""The data in a tool's result, and the records in that data."""

import ast
import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from optimizer.files import JSON, MAX_DEPTH
from optimizer.surface.surface import estimate_tokens

Data = list[Any] | dict[str, Any]
Path = tuple[str | int, ...]

_MAX_LITERAL = 2_000_000  # Characters. Python's parser needs some hundred bytes for each.
_BULK = 0.6  # A part with this share of a value is what the value is about.
_LONG_DECIMAL = re.compile(r"(?<![\d.])(?=[\d.]{17})\d+\.\d+")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can escape one, but UTF-8 cannot send it.


def _exact(written: str) -> float:
    number = float(written)
    if Decimal(written) not in (Decimal(repr(number)), Decimal(f"{number:.17g}")):
        raise ValueError("a float would round it")
    return number


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_DECODER = json.JSONDecoder(
    object_pairs_hook=JSON.object_pairs_hook, parse_constant=JSON.parse_constant, parse_float=_exact
)


def parse(text: str) -> Data | None:
    """A list or an object, as JSON or as Python prints it. None if it would not survive whole."""
    text = text.strip()
    if not text.startswith(("[", "{")):
        return None
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError:
        try:
            for written in _LONG_DECIMAL.findall(text):
                _exact(written)
            value = ast.literal_eval(text) if len(text) < _MAX_LITERAL else None
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return value if isinstance(value, list | dict) and _is_json(value, MAX_DEPTH) else None


def compact(value: Any) -> str:
    # The encoder is slow to start, and a table has a number in most cells.
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return repr(value) if is_number else _ENCODER.encode(value)


def size(value: Any) -> int:
    return estimate_tokens(compact(value))


def bulk(value: Data) -> Path:
    """Where the items of a result lie: at its top, or inside an envelope or a single branch."""
    if isinstance(value, list) and len(value) != 1:
        return ()
    children = value.items() if isinstance(value, dict) else enumerate(value)
    sizes = {
        key: size(child) for key, child in children if isinstance(child, list | dict) and child
    }
    if sizes:
        key = max(sizes, key=sizes.__getitem__)
        only_list = len(sizes) == 1 and is_records(at(value, (key,))) and len(at(value, (key,))) > 1
        if only_list or sizes[key] >= _BULK * size(value):
            path = (key, *bulk(at(value, (key,))))
            # One flat record in a list is an item, and not a list of fields.
            if isinstance(at(value, path), list) or isinstance(value, dict):
                return path
    return ()


def at(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value


def replaced(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


def records(value: Data | None) -> list[dict[str, Any]]:
    found = at(value, bulk(value)) if value else None
    return found if found and is_records(found) else []


def objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in it, at any depth."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            yield from objects(child)


def same(value: Any, written: str) -> bool:
    """Whether an idea file means this value. It has only strings."""
    return written == (value if isinstance(value, str) else compact(value))


def _is_json(value: Any, depth: int) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) for key in value) and _is_json(
            [*value, *value.values()], depth
        )
    if isinstance(value, list):
        return depth > 0 and all(_is_json(child, depth - 1) for child in value)
    if isinstance(value, str):
        return not _HALF_A_CHARACTER.search(value)
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int | None)
