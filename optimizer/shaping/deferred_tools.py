"""Tools behind a search, and the search tool and call tools that are listed in their place."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Literal, get_args

from optimizer.errors import suggestion
from optimizer.shaping.action import Arguments, Presentation, ToolView
from optimizer.shaping.error_text import schema_violation
from optimizer.shaping.json_data import compact, parse
from optimizer.shaping.tool_result import ToolResult
from optimizer.shaping.tool_summary import description, signature, when_to_call
from optimizer.surface.surface import Tool
from optimizer.tool_search.local import LocalIndex

Access = Literal["read", "write", "any"]
"""What a tool's annotations promise, from the most to the least. A client approves by them."""
_ACCESS: tuple[Access, ...] = get_args(Access)
_CALL_TOOLS: dict[Access, tuple[str, str]] = {
    "read": ("call_read_tool", "a read-only tool"),
    "write": ("call_write_tool", "a tool that adds data"),
    "any": ("call_tool", "a tool"),
}


class BadCall(Exception):
    """A call that reaches no tool. The message is for the agent."""


class DeferredTools:
    def __init__(
        self, views: Sequence[ToolView], loaded: Collection[str], taken: Collection[str]
    ) -> None:
        """`taken` has every name that a tool has, for its server or for the agent."""
        self._views, self._loaded = {view.tool["name"]: view for view in views}, loaded
        self._shown = {view.tool["name"]: view.deferred or Presentation() for view in views}
        self.search_name = _unused("search_tools", taken) if views else None
        present = {_access(view.tool) for view in views}
        self._call_names = {a: _unused(_CALL_TOOLS[a][0], taken) for a in _ACCESS if a in present}

    @property
    def listed(self) -> list[Tool]:
        calls = map(self._call_tool, self._call_names)
        return [self._search_tool(), *calls] if self._views else []

    def hits(self, query: str) -> list[ToolView]:
        return [self._views[name] for name in self._named_in(query) or self._index.search(query)]

    def search(self, given: Arguments) -> ToolResult:
        """Definitions are most of a search's cost, so the less likely hits come as summaries."""
        if not (query := query_of(given)):
            return ToolResult.from_text("Give a query: a tool's name, or keywords.", is_error=True)
        tools = [view.tool for view in self.hits(query)]
        is_brief = any(self._shown[tool["name"]].is_brief for tool in tools[:1])
        whole = len(self._named_in(query)) or int(not is_brief)
        found = [*map(self.definition, tools[:whole]), *map(self._summary, tools[whole:])]
        return ToolResult.from_text("\n".join(found) or "No tool matches. Try other keywords.")

    def definition(self, tool: Tool) -> str:
        """Returns the tool as a search shows it."""
        schema = {k: v for k, v in tool["inputSchema"].items() if k not in ("type", "$schema")}
        heading = self._headed(tool, tool["name"], tool.get("description") or "")
        return f"{heading}\n{compact(schema)}"

    def unwrap(self, name: str, given: Arguments) -> tuple[str, Arguments]:
        """Returns the call that a call tool was asked to make, or any other call as it is."""
        if name in self._views:  # Most clients would not even send it, as it is not listed.
            raise BadCall(f"{name} is not loaded. {self._how_to_call(name)}")
        access = next((a for a, call_name in self._call_names.items() if call_name == name), None)
        if access is None:
            return name, given
        inner, arguments = given.get("name"), given.get("arguments")
        if not isinstance(inner, str):
            raise BadCall(f'Give "name": a tool that {self.search_name} found.')
        if inner not in self._views:
            # A client's rules for a listed tool go by its name, and must not be got around.
            if inner in self._loaded:
                raise BadCall(f"{inner} is loaded. Call it directly.")
            hint = suggestion(inner, self._views)
            raise BadCall(f'There is no tool "{inner}". {hint} Or use {self.search_name}.')
        if _ACCESS.index(_access(self._views[inner].tool)) > _ACCESS.index(access):
            raise BadCall(f"{name} cannot call {inner}. {self._how_to_call(inner)}")
        if stray := given.keys() - {"name", "arguments"}:
            raise BadCall(f'Put {", ".join(sorted(stray))} inside "arguments".')
        if isinstance(arguments, str):  # Models often write an object without a schema as text.
            arguments = parsed if (parsed := parse(arguments or "{}")) is not None else arguments
        if not isinstance(arguments, dict | None):
            raise BadCall('"arguments" must be a JSON object.')
        return inner, arguments or {}

    def check(self, name: str, arguments: Arguments) -> None:
        """Neither the provider nor the client has seen a deferred tool's schema to check it."""
        view = self._views.get(name)
        if view and (problem := schema_violation(view.tool["inputSchema"], arguments)):
            fix = "Correct the arguments and call again."
            raise BadCall(f"{problem}. {fix}\n{self.definition(view.tool)}")

    def as_wrapped(self, name: str, given: Arguments) -> tuple[str, Arguments]:
        """Returns a direct call of a deferred tool as its call tool's, and any other as it is."""
        if (view := self._views.get(name)) is None:
            return name, given
        return self._call_names[_access(view.tool)], {"name": name, "arguments": given}

    @cached_property
    def _index(self) -> LocalIndex:
        return LocalIndex([view.tool for view in self._views.values()])

    def _how_to_call(self, name: str) -> str:
        return f'Use {self.as_wrapped(name, {})[0]} with name="{name}".'

    def _named_in(self, query: str) -> list[str]:
        """A query of nothing but tools' names asks for just those, however many."""
        words = dict.fromkeys(query.replace(",", " ").split())
        return [*words] if words.keys() <= self._views.keys() else []

    def _summary(self, tool: Tool) -> str:
        return self._headed(tool, signature(tool, with_values=True), description(tool))

    def _headed(self, tool: Tool, heading: str, text: str) -> str:
        return f"{heading} via {self._call_names[_access(tool)]}" + f": {text}" * bool(text)

    def _listing(self) -> str:
        names, described = [], defaultdict(list)
        for name, view in self._views.items():
            is_whole = (shown := self._shown[name]).listing == "description"
            if is_whole:
                text = description(view.tool)
            else:
                text = when_to_call(view.tool) if shown.lists_rules else ""
            if is_whole or text:
                line = signature(view.tool, with_values=False) + f": {text}" * bool(text)
                described[self._call_names[_access(view.tool)]].append(line)
            elif shown.listing == "name":
                names.append(name)
        # The rules come first, as some clients cut a long description.
        lines = [line for caller, own in described.items() for line in (f"Via {caller}:", *own)]
        return "\n".join(lines + [f"Names: {', '.join(names)}"] * bool(names))

    def _search_tool(self) -> Tool:
        usage = f"Find {len(self._views)} more tools by keywords. A name gives its full definition."
        return {
            "name": self.search_name,
            "description": f"{usage}\n{self._listing()}".strip(),
            "inputSchema": _schema({"query": {"type": "string"}}),
            "annotations": {"readOnlyHint": True, "openWorldHint": False},
        }

    def _call_tool(self, access: Access) -> Tool:
        """Its annotations hold for every tool that it can reach."""
        reach = _ACCESS[: _ACCESS.index(access) + 1]
        hints = [_hints(v.tool) for v in self._views.values() if _access(v.tool) in reach]
        annotations: dict[str, bool] = {"readOnlyHint": access == "read"}
        if access == "write" or any(one.get("destructiveHint") is True for one in hints):
            annotations["destructiveHint"] = access == "any"
        if all(one.get("openWorldHint") is False for one in hints):
            annotations["openWorldHint"] = False
        arguments = {"type": "object", "additionalProperties": True}
        return {
            "name": self._call_names[access],
            "description": f"Call {_CALL_TOOLS[access][1]} that {self.search_name} gave.",
            "inputSchema": _schema({"name": {"type": "string"}, "arguments": arguments}),
            "annotations": annotations,
        }


def query_of(given: Arguments) -> str:
    """A model may give several names as a list."""
    query = given.get("query") or ""
    return " ".join(map(str, query if isinstance(query, list) else [query])).strip()


def _hints(tool: Tool) -> dict[str, Any]:
    return tool.get("annotations") or {}


def _access(tool: Tool) -> Access:
    """MCP takes a tool that says nothing to be destructive."""
    hints = _hints(tool)
    if hints.get("readOnlyHint") is True and hints.get("destructiveHint") is not True:
        return "read"
    return "write" if hints.get("destructiveHint") is False else "any"


def _schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [next(iter(properties))]}


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"deferred_{name}", taken) if name in taken else name
