"""Reads the values that tracers store as text, and tells when one was cut off."""

import ast
import json
import re
from collections import defaultdict
from typing import Any

from optimizer.conversations.formats.base import Record, Unreadable, load_json

FIRST_MISSING = "its first messages are missing"
_JSON = re.compile(r'\s*(\[\s*)*\{\s*("|$)|\s*\[\s*\]\s*$|\{\}$')
_QUOTED_JSON = re.compile(r'"\[*\{\\"')
_REPR = re.compile(r"\[*\{'")


class Truncated(Unreadable):
    def __init__(self, cause: str = "its messages are cut off by a limit on their length") -> None:
        super().__init__(cause)


def parsed(value: Any) -> Any:
    """Parses a string that begins like an object or a list of them. Other values stay."""
    if not isinstance(value, str):
        return value
    try:
        if _JSON.match(value):
            return load_json(value)
        if _QUOTED_JSON.match(value):
            return parsed(json.loads(value))
        if _REPR.match(value):  # This is how pandas writes a list or a dict to CSV.
            return json.loads(json.dumps(ast.literal_eval(value)))
    except (ValueError, SyntaxError, MemoryError):
        raise Truncated from None
    return value


def fields_of(value: Any) -> Record:
    """An object beside the messages, such as metadata. It is empty if it cannot be read."""
    try:
        value = value and parsed(value)
    except Truncated:
        return {}
    return value if isinstance(value, dict) else {}


def numbered(attributes: Record, prefix: str) -> dict[int, Record]:
    """Groups the attributes `prefix.N.key` by N, in order."""
    groups: defaultdict[int, Record] = defaultdict(dict)
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) :].partition(".")
            if number.isdecimal():
                groups[int(number)][rest] = value
    return dict(sorted(groups.items()))


def numbered_messages(attributes: Record, prefix: str, role: str) -> list[Record]:
    """As `numbered`, for a request's messages, of which none may be missing."""
    groups = numbered(attributes, prefix)
    if groups and (0 not in groups or role not in groups[0]):
        raise Truncated(FIRST_MISSING)
    if groups and max(groups) >= len(groups):
        raise Truncated("some of its messages are missing")
    return list(groups.values())
