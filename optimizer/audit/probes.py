"""Calls with one wrong argument, which show what a tool's errors are like."""

from typing import Any

from optimizer.surface.surface import Tool

BOGUS_VALUE = "stripback-probe"
_FILLERS: dict[str, Any] = {"integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}


def probes(tool: Tool, good: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Returns arguments that the schema rejects, and others that only the tool can reject.

    They are variants of `good`, the arguments of a call that worked, if there is one.
    """
    schema = tool["inputSchema"]
    properties = {k: v for k, v in schema.get("properties", {}).items() if isinstance(v, dict)}
    required = [name for name in schema.get("required", ()) if name in properties]
    base = good if good is not None else {name: _filler(properties[name]) for name in required}
    wrong = []
    if properties:
        name = min(properties, key=lambda key: ("enum" not in properties[key], key not in required))
        is_free_text = _filler(properties[name]) == BOGUS_VALUE
        wrong.append(base | {name: [1] if is_free_text else BOGUS_VALUE})
    texts = [name for name in required if _filler(properties[name]) == BOGUS_VALUE]
    return wrong + [base | {name: BOGUS_VALUE} for name in texts[-1:]]


def _filler(schema: dict[str, Any]) -> Any:
    if isinstance(schema.get("enum"), list) and schema["enum"]:
        return schema["enum"][0]
    return _FILLERS.get(str(schema.get("type")), BOGUS_VALUE)
