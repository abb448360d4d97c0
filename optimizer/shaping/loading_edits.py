"""Edits of when a tool's definition is sent, and of how a search finds it."""

from optimizer.shaping.action import Presentation, Text, ToolView
from optimizer.shaping.signature_edits import Structure
from optimizer.tool_search.index import ALWAYS_LOAD, SEARCH_HINT

"""The key in a tool's `_meta` that keeps a client from deferring it."""


class Defer(Structure, Presentation):
    """For clients that load every tool. The `Shaper` lists a search and call tools in its place."""

    def describe(self) -> str:
        return f"Put the tool behind a search, {self.in_words}."

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        view.deferred = self
        return [view]


class SearchHint(Structure):
    words: Text

    def describe(self) -> str:
        return f"Let a search find the tool by: {self.words}"

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        meta = view.tool.get("_meta") or {}
        own = [hint] if isinstance(hint := meta.get(SEARCH_HINT), str) and hint else []
        view.tool["_meta"] = meta | {SEARCH_HINT: " ".join([*own, self.words])}
        return [view]


class AlwaysLoad(Structure):
    def describe(self) -> str:
        return "Always load the tool, without a search."

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        view.tool["_meta"] = (view.tool.get("_meta") or {}) | {ALWAYS_LOAD: True}
        view.deferred = None
        return [view]
