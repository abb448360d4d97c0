"""Applies edits to tools and to their calls. Rollouts and the proxy both call through it."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from optimizer.errors import suggestion
from optimizer.shaping.action import Action, Arguments, Exchange, ToolView
from optimizer.shaping.deferred_tools import BadCall, DeferredTools, query_of
from optimizer.shaping.error_edits import NEXT_STEPS
from optimizer.shaping.error_text import not_allowed
from optimizer.shaping.registry import KINDS, ONE_PER_TOOL, ToolAction
from optimizer.shaping.result_edits import Send
from optimizer.shaping.size_limit import Limit
from optimizer.shaping.tool_result import ToolResult, text_block
from optimizer.surface.schema import object_schema
from optimizer.surface.surface import Tool
from optimizer.trace import Search

Upstream = Callable[[str, Arguments], Awaitable[ToolResult]]


class Shaper:
    def __init__(
        self, tools: Sequence[Tool], actions: Iterable[ToolAction], read_only: Collection[str]
    ) -> None:
        """An edit that does not fit its tool, or that would reuse a tool's name, is left out."""
        by_tool: dict[str, dict[object, Action]] = defaultdict(dict)
        for name, action in sorted(actions, key=lambda pair: list(KINDS).index(pair[1].kind)):
            slot = action.kind if action.kind in ONE_PER_TOOL else len(by_tool[name])
            by_tool[name].setdefault(slot, action)
        self._views: dict[str, ToolView] = {}
        self._actions: dict[str, list[Action]] = defaultdict(list)
        taken = {tool["name"] for tool in tools}
        for tool in map(_conforming, tools):
            name = tool["name"]
            views = [ToolView(tool, tool, name in read_only)]
            for action in by_tool[name].values() if name in by_tool else ():
                if any(action.misfit(view) for view in views):
                    continue
                made = [new for view in views for new in action.edit_tool(_editable(view))]
                names = [view.tool["name"] for view in made]
                if len(set(names) - (taken - {view.tool["name"] for view in views})) == len(names):
                    views = made
                    taken.update(names)
                    self._actions[name].append(action)
            self._views |= {view.tool["name"]: view for view in views}
        self._loaded = [view for view in self._views.values() if not view.deferred]
        deferred = [view for view in self._views.values() if view.deferred]
        self._deferred = DeferredTools(deferred, {v.tool["name"] for v in self._loaded}, taken)
        self.deferred = tuple(view.tool for view in deferred)
        """The tools behind the search tool, with their other edits."""
        self.tools = (*(view.tool for view in self._loaded), *self._deferred.listed)
        """As `tools/list` has them."""

    def input_schema(self, name: str) -> dict[str, Any] | None:
        return next((tool["inputSchema"] for tool in self.tools if tool["name"] == name), None)

    def as_search(self, name: str, given: Arguments) -> Search | None:
        """Returns None unless the call is of the search tool."""
        if name != self._deferred.search_name:
            return None
        return Search(query_of(given), self.find(query_of(given)))

    def find(self, query: str) -> tuple[str, ...]:
        """Returns what the search tool would find, by the servers' own names."""
        return tuple(dict.fromkeys(view.real["name"] for view in self._deferred.hits(query)))

    def loaded_after(self, searches: Iterable[Search]) -> tuple[str, ...] | None:
        """Returns a trace's `loaded`."""
        found = (name for search in searches for name in search.hits)
        names = [*(view.real["name"] for view in self._loaded), *found]
        return tuple(dict.fromkeys(names)) if self.deferred else None

    def real_call(self, name: str, given: Arguments) -> tuple[str, Arguments]:
        """Returns the tool's name and the arguments as the server knows them."""
        try:
            name, given = self._deferred.unwrap(name, given)
        except BadCall:  # It reached no tool, so it must not pass as an attempt to call one.
            return self._deferred.as_wrapped(name, given)
        return _real_call(self._views[name], given) if name in self._views else (name, given)

    async def call(self, name: str, given: Arguments, upstream: Upstream) -> ToolResult:
        if name == self._deferred.search_name:
            return self._deferred.search(given)
        try:
            name, given = self._deferred.unwrap(name, given)
            self._deferred.check(name, given)
        except BadCall as error:
            return ToolResult.from_text(str(error), is_error=True)
        if (view := self._views.get(name)) is None:
            hint = suggestion(name, [tool["name"] for tool in self.tools])
            return ToolResult.from_text(f'There is no tool "{name}". {hint}', is_error=True)
        tool, arguments = _real_call(view, given)
        if problem := _outside_enum(view, arguments):
            return ToolResult.from_text(f"{problem}. {NEXT_STEPS['fix']}", is_error=True)
        output = await upstream(tool, arguments)
        actions = [action for action in self._actions[tool] if action.channel != "structure"]
        if output.blocked or not actions:
            return output.with_text()
        text_only = any(isinstance(action, Send) and action.only == "text" for action in actions)
        exchange = Exchange(view, given, arguments, partial(upstream, tool), text_only)
        exchange.load(output)
        return _result(await _shape(exchange, actions), actions)


