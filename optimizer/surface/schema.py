"""Where prose sits in a JSON Schema.

The walk goes by position. A key is prose only where a keyword stands, so a property named
`description` and the contents of `default`, `const` and `enum` are left alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

PROSE_KEYWORDS = ("description", "title", "examples", "$comment")

_HOLDS_SCHEMAS = frozenset(
    {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"}
    | {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)
_DEFINES_SCHEMAS = frozenset({"$defs", "definitions"})
_NAMES_SCHEMAS = frozenset({"patternProperties", "dependentSchemas", "dependencies"})

Pointer = tuple[str | int, ...]


@dataclass(frozen=True)
class Position:
    pointer: Pointer = ()
    """The keys and indexes that lead here from the schema's root."""
    parameter: tuple[str, ...] = ()
    """The names of the properties on the way, or of the definition."""
    optional: bool = False
    """Whether a valid call may leave this parameter out."""
    defined: bool = False
    """Whether this lies under `$defs`, where the names are not a path into the arguments."""


def subschemas(
    schema: Any, at: Position | None = None
) -> Iterator[tuple[Position, dict[str, Any]]]:
    """The schema and every schema inside it."""
    if not isinstance(schema, dict):
        return
    at = at or Position()
    yield at, schema
    for keyword, value in schema.items():
        here = (*at.pointer, keyword)
        if keyword in _HOLDS_SCHEMAS and isinstance(value, list):
            for index, child in enumerate(value):
                yield from subschemas(child, replace(at, pointer=(*here, index)))
        elif keyword in _HOLDS_SCHEMAS:
            yield from subschemas(value, replace(at, pointer=here))
        elif isinstance(value, dict):
            for name, child in value.items():
                if inside := _named_position(schema, keyword, name, at):
                    yield from subschemas(child, replace(inside, pointer=(*here, name)))


def _named_position(
    schema: dict[str, Any], keyword: str, name: str, at: Position
) -> Position | None:
    if keyword == "properties":
        required = schema.get("required")
        optional = at.optional or not (isinstance(required, list) and name in required)
        return replace(at, parameter=(*at.parameter, name), optional=optional)
    if keyword in _DEFINES_SCHEMAS:
        return replace(at, parameter=(*at.parameter, name), defined=True)
    return at if keyword in _NAMES_SCHEMAS else None
