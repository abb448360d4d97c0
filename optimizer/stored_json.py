"""The JSON files that a run stores. Each names its format, within which keys are only added."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from optimizer.errors import InputError
from optimizer.files import parse_json, read_text
from optimizer.validation import explain

M = TypeVar("M", bound=BaseModel)


class StoredModel(BaseModel):
    """The base of a model that has `stored_as` fields."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


def stored_as(key: str, **options: Any) -> Any:
    """Declares a field that keeps its released JSON key under a plainer Python name."""
    return Field(validation_alias=key, serialization_alias=key, **options)


def read_stored(model: type[M], path: Path, what: str) -> M:
    data = parse_json(read_text(path, what), path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: this is not {what}. Give a run's folder.")
    written, known = data.get("format"), model.model_fields["format"].default
    if isinstance(written, int) and written > known:
        raise InputError(f"{path.parent}: a newer Stripback wrote this run. Upgrade to open it.")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{path}: not {what}. {explain(error, model)}") from None