def _real_call(view: ToolView, given: Arguments) -> tuple[str, Arguments]:
    added = view.added.values()
    passed = {view.real_names.get(k, k): v for k, v in given.items() if k not in added}
    defaults = {k: v for k, v in view.defaults.items() if passed.get(k) is None}
    return view.real["name"], passed | defaults | view.fixed


def _conforming(tool: Tool) -> Tool:
    """A tool file may leave out `type`, and Go writes null for no properties or required names."""
    schema = dict(object_schema(tool["inputSchema"]))
    if schema.get("properties", {}) is None:
        schema["properties"] = {}
    if schema.get("required", []) is None:
        del schema["required"]
    return tool | {"inputSchema": schema}


def _editable(view: ToolView) -> ToolView:
    return replace(deepcopy(replace(view, real={})), real=view.real)


def _outside_enum(view: ToolView, arguments: Arguments) -> str | None:
    for name, allowed in view.allowed.items():
        given = None if name in view.fixed else arguments.get(name)
        for value in given if isinstance(given, list) else ([given] if given is not None else []):
            if value not in allowed:
                return not_allowed(view.shown_name(name), value, allowed)
    return None


async def _shape(exchange: Exchange, actions: Sequence[Action]) -> Exchange:
    for position, action in enumerate(actions):
        if action.channel == "data" and exchange.is_error:
            break
        if isinstance(action, Limit) and (retry := action.tighter_call(exchange)):
            arguments, note = retry
            tighter = replace(exchange, arguments=arguments)
            tighter.load(await exchange.call(arguments))
            tighter = await _shape(tighter, actions[:position])
            # `skip` pages through the full result, so a tighter result is used only if it fits.
            if not tighter.is_error and action.fits(tighter):
                exchange = replace(tighter, notes=[*tighter.notes, note])
        await action.edit_result(exchange)
    return exchange


def _result(exchange: Exchange, actions: Sequence[Action]) -> ToolResult:
    output, body = exchange.output, exchange.body
    notes = ([exchange.heading] if exchange.heading and exchange.format else []) + exchange.notes
    on_data = [action for action in actions if action.channel == "data"]
    others = tuple(block for block in output.blocks if block["type"] != "text")
    if exchange.as_structured and not exchange.is_error:
        structured = output.structured
        if structured is None or len(on_data) > 1:
            extra = {"notes": notes} if notes else {}
            structured = {"result": body if exchange.data is None else exchange.data, **extra}
        return replace(output, blocks=others, structured=structured)
    if not on_data and (not exchange.is_error or _is_untouched(exchange)):
        return output.with_text()
    # The notes are a block of their own, so that the first block still parses.
    texts = [*map(text_block, filter(None, [body, "\n".join(notes)]))]
    if texts:
        texts[0] = _text_fields(output) | texts[0]
    blocks = (*texts, *others)
    return ToolResult(blocks, is_error=exchange.is_error, meta=output.meta)


def _text_fields(output: ToolResult) -> dict[str, Any]:
    """Returns the `_meta` and `annotations` of the text blocks that an edit has made into one."""
    blocks = [block for block in output.blocks if block["type"] == "text"]
    meta = {key: value for block in blocks for key, value in block.get("_meta", {}).items()}
    annotations = [block.get("annotations") for block in blocks]
    shared = annotations and annotations.count(annotations[0]) == len(blocks) and annotations[0]
    return {key: value for key, value in {"_meta": meta, "annotations": shared}.items() if value}


def _is_untouched(exchange: Exchange) -> bool:
    fresh = replace(exchange)
    fresh.load(exchange.output)
    return fresh == exchange
