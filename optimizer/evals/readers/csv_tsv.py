"""Reads CSV and TSV, as people type them and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any

from optimizer.evals.column_names import Columns, folded
from optimizer.evals.readers import promptfoo
from optimizer.evals.readers.base import CaseFile, Records
from optimizer.files import JSON

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20  # How many rows are searched for the header.
_JSON_KEYS = ("calls", "arguments", "forbidden", "checks", "messages", "results", "offered")
_DECIMAL_COMMA = re.compile(r"-?(?:\d+|\d{1,3}(?:[. \xa0\u202f]\d{3})+),\d+ ?%?")
_COULD_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
LOCAL_DATE = r"\d\d?([/.-])\d\d?\1\d{4}(?: [\d: APM]+)?"
LOCAL_DATE += r"|\d\d?/\d\d?/\d\d|\d\d?-[A-Z][a-z]{2}-\d{2,4}"
_SPREADSHEET_FORMATS = {
    LOCAL_DATE: "a date in a local spelling. Write it as 2026-01-31",
    r"\d[.,]\d+E\+\d\d": "a number that a spreadsheet has cut short. Write it out, in a text cell",
    r"-?\d{1,3}(?:[ '\xa0\u202f\u2019]\d{3})+(?:\.\d+)?": "a number with separators. Remove them",
    r"\(\$?[\d,]+\.\d+\)|[\d,]+\.\d+-": "an accountant's negative. Use a minus in front",
}


def read_table(text: str, file: CaseFile) -> Records:
    separator, header_number = _find_header(text, file)
    rows = _rows(text, separator, file)
    place, header = next(islice(rows, header_number, None))
    named = [folded(name) for name in header if name]
    if twice := [name for name in named if named.count(name) > 1]:
        raise file.error(f'two columns are named "{twice[0]}". Rename one.', place)
    for place, row in rows:
        if any(row) and row != header:
            try:
                yield place, _record(header, row, separator, file.columns)
            except ValueError as error:
                raise file.error(f"{error}.", place) from None


def _rows(text: str, separator: str, file: CaseFile) -> Iterator[tuple[str, list[str]]]:
    reader, place = _reader(text, separator, strict=True), "line 1"
    try:
        for row in reader:
            yield place, [cell.strip() for cell in row]
            place = f"line {reader.line_num + 1}"
    except csv.Error as error:
        raise file.error(f"not valid CSV ({error}). Check its quotes.", place) from None


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(text: str, file: CaseFile) -> tuple[str, int]:
    """Returns the separator, and the index of the row that has the most known column names."""
    found = []
    for separator in "\t" + _SEPARATORS if file.path.suffix.lower() == ".tsv" else _SEPARATORS:
        with suppress(csv.Error):
            for number, row in enumerate(islice(_reader(text, separator), _TITLE_ROWS)):
                known = {file.columns.key(name) for name in row} - {None}
                if "question" in known or any(map(promptfoo.is_expectation, row)):
                    found.append((len(known) + (len(row) > 1), -number, separator))
    if not found:
        fix = 'Name one "question", or say which in [eval]: columns = { question = "…" }.'
        raise file.error(f"no column is the question. {fix}")
    _, number, separator = max(found, key=lambda one: one[:2])
    return separator, -number


def _record(header: list[str], row: list[str], separator: str, columns: Columns) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for position, (name, cell) in enumerate(zip_longest(header, row, fillvalue="")):
        # A first column with no name is the index that pandas and R write.
        if cell and not name and position:
            raise ValueError(
                f'"{cell[:30]}" is in no column. Name it, or quote a text that has {separator!r}'
            )
        if cell and name:
            record[name] = _value(cell, columns.key(name), separator)
    return promptfoo.from_row(record)


def _value(cell: str, key: str | None, separator: str) -> Any:
    if key in (*_JSON_KEYS, "answer") and cell.startswith(("[", "{")):
        try:
            return JSON.decode(cell)
        except (ValueError, RecursionError) as error:
            if key != "answer":
                raise ValueError(f"{key}: not valid JSON ({error}). Correct it") from None
    if key not in ("answer", "tolerance"):
        return cell
    if _DECIMAL_COMMA.fullmatch(cell):
        thousands = _COULD_BE_THOUSANDS.fullmatch(cell)
        if separator == ";" and not thousands:
            return re.sub(r"[.\s]", "", cell).replace(",", ".")
        if separator != "," or not thousands:
            fix = "Write a number as 1204.5, and a list as [1, 2]"
            raise ValueError(f'{key}: the comma in "{cell}" is ambiguous. {fix}')
    for pattern, problem in _SPREADSHEET_FORMATS.items():
        if re.fullmatch(pattern, cell):
            raise ValueError(f'{key}: "{cell}" is {problem}')
    return cell
