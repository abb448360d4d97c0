"""Reading the JSON files that a run stores, each of which names its format."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from optimizer.errors import InputError
from optimizer.files import parse_json, read_text
from optimizer.validation import explain

M = TypeVar("M", bound=BaseModel)


def read_stored(model: type[M], path: Path, what: str) -> M:
    data = parse_json(read_text(path, what), path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: this is not {what}. Give a run's folder.")
    if (
        isinstance(written := data.get("format"), int)
        and written > model.model_fields["format"].default
    ):
        raise InputError(f"{path.parent}: a newer Stripback wrote this run. Upgrade to open it.")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{path}: not {what}. {explain(error, model)}") from None
