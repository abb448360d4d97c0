"""Decides how the arguments of a replayed call are compared with the recorded ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from optimizer.conversations.conversation import RecordedStep
from optimizer.surface.schema import subschemas
from optimizer.surface.surface import NO_SPACES, Tool, name_in_words
from optimizer.trace import Call, Message

Path = tuple[str, ...]
"""The names that lead to an argument. A list adds none."""
LEFT_OUT: Any = ...

_WORDED = """body caption comment content description explanation feedback justification keywords
memo message note notes prompt q query question rationale reason reasoning search subject summary
term terms text thought title"""
_CODE = re.compile(
    r"""(?i: \A\s*(?: select\b.*\bfrom | with\s+\w+\s+as | insert\s+into | update\s+\S+\s+set
    | delete\s+from | create\s+(?:table|view|index) )\b )
    | \A\s*[{\[] | \A[\d\s.+*/()%^-]+\Z | \w\s*[!<>~]?=\s*\S
    | \b[a-z]+:[^\s/] | \s(?:\||&&|--?[a-z]+)\s""",
    re.X | re.S,
)
_PROSE = re.compile(rf"\A\S+(?:\s+\S+){{3}}|[{NO_SPACES}]{{8}}")
_FIXED_FORM = {"enum", "const", "format", "pattern"}


@dataclass(frozen=True)
class ToolArguments:
    names: frozenset[str]
    constants: frozenset[str]
    """These and the names are in the schema, and so are no customer's data."""
    defaults: Mapping[Path, Any]
    free_text: frozenset[Path]
    """Words that the model chose. No two replies have the same, so they are not compared."""

    def compared(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Leaves out free text, and what a call may as well omit."""

        def kept(value: Any, path: Path) -> Any:
            is_default = value is None or value == self.defaults.get(path)
            return LEFT_OUT if is_default or path in self.free_text else value

        return dict(map_values(arguments, kept))


UNKNOWN_TOOL = ToolArguments(frozenset(), frozenset(), {}, frozenset())


def arguments_of(
    tools: Mapping[str, Tool], steps: Iterable[RecordedStep]
) -> dict[str, ToolArguments]:
    votes: dict[tuple[str, Path], list[bool]] = defaultdict(list)
    for step in steps:
        said = text_of(step.prefix)
        for call in (*(step.action.calls or ()), *step.later_calls):
            for path, value in values_of(call):
                if isinstance(value, str):
                    votes[call.tool, path].append(_is_free_text(path[-1], value, said))
    free = [place for place, own in votes.items() if 2 * sum(own) >= len(own)]
    return {
        name: _from_schema(tool["inputSchema"], [path for owner, path in free if owner == name])
        for name, tool in tools.items()
    }


def _is_free_text(name: str, value: str, said: str) -> bool:
    """An address has many words too, but is copied from the conversation."""
    is_worded = "".join(name_in_words(name).casefold().split()[-1:]) in _WORDED.split()
    return not is_code(value) and (is_worded or bool(_PROSE.search(value) and value not in said))


def is_code(text: str) -> bool:
    """SQL, a filter or a formula: a description may well decide how it is written."""
    return bool(_CODE.search(text))


def _from_schema(schema: Any, free_text: list[Path]) -> ToolArguments:
    names, constants, fixed = set[str](), set[str](), set[Path]()
    defaults = {}
    for at, inner in subschemas(schema):
        names.update(at.parameter)
        listed = inner["enum"] if isinstance(inner.get("enum"), list) else []
        stated = (*listed, inner.get("const"), inner.get("default"))
        constants.update(value for value in stated if isinstance(value, str))
        if _FIXED_FORM & inner.keys():
            fixed.add(at.parameter)
        if "default" in inner and at.optional:
            defaults[at.parameter] = inner["default"]
    return ToolArguments(
        frozenset(names), frozenset(constants), defaults, frozenset(free_text) - fixed
    )


def map_values(
    value: Any,
    change: Callable[[Any, Path], Any],
    rename: Callable[[str], str] = str,
    path: Path = (),
) -> Any:
    """Passes each plain value through `change`. A key goes if it holds a LEFT_OUT."""
    if isinstance(value, dict):
        found = {rename(k): map_values(v, change, rename, (*path, k)) for k, v in value.items()}
        return {key: inner for key, inner in found.items() if inner is not LEFT_OUT}
    if isinstance(value, list):
        items = [map_values(item, change, rename, path) for item in value]
        return LEFT_OUT if LEFT_OUT in items else items
    return change(value, path)


def values_of(call: Call) -> list[tuple[Path, Any]]:
    found: list[tuple[Path, Any]] = []
    map_values(call.arguments, lambda value, path: found.append((path, value)))
    return found


def text_of(messages: Iterable[Message]) -> str:
    return "\n".join(
        part
        for message in messages
        for part in (message.content, *(f"{c.arguments} {c.result}" for c in message.calls or ()))
    )
