"""Finds text that is repeated, or that says only what a name or a schema says already.

A sentence restates only if each of its words is accounted for, and each claim is true of the
schema. The words are English, so other text is found only where it is the name itself.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from optimizer.surface.edits import Edit, Place
from optimizer.surface.held_text import is_sent
from optimizer.surface.schema import Pointer, at
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import name_in_words

Kind = Literal["repeated", "name", "schema"]

_FILLER = re.compile(r"an?|the|this|of|for|to|in|is|specific|specified|given|tool|parameters?")
_SAME = {
    "repository": "repo",
    "organization": "org",
    "directory": "dir",
    "database": "db",
    "identifier": "id",
    "information": "info",
    "message": "msg",
    "maximum": "max",
    "minimum": "min",
    "fetch": "get",
    "retrieve": "get",
    "return": "get",
}
_TYPE_WORDS = {
    "string": "string|str",
    "integer": "integer|int",
    "number": "float",
    "boolean": "boolean|bool|whether|flag|true or false",
    "array": "array|list",
    "object": "object|dict",
}
_ENTRY = re.compile(r"(?:[-*] )?`?(\w+)`?(\s*(?:\([^)]*\))?\s*:\s.*)", re.S)
_WORD = re.compile(r"[^\W_]+|[^\s\w.,:;()'\"`-]")  # A sign such as % or $ says something.
_LIST_LEAD = (
    r"(?:must be |can be )?(?:one of|either)|must be|can be|"
    r"(?:(?:valid|allowed|possible) )?(?:values|options)(?: are)?"
)
_VALUE_END = r"(?![\w%-]|[.,]\d)"


@dataclass(frozen=True)
class Redundant:
    kind: Kind
    edit: Edit
    """The text, with all the places where it is of this kind."""

    @property
    def tokens(self) -> int:
        """Of a repeated text, those of all copies but the first."""
        first = self.edit.tokens // len(self.edit.places)
        return self.edit.tokens - first * (self.kind == "repeated")


def find_redundant(outline: Outline) -> list[Redundant]:
    """Returns the largest first. No place counts twice, and text that no model is sent never."""
    places: dict[tuple[Kind, str], list[Place]] = defaultdict(list)
    for edit in outline.instructions:
        sent = [*filter(is_sent, edit.places)]
        for place in sent if sent and not outline.is_label(edit) else ():
            places[_restates(outline, edit.text, place) or "repeated", edit.text].append(place)
    found = (Redundant(kind, Edit(text, tuple(own))) for (kind, text), own in places.items())
    return sorted((one for one in found if one.tokens), key=lambda one: -one.tokens)


def _restates(outline: Outline, text: str, place: Place) -> Kind | None:
    slot = outline.slots[place]
    if place.tool is None or slot.literal or not slot.prose:
        return None
    root, names = outline.tools[place.tool].get("inputSchema"), [place.tool]
    pointer: Pointer = ()
    if slot.position:
        pointer, names = slot.position.pointer, [*names, *slot.position.parameter]
    elif (entry := _ENTRY.fullmatch(text)) and entry[1] in _properties(root):
        # A docstring describes a parameter inside its tool's text.
        pointer, names, text = ("properties", entry[1]), [*names, entry[1]], entry[2]
    elif text != slot.prose.pieces[0]:
        return None  # Further on, "- Create" is one case of something, and no summary.
    own = {_stem(word) for name in names for word in name_in_words(name).split()}
    if _has_only(text, own):
        return "name" if _WORD.search(text) else None
    rest = text
    for claim in _true_claims(root, pointer, text.lower()) if pointer else ():
        rest = re.sub(rf"(?<!\w)(?:{claim}){_VALUE_END}", " ", rest, flags=re.I)
    return "schema" if rest != text and _has_only(rest, own) else None


def _has_only(text: str, stems: set[str]) -> bool:
    words = _WORD.findall(re.sub(r"(?<=[a-z0-9])(?=[A-Z])|'s\b", " ", text).lower())
    # "The account to transfer to" gives a direction.
    is_open_ended = words[-1:] in (["to"], ["in"], ["for"]) and words[-1] not in stems
    return not is_open_ended and all(_FILLER.fullmatch(w) or _stem(w) in stems for w in words)


@lru_cache(maxsize=2**12)
def _stem(word: str) -> str:
    singular = re.sub(r"ies$", "y", word)
    singular = re.sub(r"(?<=ch|sh|ss)es$|(?<=\w[^s])s$", "", singular)
    return _SAME.get(singular, singular)


def _properties(schema: Any) -> dict[str, Any]:
    named = schema.get("properties") if isinstance(schema, dict) else None
    return named if isinstance(named, dict) else {}


def _true_claims(root: Any, pointer: Pointer, text: str) -> Iterator[str]:
    """Yields a pattern for each thing that the parameter's schema says, the longer ones first.

    Compiling one is slow, so those that the text plainly lacks are left out.
    """
    schema = _without_null(at(root, pointer))
    if "default" in schema and "default" in text:
        value = _value(schema["default"])
        yield rf"defaults?(?: value)?(?: is| to|\s*[:=])?\s*{value}|{value} (?:by )?\(?default"
    if re.search(r"\d", text):
        yield from _bounds(schema)
    values = schema.get("enum")
    if isinstance(values, list) and values and str(values[0]).lower() in text:
        one = "|".join(sorted(map(_value, values), key=len, reverse=True))
        gap = r"(?:\s*[,|/]\s*(?:or |and )?| or )"
        # Fewer values than the schema has would be a restriction.
        yield rf"(?:(?:{_LIST_LEAD}):?\s*)?(?:{one})(?:{gap}(?:{one})){{{len(values) - 1}}}"
    if pointer[-2:-1] == ("properties",):
        required = at(root, pointer[:-2]).get("required")
        yield "required" if isinstance(required, list) and pointer[-1] in required else "optional"
    kinds = schema.get("type")
    for kind in kinds if isinstance(kinds, list) else [kinds]:
        yield _TYPE_WORDS.get(str(kind), "(?!)")


def _bounds(schema: dict[str, Any]) -> Iterator[str]:
    low, high = (_value(schema[key]) if key in schema else "(?!)" for key in ("minimum", "maximum"))
    yield rf"(?:must be )?(?:between {low} and {high}|(?:from |range:? )?{low}\s*(?:-|to)\s*{high})"
    yield rf"(?:min(?:imum)?|(?:must be )?at least)(?: value)?(?: is| of|\s*[:=])?\s*{low}"
    yield rf"(?:max(?:imum)?|(?:must be )?at most|up to)(?: value)?(?: is| of|\s*[:=])?\s*{high}"


def _without_null(schema: Any) -> dict[str, Any]:
    """Pydantic writes an optional value as `anyOf` its schema and null."""
    if not isinstance(schema, dict):
        return {}
    branches = schema.get("anyOf") if isinstance(schema.get("anyOf"), list) else ()
    others = [one for one in branches or () if isinstance(one, dict) and one.get("type") != "null"]
    return others[0] | schema if len(others) == 1 else schema


def _value(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        written = rf"{int(value)}(?:\.0)?"
    elif value is None:
        written = "null|none"
    else:
        written = re.escape(value if isinstance(value, str) and value else json.dumps(value))
    return rf"['\"`]?(?:{written})['\"`]?"
