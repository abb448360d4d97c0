"""Calls with one wrong argument, which show what a tool's errors are like."""

from typing import Any

from optimizer.surface.surface import Tool

NO_SUCH_THING = "stripback-probe"
_FILLERS: dict[str, Any] = {"integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}


def probes(tool: Tool, good: dict[str, Any] | None) -> list[dict[str, Any]]:
    """One that the schema refuses, and one that only the tool itself can. `good` has worked."""
    schema = tool["inputSchema"]
    properties = {k: v for k, v in schema.get("properties", {}).items() if isinstance(v, dict)}
    required = [name for name in schema.get("required", ()) if name in properties]
    base = good if good is not None else {name: _filler(properties[name]) for name in required}
    names = sorted(
        properties, key=lambda name: ("enum" not in properties[name], name not in required)
    )
    wrong = []
    for name in names[:1]:
        is_free_text = _filler(properties[name]) == NO_SUCH_THING
        wrong.append(base | {name: [1] if is_free_text else NO_SUCH_THING})
    texts = [name for name in required if _filler(properties[name]) == NO_SUCH_THING]
    return wrong + [base | {name: NO_SUCH_THING} for name in texts[-1:]]


def _filler(schema: dict[str, Any]) -> Any:
    if isinstance(schema.get("enum"), list) and schema["enum"]:
        return schema["enum"][0]
    return _FILLERS.get(str(schema.get("type")), NO_SUCH_THING)
