"""The base class of edits that are not text, and the tool view and the call that they change."""

import json
from collections.abc import Awaitable, Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from optimizer.errors import suggestion
from optimizer.shaping.json_data import Data, as_text
from optimizer.shaping.result_formats import Format, render
from optimizer.shaping.tool_result import SHORT, ToolResult
from optimizer.surface.edits import Channel
from optimizer.surface.schema import DEFINITIONS
from optimizer.surface.surface import Tool

Arguments = dict[str, Any]
Text = Annotated[str, Field(min_length=1)]


def split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Untyped = Annotated[str, BeforeValidator(as_text)]
"""A value as text, as in an idea file. The parameter's schema decides its type later."""
UntypedList = Annotated[tuple[Untyped, ...], BeforeValidator(split_commas), Field(min_length=1)]

Listing = Literal["description", "name", "none"]


class Presentation(BaseModel):
    """What the agent is told of a deferred tool."""

    listing: Listing = "name"
    """What the search tool's own description has of it."""
    lists_rules: bool = True
    """Its sentences on when to call it are there too."""
    is_brief: bool = False
    """Keywords give only its summary, even if it is the best hit."""

    @property
    def in_words(self) -> str:
        listed = {"description": "listed with descriptions", "name": "listed by name"}
        return listed.get(self.listing, "not listed") + ", with short results" * self.is_brief


@dataclass
class ToolView:
    """One tool as the agent sees it, and how its arguments map to the server's."""

    real: Tool
    """As the server lists it."""
    tool: Tool
    read_only: bool
    real_names: dict[str, str] = field(default_factory=dict)
    defaults: Arguments = field(default_factory=dict)
    fixed: Arguments = field(default_factory=dict)
    allowed: dict[str, list[Any]] = field(default_factory=dict)
    added: dict[str, str] = field(default_factory=dict)
    """The shown name of each parameter that an edit added. The server never sees these."""
    deferred: Presentation | None = None

    @property
    def properties(self) -> dict[str, Any]:
        return cast(dict[str, Any], self.tool["inputSchema"].setdefault("properties", {}))

    def shown_name(self, parameter: str) -> str:
        return next((k for k, real in self.real_names.items() if real == parameter), parameter)

    def make_optional(self, parameter: str) -> None:
        schema = self.tool["inputSchema"]
        if parameter in schema.get("required", ()):
            schema["required"].remove(parameter)

    def add_parameter(self, name: str, schema: dict[str, Any]) -> None:
        shown = name
        while shown in self.properties or shown in self.real_names.values():
            shown = f"result_{shown}"
        self.added[name], self.properties[shown] = shown, schema

    def forms(self, schema: Any) -> list[dict[str, Any]]:
        """Returns the schema, and every schema behind its alternatives and references."""
        found: list[dict[str, Any]] = []
        stack, root = [schema], self.real["inputSchema"]
        defined = {f"#/{k}/{n}": s for k in DEFINITIONS for n, s in root.get(k, {}).items()}
        while stack:
            if isinstance(form := stack.pop(), dict) and not any(form is f for f in found):
                found.append(form)
                stack += [s for key in ("anyOf", "oneOf", "allOf") for s in form.get(key, ())]
                stack.append(defined.get(str(form.get("$ref"))))
        return found

    def typed(self, parameter: str, written: str) -> Any:
        return self.coerce(self.real["inputSchema"].get("properties", {}).get(parameter), written)

    def coerce(self, schema: Any, value: Any) -> Any:
        """Converts a value that was given as text to the type that the schema asks for."""
        forms = self.forms(schema)
        if isinstance(value, str):
            if any("string" in f.get("type", ()) or value in f.get("enum", ()) for f in forms):
                return value
            try:
                value = json.loads(value.lower() if value.lower() in ("true", "false") else value)
            except ValueError:
                return value
        if isinstance(value, list):
            items = next((form["items"] for form in forms if "items" in form), None)
            return [self.coerce(items, item) for item in value]
        if isinstance(value, dict):
            inner = {k: s for form in forms for k, s in form.get("properties", {}).items()}
            return {key: self.coerce(inner.get(key), item) for key, item in value.items()}
        return value


@dataclass
class Exchange:
    """One call and its result, which each edit changes in turn."""

    view: ToolView
    given: Arguments
    """As the agent wrote them."""
    arguments: Arguments
    """As the server got them."""
    call: Callable[[Arguments], Awaitable[ToolResult]]
    text_only: bool = False
    """Ignore `structuredContent` if the result has text."""
    output: ToolResult = field(default_factory=ToolResult)
    is_error: bool = False
    text: str = ""
    data: Data | None = None
    heading: str = ""
    """The server's prose beside the data. It becomes a note once the data is rendered again."""
    notes: list[str] = field(default_factory=list)
    format: Format | None = None
    """None while `text` is the result, and `data` is not to be rendered."""
    as_structured: bool = False

    def load(self, output: ToolResult) -> None:
        self.output, self.is_error, self.format, self.notes = output, output.is_error, None, []
        self.text, self.data, self.heading = output.text, output.text_data, output.heading
        unused = self.text_only and self.text
        if isinstance(output.structured, list | dict) and not (output.is_duplicated or unused):
            if len(self.text) <= SHORT:
                self.heading = self.text
                self.set_data(output.structured)
            elif self.data is None:
                self.data = output.structured

    def set_data(self, data: Data) -> None:
        self.data, self.format = data, self.format or "json"

    def set_text(self, text: str) -> None:
        self.text, self.data, self.format = text, None, None

    def added_argument(self, name: str) -> Any:
        return self.given.get(self.view.added[name]) if name in self.view.added else None

    @property
    def body(self) -> str:
        if self.format and self.data is not None:
            return render(self.data, self.format)
        return self.text


class Action(BaseModel):
    """An edit of one tool. Its fields are plain data, and are never evaluated as code."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    channel: ClassVar[Channel]
    kind: str

    def describe(self) -> str:
        raise NotImplementedError

    def misfit(self, view: ToolView) -> str | None:
        """Returns why the edit cannot apply to this tool, or None if it can."""
        known = view.real["inputSchema"].get("properties") or {}
        for name in self.parameters():
            if name not in known:
                return f'{view.real["name"]} has no parameter "{name}". {suggestion(name, known)}'
        if self.calls_again() and not view.read_only:
            return (
                f"a {self.kind} edit makes the agent or the proxy call again, and "
                f"{view.real['name']} may change data. If it only reads, list it in read_only."
            )
        return None

    def why_inapplicable(self, tool: Tool, read_only: Collection[str]) -> str | None:
        """Like `misfit`, for a tool that no other edit has changed."""
        return self.misfit(ToolView(tool, deepcopy(tool), tool["name"] in read_only))

    def parameters(self) -> list[str]:
        """Returns the tool's parameters that the edit names."""
        return []

    def calls_again(self) -> bool:
        return False

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        """Edits the view in place, and returns the tools that the agent sees instead of it."""
        return [view]

    async def edit_result(self, exchange: Exchange) -> None:
        """Edits the result in place."""
