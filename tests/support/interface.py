"""The public interface, read from the code, to compare with the docs and the first release."""

import inspect
from typing import get_args

import typer
from pydantic import BaseModel

import optimizer
from optimizer.cli import app
from optimizer.config import Config


def commands(command=None, name=""):
    """By name: each command's options."""
    command = command or typer.main.get_command(app)
    found = {name: [option for one in command.params for option in one.opts if option[0] == "-"]}
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}".strip())
    return found


def config_keys(table=Config):
    def tables(annotation):
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return [annotation]
        return [found for inner in get_args(annotation) for found in tables(inner)]

    return [
        key
        for name, field in table.model_fields.items()
        for key in [
            name,
            *(f"{name}.{k}" for t in tables(field.annotation) for k in config_keys(t)),
        ]
    ]


def python_api():
    """By public name, a function's parameters, or a class's attributes and their parameters."""

    def parameters(function):
        given = inspect.signature(function).parameters.values()
        return [f"{one.name}:{one.kind.name}={one.default!r}" for one in given]

    found = {}
    for name in optimizer.__all__:
        if inspect.isfunction(value := getattr(optimizer, name)):
            found[name] = parameters(value)
            continue
        members = {**dict.fromkeys(inspect.get_annotations(value)), **vars(value)}
        found[name] = [member for member in members if not member.startswith("_")]
        found |= {
            f"{name}.{member}": parameters(members[member])
            for member in found[name]
            if inspect.isfunction(members[member])
        }
    return found
