"""What every edit that is not text has in common, and the two things that it works on."""

import json
from collections.abc import Awaitable, Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from optimizer.errors import suggestion
from optimizer.shaping.json_data import Data, compact
from optimizer.shaping.result_formats import Format, render
from optimizer.shaping.tool_result import SHORT, ToolResult
from optimizer.surface.edits import Channel
from optimizer.surface.surface import Tool

_DEFINITIONS = ("$defs", "definitions")

Arguments = dict[str, Any]
Text = Annotated[str, Field(min_length=1)]


def _as_written(value: Any) -> Any:
    return value if isinstance(value, str) else compact(value)


def split_words(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Written = Annotated[str, BeforeValidator(_as_written)]
"""A value as an idea file has it. The parameter's schema says what type is meant."""
Words = Annotated[tuple[Written, ...], BeforeValidator(split_words), Field(min_length=1)]


@dataclass
class View:
    """One tool as the agent sees it, and the way from its arguments to the server's."""

    real: Tool
    """As the server lists it."""
    tool: Tool
    repeatable: bool
    """It only reads, so calling it twice does no harm."""
    real_names: dict[str, str] = field(default_factory=dict)
    defaults: Arguments = field(default_factory=dict)
    fixed: Arguments = field(default_factory=dict)
    allowed: dict[str, list[Any]] = field(default_factory=dict)
    own: dict[str, str] = field(default_factory=dict)
    """The parameters that an edit added, by what it calls them. The server never sees them."""

    @property
    def properties(self) -> dict[str, Any]:
        found: dict[str, Any] = self.tool["inputSchema"].setdefault("properties", {})
        return found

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
        self.own[name], self.properties[shown] = shown, schema

    def forms(self, schema: Any) -> list[dict[str, Any]]:
        """The schema, and those behind its alternatives and references."""
        found: list[dict[str, Any]] = []
        waiting, root = [schema], self.real["inputSchema"]
        defined = {f"#/{k}/{n}": s for k in _DEFINITIONS for n, s in root.get(k, {}).items()}
        while waiting:
            if isinstance(form := waiting.pop(), dict) and not any(form is f for f in found):
                found.append(form)
                waiting += [s for key in ("anyOf", "oneOf", "allOf") for s in form.get(key, ())]
                waiting.append(defined.get(str(form.get("$ref"))))
        return found

    def typed(self, parameter: str, written: str) -> Any:
        return self.as_schema_says(
            self.real["inputSchema"].get("properties", {}).get(parameter), written
        )

    def as_schema_says(self, schema: Any, value: Any) -> Any:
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
            return [self.as_schema_says(items, item) for item in value]
        if isinstance(value, dict):
            inner = {k: s for form in forms for k, s in form.get("properties", {}).items()}
            return {key: self.as_schema_says(inner.get(key), item) for key, item in value.items()}
        return value


@dataclass
class Exchange:
    """One call. Edits change its result in turn."""

    view: View
    given: Arguments
    """As the agent wrote them."""
    arguments: Arguments
    """As the server got them."""
    call: Callable[[Arguments], Awaitable[ToolResult]]
    text_only: bool = False
    """The structured half is not wanted."""
    output: ToolResult = field(default_factory=ToolResult)
    is_error: bool = False
    text: str = ""
    data: Data | None = None
    heading: str = ""
    """What the server said beside the data. It becomes a note once the data is written anew."""
    notes: list[str] = field(default_factory=list)
    format: Format | None = None
    """None while `text` stands as the server wrote it."""
    as_structured: bool = False

    def take(self, output: ToolResult) -> None:
        self.output, self.is_error, self.format, self.notes = output, output.is_error, None, []
        self.text, self.data, self.heading = (
            "\n".join(output.texts),
            output.text_data,
            output.heading,
        )
        unused = self.text_only and self.text
        if isinstance(output.structured, list | dict) and not (output.is_duplicated or unused):
            if len(self.text) <= SHORT:
                self.heading = self.text
                self.change(output.structured)
            elif self.data is None:
                self.data = output.structured

    def change(self, data: Data) -> None:
        self.data, self.format = data, self.format or "json"

    def say(self, text: str) -> None:
        self.text, self.data, self.format = text, None, None

    def own_argument(self, name: str) -> Any:
        return self.given.get(self.view.own[name]) if name in self.view.own else None

    @property
    def body(self) -> str:
        return (
            render(self.data, self.format) if self.format and self.data is not None else self.text
        )


class Action(BaseModel):
    """An edit of one tool. It is data: nothing in it is ever run."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    channel: ClassVar[Channel]
    kind: str

    def describe(self) -> str:
        raise NotImplementedError

    def misfit(self, view: View) -> str | None:
        """Why it cannot apply to this tool, if it cannot."""
        known = view.real["inputSchema"].get("properties", {})
        for name in self.parameters():
            if name not in known:
                return f'{view.real["name"]} has no parameter "{name}". {suggestion(name, known)}'
        if self.calls_again() and not view.repeatable:
            return (
                f"a {self.kind} edit makes the agent or the proxy call again, and "
                f"{view.real['name']} may change data. If it only reads, list it in read_only."
            )
        return None

    def misfit_as_listed(self, tool: Tool, read_only: Collection[str]) -> str | None:
        """The same for a tool that no other edit has changed."""
        return self.misfit(View(tool, deepcopy(tool), tool["name"] in read_only))

    def parameters(self) -> list[str]:
        """The tool's parameters that it names."""
        return []

    def calls_again(self) -> bool:
        return False

    def present(self, view: View) -> list[View]:
        """The tools that the agent sees in place of this one."""
        return [view]

    async def shape(self, exchange: Exchange) -> None:
        """Changes the result."""
