"""Reads what a request shows of the tools, in each of the interfaces' formats."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from optimizer.models.protocol import Function

_TAGGED = re.compile(r"<tool>([\w.-]+)(?:\((.*?)\))?(?:: (.*?))?</tool>", re.S)
_NAMES = re.compile(r"^Names: (.*)", re.M)
_GROUP = re.compile(r"^Via (\w+):\n(.*?)(?=^Via \w+:$|\Z)", re.S | re.M)
_SIGNATURE = re.compile(r"^([\w.-]+)\((.*?)\)(?: via (\w+))?(?:: (.*))?$", re.M)
_SECTION = re.compile(r"^### (\S+)\n(.*?)\*\*Parameters\*\*(.*?)(?=^### |\Z)", re.S | re.M)
_HEADED = re.compile(r"^([\w.-]+) via (\w+)(?:: (.*?))?\n(\{[^\n]*\})$", re.S | re.M)


@dataclass(frozen=True)
class Shown:
    """What the agent has seen of one tool."""

    name: str
    description: str = ""
    parameters: frozenset[str] | None = None
    text: str = ""
    """All that was shown with it."""
    is_loaded: bool = False
    is_defined: bool = False
    """Asking for its definition would show no more."""
    caller: str | None = None

    def with_text(self, text: str) -> "Shown":
        return replace(self, text=f"{self.text} {text}")

    def shows(self, text: str) -> bool:
        return _words(text) in _words(self.text)


@dataclass(frozen=True)
class Interface:
    tools: dict[str, Shown]
    search: Function | None
    fetch: Function | None
    callers: dict[str, Function]


def read_interface(functions: Sequence[Function]) -> Interface:
    """A function for reaching other tools is known by the word "tool" and by its parameters."""
    tools, callers, search, fetch = {}, {}, None, None
    for one in functions:
        keys, text = [*one.parameters["properties"]], one.description or ""
        if not re.search(r"_tools?(_schema)?$", one.name):
            tools[one.name] = replace(_defined(one.name, text, one.parameters), is_loaded=True)
        elif keys == ["query"]:
            search, listed = one, _NAMES.search(text)
            tools |= {name: Shown(name) for name in (listed[1].split(", ") if listed else ())}
            for caller, lines in _GROUP.findall(text):
                tools |= {tool.name: replace(tool, caller=caller) for tool in _summaries(lines)}
        elif len(keys) == 1:
            fetch = one
            tools |= {tool.name: tool for tool in _tagged(text)}
        elif len(keys) == 2:
            callers[one.name] = one
    return Interface(tools, search, fetch, callers)


def read_definitions(result: str) -> Iterator[Shown]:
    """Reads the result of a search, or of a request for a schema."""
    if result.startswith("[{"):
        for tool in json.loads(result):
            yield _defined(tool["name"], tool.get("description", ""), tool["inputSchema"])
    elif result.startswith("<tool>"):
        tool = next(_tagged(result))
        yield _defined(tool.name, tool.description, json.loads(result.rpartition("</tool>")[2]))
    elif result.startswith("### "):
        for name, about, lines in _SECTION.findall(result):
            keys = frozenset(re.findall(r"^- `(.+?)`", lines, re.M))
            yield Shown(name, about.strip(), keys, about + lines, is_defined=True)
    else:
        for name, caller, about, schema in _HEADED.findall(result):
            yield replace(_defined(name, about, json.loads(schema)), caller=caller)
        yield from _summaries(_HEADED.sub("", result))


def _summaries(text: str) -> Iterator[Shown]:
    for name, parameters, caller, about in _SIGNATURE.findall(text):
        keys = frozenset(re.findall(r"(?:^|, )([^?=, ]+)", parameters))
        yield Shown(name, about, keys, f"{about} {parameters}", caller=caller or None)


def _tagged(text: str) -> Iterator[Shown]:
    for found in _TAGGED.finditer(text):
        keys = None if found[2] is None else frozenset(filter(None, found[2].split(", ")))
        yield Shown(found[1], found[3] or "", keys, found[3] or "")


def _defined(name: str, description: str, schema: dict[str, Any]) -> Shown:
    text = f"{description} {json.dumps(schema, ensure_ascii=False)}"
    keys = frozenset(schema.get("properties", ()))
    return Shown(name, description.strip(), keys, text, is_defined=True)


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.replace("\\n", " ")), ""])
