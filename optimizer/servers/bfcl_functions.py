"""Collects the functions in Berkeley Function Calling Leaderboard (BFCL) cases as tools."""

import json
from collections import Counter
from typing import Any

from optimizer.surface.schema import subschemas
from optimizer.surface.surface import Tool

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def is_entry(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and "question" in record
        and isinstance(record.get("function"), list)
    )


class Functions:
    """Where cases define one name in different ways, the second becomes `NAME_2`, and so on."""

    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}
        self._uses: Counter[str] = Counter()

    @property
    def tools(self) -> list[Tool]:
        return [*self._tools.values()]

    def add(self, functions: list[Any]) -> dict[str, str]:
        """Returns each function's tool name. Raises ValueError if a function has no name."""
        names = {}
        for function in functions:
            if not (isinstance(function, dict) and isinstance(name := function.get("name"), str)):
                raise ValueError('a function has no "name". Give it one')
            if (written := json.dumps(function)) not in self._tools:
                self._uses[name] += 1
                tool = self._tools[written] = json.loads(written)
                tool["name"] += f"_{self._uses[name]}" if self._uses[name] > 1 else ""
                for _, schema in subschemas(tool.get("parameters")):
                    if (kind := schema.get("type")) == "any":
                        del schema["type"]
                    elif isinstance(kind, str):
                        schema["type"] = _JSON_TYPES.get(kind, kind)
            names[name] = self._tools[written]["name"]
        return names
