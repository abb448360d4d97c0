"""Reading users' files and writing ours, with errors that name the file."""

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import Any

from optimizer.errors import InputError, one_line

MAX_FILE_BYTES = 100_000_000  # Far above any real eval or tool list, and still quick to parse.


def read_text(path: Path, what: str) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: {what} is over {MAX_FILE_BYTES:,} bytes. Make it smaller.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            f"{path}: cannot read {what} ({error.strerror}). Check the path."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: {what} is not UTF-8 text. Save it as UTF-8.") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'"{key}" is given twice in one object')
    return found


def _no_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


JSON = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_no_constant)
"""Python's own takes NaN, and lets the second of two equal keys win in silence."""


def parse_json(text: str, path: Path, first_line: int | None = None) -> Any:
    """`first_line` is where the text starts, when it is a part of the file."""
    where = f"{path}, line {first_line}" if first_line else path
    try:
        return JSON.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {(first_line or 1) + error.lineno - 1}, column {error.colno}: "
            f"not valid JSON ({error.msg}). Correct it there."
        ) from None
    except ValueError as error:
        raise InputError(f"{where}: {one_line(error, 80)}. Correct it there.") from None
    except RecursionError:
        raise InputError(f"{where}: nested too deeply. Flatten it.") from None


def write_text(path: Path, text: str) -> None:
    """Replace the file in one step, so that a reader never finds half of it."""
    partial = path.with_name(path.name + ".partial")
    partial.write_text(text, encoding="utf-8", errors="backslashreplace")
    partial.replace(path)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def digest(value: object) -> str:
    """A stable name for a JSON value. Key order counts, since a model sees it too."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:24]


def shipped(folder: str) -> Path:
    """Where `prompts` or `ideas` lie: inside an installed wheel, or at the top of a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "_shipped" / folder
    return in_wheel if in_wheel.is_dir() else package.parent / folder
