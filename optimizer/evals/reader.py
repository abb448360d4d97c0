"""Reading a file of cases."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from optimizer.errors import InputError, nearest, suggestion
from optimizer.evals.cases import Case
from optimizer.files import JSON, parse_json, read_text
from optimizer.surface.surface import Tool
from optimizer.validation import explain

Records = Iterator[tuple[str, Any]]
"""What a reader yields: each record with its place in the file."""

_SPACE = re.compile(r"\s*")
_TYPO_SIMILARITY = 0.8  # Close enough for "anwser" and "call", but not for "tools" or "notes".


def _json_records(text: str, path: Path) -> Records:
    """JSON values one after another: a line each, spread over lines, or all in one list."""
    position, line = 0, 1
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            first_line = text[start:].partition("\n")[0]
            whole = first_line.rstrip().endswith(("{", "[", ","))
            parse_json(text[start:] if whole else first_line, path, line)
            raise
        if isinstance(value, list):
            yield from ((f"case {n}", record) for n, record in enumerate(value, 1))
        else:
            yield f"line {line}", value
        line += text.count("\n", start, position)


READERS: dict[str, Callable[[str, Path], Records]] = {
    ".jsonl": _json_records,
    ".ndjson": _json_records,
    ".json": _json_records,
}


def read_cases(path: Path, scorer: str | None = None) -> list[Case]:
    """`scorer` is for the cases that name none of their own."""
    text = read_text(path, "the file of cases")
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: cannot read this kind of file. Use {', '.join(READERS)}.")
    cases = []
    places: dict[str, str] = {}
    for place, record in reader(text, path):
        case = _case(record, f"{path}, {place}", scorer)
        if case.id in places:
            raise InputError(
                f'{path}, {place}: the id "{case.id}" is also on {places[case.id]}. Change one.'
            )
        places[case.id] = place
        cases.append(case)
    if not cases:
        raise InputError(
            f'{path}: no cases. Add lines such as {{"id": …, "question": …, "answer": …}}.'
        )
    return cases


def check_expected_tools(cases: Iterable[Case], tools: Mapping[str, Tool], path: Path) -> None:
    for case in cases:
        for call in case.calls or ():
            if call.tool not in tools:
                raise InputError(
                    f'{path}, case "{case.id}": no server has the tool "{call.tool}". '
                    + suggestion(call.tool, tools)
                )


def _case(record: Any, where: str, scorer: str | None) -> Case:
    if not isinstance(record, dict):
        raise InputError(
            f'{where}: a case is an object. Write {{"id": …, "question": …, "answer": …}}.'
        )
    fields: dict[str, Any] = {}
    for key, value in record.items():
        known = key.strip().lower()
        if known in fields:
            raise InputError(f'{where}: "{known}" is given twice. Remove one.')
        fields[known if known in Case.model_fields else key] = value
    absent = Case.model_fields.keys() - fields.keys()
    for key in fields.keys() - Case.model_fields.keys():
        if key != "score" and (meant := nearest(key, absent, _TYPO_SIMILARITY)):
            raise InputError(f'{where}: unknown key "{key}". Did you mean "{meant}"?')
    try:
        return Case.model_validate(fields | {"scorer": fields.get("scorer") or scorer})
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error, Case)}") from None
