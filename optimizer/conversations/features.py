"""What a sample should cover: each tool, each of its parameters, and replies to the user."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

REPLY = ""  # In place of a tool's name.
CALLED = 1  # The lowest bit of a step's parameters stands for the tool itself.
_BITS = 63  # Of an integer in SQLite.
_NESTED_BITS = 40  # Keys inside an argument may be data, and must not use up all bits.

Feature = tuple[str, int]
"""A tool, and the bit of one of its parameters."""
REPLIES: Feature = (REPLY, CALLED)


class ParameterBits:
    """Gives each parameter of a tool a bit, while there are any left."""

    def __init__(self) -> None:
        self._bits: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def of(self, tool: str, paths: Iterable[str]) -> int:
        known, bits = self._bits[tool], CALLED
        for path in paths:
            if path not in known and len(known) + 1 < (_NESTED_BITS if "." in path else _BITS):
                known[path] = 2 << len(known)
            bits |= known.get(path, 0)
        return bits

    def paths(self) -> dict[Feature, str]:
        return {(t, bit): path for t, bits in self._bits.items() for path, bit in bits.items()}


def each_bit(bits: int) -> list[int]:
    return [1 << n for n in range(bits.bit_length()) if bits >> n & 1]


def paths_of(arguments: dict[str, Any]) -> list[str]:
    """The parameters that were given, and the keys one level inside them."""
    paths = []
    for name, value in arguments.items():
        # In strict mode a model gives every parameter, and null for those it does not use.
        if value is not None:
            paths.append(name)
            inner = value[0] if isinstance(value, list) and value else value
            if isinstance(inner, dict):
                paths += [f"{name}.{key}" for key, one in inner.items() if one is not None]
    return paths
