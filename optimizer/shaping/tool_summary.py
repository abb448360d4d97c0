"""Short forms of a deferred tool, from which an agent can choose it and often call it."""

import re
from typing import Any

from optimizer.shaping.json_data import compact
from optimizer.surface.sentences import split
from optimizer.surface.surface import Tool

_MAX_VALUES = 12  # Of an enum that a signature spells out.
# A rule on how to use a tool is read once the tool is found. One on when to use it must be read
# without that, as in "Always call this first".
_WHEN_TO_CALL = re.compile(
    r"\b(?:call|use|run|invoke)\w* (?:this|it)\b[^.]*"
    r"\b(?:first|before|after|start|every|whenever)\b"
    r"|\b(?:always|must|first)\b[^.]{0,20}\b(?:call|use|run|invoke) (?:this|it)\b"
    r"|\b(?:must|should|always) be (?:called|used|run|invoked)\b",
    re.I,
)


def signature(tool: Tool, with_values: bool) -> str:
    """Returns `name(required, optional?)`, and with values `state?=open|closed`."""
    schema, parameters = tool["inputSchema"], []
    for name, inner in schema.get("properties", {}).items():
        mark = "" if name in schema.get("required", ()) else "?"
        parameters.append(name + mark + (_values(inner) if with_values else ""))
    parameters += ["..."] * any(key in schema for key in ("$ref", "allOf", "anyOf", "oneOf"))
    return f"{tool['name']}({', '.join(parameters)})"


def description(tool: Tool) -> str:
    return " ".join((tool.get("description") or "").split())


def when_to_call(tool: Tool) -> str:
    """Returns the sentences of its description that say, in English, when it must be called."""
    sentences = split(tool.get("description") or "").pieces
    return " ".join(" ".join(filter(_WHEN_TO_CALL.search, sentences)).split())


def _values(schema: Any) -> str:
    values = schema.get("enum") if isinstance(schema, dict) else None
    if not isinstance(values, list) or not 0 < len(values) <= _MAX_VALUES:
        return ""
    words = (
        v if isinstance(v, str) and re.fullmatch(r"[\w.+-]+", v) else compact(v) for v in values
    )
    return f"={'|'.join(words)}"
