"""Edits of a tool's signature."""

from copy import deepcopy
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from optimizer.shaping.action import Action, Text, View, Words, Written
from optimizer.surface.edits import Channel
from optimizer.surface.surface import name_in_words

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]


class Structure(Action):
    channel: ClassVar[Channel] = "structure"


class Hide(Structure):
    def describe(self) -> str:
        return "Hide the tool."

    def present(self, view: View) -> list[View]:
        return []


class Enum(Structure):
    parameter: Text
    values: Words

    def describe(self) -> str:
        return f"Narrow {self.parameter} to {', '.join(self.values)}."

    def parameters(self) -> list[str]:
        return [self.parameter]

    def present(self, view: View) -> list[View]:
        schema = _schema(view, self.parameter)
        forms = view.forms(schema)
        array = next((form for form in forms if "array" in form.get("type", ())), None)
        values = [
            view.as_schema_says(array.get("items") if array else schema, v) for v in self.values
        ]
        if array:
            # In place of its alternatives, one of which may be a definition that others share.
            for keyword in ("anyOf", "oneOf", "$ref"):
                schema.pop(keyword, None)
            schema |= {"type": "array", "items": {"enum": values}}
        else:
            schema["enum"] = values
        view.allowed[self.parameter] = values
        return [view]


class Default(Structure):
    parameter: Text
    value: Written

    def describe(self) -> str:
        return f"Default {self.parameter} to {self.value}."

    def parameters(self) -> list[str]:
        return [self.parameter]

    def present(self, view: View) -> list[View]:
        value = view.defaults[self.parameter] = view.typed(self.parameter, self.value)
        _schema(view, self.parameter)["default"] = value
        view.make_optional(self.parameter)
        return [view]


class Rename(Structure):
    to: Name
    parameter: Text | None = None

    def describe(self) -> str:
        return f"Rename {self.parameter or 'the tool'} to {self.to}."

    def parameters(self) -> list[str]:
        return [self.parameter] if self.parameter else []

    def misfit(self, view: View) -> str | None:
        if self.parameter and self.to in view.properties:
            return f'{view.real["name"]} has a parameter "{self.to}" already. Choose another name.'
        return super().misfit(view)

    def present(self, view: View) -> list[View]:
        if self.parameter is None:
            _rename(view, self.to)
        elif self.parameter in view.properties:
            schema, new = view.tool["inputSchema"], {self.parameter: self.to}
            schema["properties"] = {new.get(k, k): v for k, v in view.properties.items()}
            if "required" in schema:
                schema["required"] = [new.get(name, name) for name in schema["required"]]
            view.real_names[self.to] = self.parameter
        return [view]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Name
    arguments: dict[str, Written] = Field(min_length=1)


class Split(Structure):
    views: tuple[Part, ...] = Field(min_length=1)
    keep: bool = False
    """Whether the broad tool stays beside them."""

    def describe(self) -> str:
        parts = (f"{p.name} ({', '.join(map('='.join, p.arguments.items()))})" for p in self.views)
        return f"Split the tool into {', '.join(parts)}."

    def parameters(self) -> list[str]:
        return [name for part in self.views for name in part.arguments]

    def present(self, view: View) -> list[View]:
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


def _schema(view: View, parameter: str) -> dict[str, Any]:
    if not isinstance(view.properties[parameter], dict):
        view.properties[parameter] = {}
    schema: dict[str, Any] = view.properties[parameter]
    return schema


def _rename(view: View, name: str) -> None:
    if view.tool.get("description") == name_in_words(view.tool["name"]):
        view.tool["description"] = name_in_words(name)
    view.tool["name"] = name
