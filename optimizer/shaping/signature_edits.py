"""Edits of a tool's signature: its name, its parameters, and whether the agent sees it."""

from copy import deepcopy
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, Field

from optimizer.shaping.action import Action, Text, ToolView, Untyped, UntypedList
from optimizer.surface.edits import Channel
from optimizer.surface.surface import name_in_words

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]


class Structure(Action):
    channel: ClassVar[Channel] = "structure"


class Hide(Structure):
    def describe(self) -> str:
        return "Hide the tool."

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        return []


class ParameterEdit(Structure):
    parameter: Text

    def parameters(self) -> list[str]:
        return [self.parameter]

    def _schema(self, view: ToolView) -> dict[str, Any]:
        if not isinstance(schema := view.properties[self.parameter], dict):
            schema = view.properties[self.parameter] = {}
        return schema


class Enum(ParameterEdit):
    values: UntypedList

    def describe(self) -> str:
        return f"Narrow {self.parameter} to {', '.join(self.values)}."

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        schema = self._schema(view)
        array = next((form for form in view.forms(schema) if "array" in form.get("type", ())), None)
        values = [view.coerce(array.get("items") if array else schema, v) for v in self.values]
        if array:
            # Replace the alternatives: one may be a definition that other parameters share.
            for keyword in ("anyOf", "oneOf", "$ref"):
                schema.pop(keyword, None)
            schema |= {"type": "array", "items": {"enum": values}}
        else:
            schema["enum"] = values
        view.allowed[self.parameter] = values
        return [view]


class Default(ParameterEdit):
    value: Untyped

    def describe(self) -> str:
        return f"Default {self.parameter} to {self.value}."

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        value = view.defaults[self.parameter] = view.typed(self.parameter, self.value)
        self._schema(view)["default"] = value
        view.make_optional(self.parameter)
        return [view]


class Rename(Structure):
    to: Name
    parameter: Text | None = None

    def describe(self) -> str:
        return f"Rename {self.parameter or 'the tool'} to {self.to}."

    def parameters(self) -> list[str]:
        return [self.parameter] if self.parameter else []

    def misfit(self, view: ToolView) -> str | None:
        if self.parameter and self.to in view.properties:
            return f'{view.real["name"]} has a parameter "{self.to}" already. Choose another name.'
        return super().misfit(view)

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        if self.parameter is None:
            _rename(view, self.to)
        elif self.parameter in view.properties:
            schema, new = view.tool["inputSchema"], {self.parameter: self.to}
            schema["properties"] = {new.get(k, k): v for k, v in view.properties.items()}
            if "required" in schema:
                schema["required"] = [new.get(name, name) for name in schema["required"]]
            view.real_names[self.to] = self.parameter
        return [view]


class NarrowTool(BaseModel, extra="forbid", frozen=True):
    name: Name
    arguments: dict[str, Untyped] = Field(min_length=1)


class Split(Structure):
    views: tuple[NarrowTool, ...] = Field(min_length=1)
    keep: bool = False
    """Whether the original tool stays beside the narrow ones."""

    def describe(self) -> str:
        parts = (f"{p.name} ({', '.join(map('='.join, p.arguments.items()))})" for p in self.views)
        return f"Split the tool into {', '.join(parts)}."

    def parameters(self) -> list[str]:
        return [name for part in self.views for name in part.arguments]

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        views = [view] if self.keep else []
        for part in self.views:
            views.append(narrow := deepcopy(view))
            _rename(narrow, part.name)
            for name, value in part.arguments.items():
                narrow.fixed[name] = view.typed(name, value)
                narrow.properties.pop(view.shown_name(name), None)
                narrow.make_optional(view.shown_name(name))
        return views


class OtherServer(Structure):
    """A change to a server's code. The toolbox starts it in place of the tool's server."""

    command: tuple[Text, ...] = Field(min_length=1)

    def describe(self) -> str:
        return f"Run `{' '.join(self.command)}` as the server."


def _rename(view: ToolView, name: str) -> None:
    if view.tool.get("description") == name_in_words(view.tool["name"]):
        view.tool["description"] = name_in_words(name)
    view.tool["name"] = name
