"""The base class and the field types of the config's tables."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


def _relative_to_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} names no known user. Give the full path") from None


def _http_url(url: str) -> str:
    if not url.startswith(("http://", "https://", "${")):
        raise ValueError("must start with http:// or https://")
    return url


def _python_name(name: str) -> str:
    module, _, attribute = name.rpartition(":")
    if not (module and attribute.isidentifier()):
        raise ValueError('write it as "file.py:NAME" or "package.module:NAME"')
    return name


ConfigPath = Annotated[Path, AfterValidator(_relative_to_config)]
Url = Annotated[str, AfterValidator(_http_url)]
PythonName = Annotated[str, AfterValidator(_python_name)]
Command = Annotated[list[str], Field(min_length=1)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
