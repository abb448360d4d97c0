"""JSON, JSON Lines and YAML."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import yaml

from optimizer.errors import InputError, one_line
from optimizer.evals.column_names import Columns, folded
from optimizer.evals.readers import promptfoo
from optimizer.files import MAX_DEPTH, json_values

Records = Iterator[tuple[str, Any]]
"""What a reader yields: each record with its place in the file."""

MAX_YAML_CHARACTERS = 5_000_000  # Python reads about half a million a second.
MAX_YAML_VALUES = 5_000_000  # With aliases written out.
_LISTS = ("tests", "cases", "testcases", "examples", "questions", "tasks", "evals", "data", "items")


def json_records(text: str, path: Path, columns: Columns) -> Records:
    for line, value in json_values(text, path):
        yield from _unwrapped(value, f"line {line}", path, columns)


def yaml_records(text: str, path: Path, columns: Columns) -> Records:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{path}: YAML may have {MAX_YAML_CHARACTERS:,} characters. Use JSONL.")
    try:
        documents = [one for one in yaml.load_all(text, _Loader) if one is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: not valid YAML ({error.problem}). Correct it there."
        ) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{path}: not valid YAML ({one_line(error, 100)}). Correct it.") from None
    except RecursionError:
        raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep. Flatten it.") from None
    waiting: list[Any] = [documents]
    count = 0
    while waiting:
        value = waiting.pop()
        inner = (
            [*value.values()]
            if isinstance(value, dict)
            else value
            if isinstance(value, list)
            else []
        )
        if (count := count + len(inner)) > MAX_YAML_VALUES:
            raise InputError(
                f"{path}: its aliases make over {MAX_YAML_VALUES:,} values. Use fewer."
            )
        waiting += inner
    for number, document in enumerate(documents, 1):
        yield from _unwrapped(document, f"document {number}", path, columns)


def _unwrapped(value: Any, place: str, path: Path, columns: Columns) -> Records:
    """A record, a list of them, or that list under a key."""
    suite: dict[str, Any] = {}
    if isinstance(value, dict) and not (columns.has_question(value) or promptfoo.is_test(value)):
        lists = [name for name in value if folded(name) in _LISTS] or [
            name
            for name, inner in value.items()
            if isinstance(inner, list) and inner
            if all(isinstance(one, dict) and columns.has_question(one) for one in inner)
        ]
        if len(lists) > 1:
            raise InputError(
                f'{path}: "{lists[0]}" and "{lists[1]}" could both be the cases. Keep one.'
            )
        if lists:
            suite, value = value, value[lists[0]]
    if problem := promptfoo.unread(suite):
        raise InputError(f"{path}: {problem}.")
    listed = isinstance(value, list)
    for number, record in enumerate(value if listed else [value], 1):
        if isinstance(record, str) and record.startswith("file://"):
            raise InputError(f"{path}: its tests are in {record}. Name that file in eval.cases.")
        yield f"case {number}" if listed else place, promptfoo.in_suite(record, suite)


class _Loader(yaml.SafeLoader):
    """Only JSON's numbers and words are values. To YAML 1.1, `no` is false and `12:30` is 750."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if twice := [key for key, times in keys.items() if times > 1 and key != "<<"]:
            raise yaml.MarkedYAMLError(
                problem=f'"{twice[0]}" is given twice', problem_mark=node.start_mark
            )
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(?:0|[1-9][0-9]*)",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None
    )
