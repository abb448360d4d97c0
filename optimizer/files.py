"""Reads and writes text and JSON files, with errors that name the file and line."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from optimizer.errors import InputError, one_line

MAX_FILE_BYTES = 100_000_000  # Far above any real eval or tool list, and still quick to parse.
MAX_DEPTH = 100  # Real schemas stay under 15; Python's recursion gives out near 1,000.
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it."
_NOT_SPACE = re.compile(r"\S")


def read_text(path: Path, what: str) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: {what} is over {MAX_FILE_BYTES:,} bytes. Make it smaller.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        reason = error.strerror
        raise InputError(f"{path}: cannot read {what} ({reason}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: {what} is not UTF-8 text. Save it as UTF-8.") from None


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'"{key}" is given twice in one object')
    return found


def _reject_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


JSON = json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys, parse_constant=_reject_constant)
"""A strict decoder. The default one accepts NaN, and silently keeps the last of two equal keys."""


def parse_json(text: str, path: Path, first_line: int | None = None, comments: bool = False) -> Any:
    """Parses one JSON value. Give `first_line` when `text` is only a part of the file.

    `comments` allows those and trailing commas, as editors' settings do.
    """
    where = f"{path}, line {first_line}" if first_line else path
    try:
        if comments:
            import jsonc  # type: ignore[import-untyped]

            return jsonc.loads(text, object_pairs_hook=_reject_duplicate_keys)
        return JSON.decode(text)
    except json.JSONDecodeError as error:
        place = f"line {(first_line or 1) + error.lineno - 1}, column {error.colno}"
        # Comments are taken out first, so the line numbers hold only up to the first.
        if not text.startswith((parsed := error.doc[: error.pos]).rstrip()):
            keys = re.findall(r'("[\w$.-]+")\s*:', parsed)[-2:]
            place = f"after {' and '.join(keys)}" if keys else place
        raise InputError(
            f"{path}, {place}: not valid JSON ({error.msg}). Correct it there."
        ) from None
    except ValueError as error:
        raise InputError(f"{where}: {one_line(error, 80)}. Correct it there.") from None
    except RecursionError:
        raise InputError(f"{where}: nested too deeply. Flatten it.") from None


def json_values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Yields each top-level JSON value with its first line's number. A value may span lines."""
    position, line = 0, 1
    while found := _NOT_SPACE.search(text, position):
        start = found.start()
        line += text.count("\n", position, start)
        try:
            value, position = JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            first_line = text[start:].partition("\n")[0]
            spans_lines = first_line.rstrip().endswith(("{", "[", ","))
            parse_json(text[start:] if spans_lines else first_line, path, line)
            raise
        yield line, value
        line += text.count("\n", start, position)


def read_json_entries(path: Path, what: str) -> Iterator[tuple[str, Any]]:
    """Yields the entries of a JSON list or a JSON Lines file, each with its place in the file."""
    for line, value in json_values(read_text(path, what), path):
        if isinstance(value, list):
            yield from ((f"{path}, entry {number}", entry) for number, entry in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(deeper_than(child, levels - 1) for child in children)


def sha256_of(content: Path | bytes) -> str:
    """Returns an empty string for a file that is not there."""
    if isinstance(content, Path):
        return sha256_of(content.read_bytes()) if content.is_file() else ""
    return hashlib.sha256(content).hexdigest()


def write_synced(path: Path, content: bytes) -> None:
    """Some file systems report a full disk only when the file is synced."""
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def write_bytes(path: Path, content: bytes) -> None:
    """Replaces the file atomically, so that a reader never finds half of it."""
    partial = path.with_name(path.name + ".partial")
    try:
        write_synced(partial, content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def digest(value: object) -> str:
    """Returns a stable hash of a JSON value. Key order counts, since a model sees it too."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:24]


def packaged(folder: str) -> Path:
    """Returns the packaged `prompts` or `ideas` folder. In a checkout, it links to the top one."""
    return Path(str(resources.files("optimizer") / "resources" / folder))
