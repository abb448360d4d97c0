"""What pydantic found wrong with a user's file, in our words."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from optimizer.errors import one_line, suggestion


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """The first fault that pydantic found, as its place, its cause and the fix."""
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    fault: Mapping[str, Any] = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
    location = fault["loc"]
    place = ".".join(map(str, location))
    match fault["type"]:
        case "extra_forbidden":
            problem = f"unknown key. {suggestion(location[-1], _keys_at(model, location[:-1]))}"
        case "missing":
            problem = "missing. Add it."
        case "value_error":
            problem = f"{fault['ctx']['error']}."
        case "model_type" | "dict_type":
            problem = f"should be a table of keys and values, not {one_line(fault['input'], 40)}."
        case "list_type" | "tuple_type":
            problem = f'should be a list, such as ["a", "b"], not {one_line(fault["input"], 40)}.'
        case _:
            problem = f"{fault['msg'].removeprefix('Input ')}, not {one_line(fault['input'], 40)}."
    return f"{place}: {problem}" if place else problem


def _keys_at(model: type[BaseModel], location: tuple[str | int, ...]) -> list[str]:
    for step in location:
        if field := model.model_fields.get(str(step)):
            model = _model_in(field.annotation) or model
    return list(model.model_fields)


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
