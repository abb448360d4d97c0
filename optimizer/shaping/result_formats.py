"""Renders data in six text formats. Each can be read back with no value and no type lost."""

import re
from collections.abc import Callable
from typing import Any, Literal

import toon_format
import yaml

from optimizer.shaping.json_data import Data, at, compact, is_records, items_path

Format = Literal["table", "csv", "toon", "markdown", "yaml", "json"]
Records = list[dict[str, Any]]

MAX_EMPTY_SHARE = 0.75  # Of a table's cells. Records with so little in common are no table.
# A string that could be taken for another value, or that would break its line, gets quotes.
_NOT_BARE = re.compile(
    r"""(?:|true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)\Z
      | [\s"\[{] | .*(?:\s\Z|[\x00-\x1f\x85\u2028\u2029])""",
    re.X | re.S,
)


def render(value: Data, name: Format) -> str:
    if name == "toon":
        return toon_format.dumps(value)
    if name == "yaml":
        return yaml.dump(value, Dumper=_Yaml, sort_keys=False, allow_unicode=True, width=2**30)
    path = items_path(value) if name in _TABLES else None
    if path is None or not _is_table(at(value, path)) or len(path) > isinstance(value, dict):
        return compact(value)
    table = _TABLES[name](at(value, path))
    if isinstance(value, list):
        return table
    envelope = {key: inner for key, inner in value.items() if key != path[0]}
    return f"{compact(envelope)}\n{compact(path[0])}:\n{table}"


class _Yaml(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML writes these line breaks as they are, and then reads them back as spaces.
        style = '"' if re.search("[\x85\u2028\u2029]", data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Yaml.add_representer(str, _Yaml.represent_str)


def _is_table(value: Any) -> bool:
    if not (is_records(value) and all(value)):
        return False
    return sum(map(len, value)) >= (1 - MAX_EMPTY_SHARE) * len(value) * len(_columns(value))


def _columns(rows: Records) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _cell(value: Any) -> str:
    return value if isinstance(value, str) and not _NOT_BARE.match(value) else compact(value)


def _grid(rows: Records, columns: list[str], cell: Callable[[Any], str]) -> list[list[str]]:
    """An empty cell is a field that its record lacks."""
    body = [[cell(row[key]) if key in row else "" for key in columns] for row in rows]
    return [list(map(cell, columns)), *body]


def _table(rows: Records) -> str:
    """Renders tab-separated rows. Fields that are equal in all rows are given once, above them."""
    shared = {
        key: value
        for key, value in list(rows[0].items())[1:]
        if len(rows) > 2 and all(key in row and compact(row[key]) == compact(value) for row in rows)
    }
    grid = _grid(rows, [key for key in _columns(rows) if key not in shared], _cell)
    heading = [compact({"every row": shared})] if shared else []
    return "\n".join([*heading, *map("\t".join, grid)])


def _csv(rows: Records) -> str:
    """Renders CSV. A string that looks like a number is quoted, and a list or object is JSON."""

    def cell(value: Any) -> str:
        plain = isinstance(value, str) and not value.startswith(('"', "[", "{"))
        text = value if plain else compact(value)
        needs_quotes = "," in text or '"' in text or text != _cell(value) or text[0] in "[{"
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    return "\n".join(map(",".join, _grid(rows, _columns(rows), cell)))


def _markdown(rows: Records) -> str:
    def cell(value: Any) -> str:
        return re.sub(r"(?<!\\)(\\*+)(\||\Z)", lambda m: 2 * m[1] + "\\|" * len(m[2]), _cell(value))

    header, *body = _grid(rows, _columns(rows), cell)
    return "\n".join(f"|{'|'.join(line)}|" for line in [header, ["-"] * len(header), *body])


_TABLES: dict[str, Callable[[Records], str]] = {"table": _table, "csv": _csv, "markdown": _markdown}
