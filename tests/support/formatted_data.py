"""Generates awkward JSON data, and reads each result format back with independent code."""

import csv
import io
import json
import re
from decimal import Decimal

import toon_format
import yaml
from hypothesis import strategies as st

AWKWARD = [
    "",
    " a",
    "a ",
    "1",
    "01",
    "-1e3",
    "true",
    "null",
    "no",
    "a,b",
    "a|b",
    "a\\|",
    "\\",
    '"',
    "[1]",
    "{",
    "a\tb",
    "a\nb",
    "-",
    "\x85",
    "#",
]
TEXTS = st.sampled_from(AWKWARD) | st.text(max_size=6)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXTS
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)
KEYS = st.sampled_from(["id", "name"]) | TEXTS
RECORDS = st.lists(st.dictionaries(KEYS, VALUES, max_size=3), max_size=6) | st.builds(
    lambda rows, shared: [{"n": row, "same": shared} for row in rows],
    st.lists(VALUES, max_size=5),
    VALUES,
)
DATA = (
    RECORDS
    | st.fixed_dictionaries({"total": SCALARS, "rows": RECORDS})
    | st.dictionaries(TEXTS, VALUES, max_size=4)
)


def cell_value(cell):
    try:
        return json.loads(cell, parse_constant=str)
    except ValueError:
        return cell


def csv_rows(table):
    """The standard reader gets the same cells, but cannot tell a quoted 1 from a bare one."""
    rows = [[]]
    for quoted, bare, end in re.findall(r'(?:("(?:[^"]|"")*")|([^,\n]*))([,\n])', table + "\n"):
        text = quoted[1:-1].replace('""', '"')
        rows[-1].append(bare if not quoted else text if text[:1] in [*'"[{'] else json.dumps(text))
        rows += [[]] * (end == "\n")
    assert [len(row) for row in csv.reader(io.StringIO(table, newline=""))] == [
        *map(len, rows[:-1])
    ]
    return rows[:-1]


def markdown_rows(table):
    def unescaped(cell):
        return re.sub(r"(\\+)(\||\Z)", lambda m: "\\" * (len(m[1]) // 2) + m[2], cell)

    header, _, *body = (re.findall(r"((?:\\.|[^|\\])*)\|", line[1:]) for line in table.split("\n"))
    return [list(map(unescaped, row)) for row in [header, *body]]


ROW_READERS = {
    "csv": csv_rows,
    "markdown": markdown_rows,
    "table": lambda table: [line.split("\t") for line in table.split("\n")],
}


def read_back(text, name):
    if name not in ROW_READERS or ("\n" not in text):
        return {"toon": toon_format.loads, "yaml": yaml.safe_load}.get(name, json.loads)(text)
    first, rest = text.split("\n", 1)
    shared = {}
    if first.startswith('{"every row"') and name == "table":
        text, shared = rest, json.loads(first)["every row"]
    elif first.startswith("{"):
        key, table = rest.split("\n", 1)
        return json.loads(first) | {json.loads(key[:-1]): read_back(table, name)}
    header, *body = ROW_READERS[name](text)
    return [
        {cell_value(k): cell_value(v) for k, v in zip(header, row, strict=True) if v} | shared
        for row in body
    ]


def typed(value):
    """Makes True differ from 1. JSON has one kind of number, so 1.0 still equals 1."""
    if isinstance(value, dict):
        return {key: typed(inner) for key, inner in value.items()}
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Decimal(value)
    return list(map(typed, value)) if isinstance(value, list) else repr(value)
