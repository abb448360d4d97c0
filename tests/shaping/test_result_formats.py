"""Formats lose no value, and limited output parses. Each format is read back by other code."""

import asyncio
import csv
import io
import json
import re
from decimal import Decimal

import pytest
import toon_format
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.shaping.json_data import parse
from optimizer.shaping.registry import read_action
from optimizer.shaping.result_formats import render
from optimizer.shaping.shaper import Shaper
from optimizer.shaping.tool_result import ToolResult
from tests.support.projects import tool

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


ROWS = {
    "csv": csv_rows,
    "markdown": markdown_rows,
    "table": lambda table: [line.split("\t") for line in table.split("\n")],
}


def read_back(text, name):
    if name not in ROWS or ("\n" not in text):
        return {"toon": toon_format.loads, "yaml": yaml.safe_load}.get(name, json.loads)(text)
    first, rest = text.split("\n", 1)
    shared = {}
    if first.startswith('{"every row"') and name == "table":
        text, shared = rest, json.loads(first)["every row"]
    elif first.startswith("{"):
        key, table = rest.split("\n", 1)
        return json.loads(first) | {json.loads(key[:-1]): read_back(table, name)}
    header, *body = ROWS[name](text)
    return [
        {cell_value(k): cell_value(v) for k, v in zip(header, row, strict=True) if v} | shared
        for row in body
    ]


def typed(value):
    """True is not 1. JSON has one kind of number, so 1.0 is."""
    if isinstance(value, dict):
        return {key: typed(inner) for key, inner in value.items()}
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Decimal(value)
    return list(map(typed, value)) if isinstance(value, list) else repr(value)


@pytest.mark.parametrize("name", ["json", "csv", "markdown", "yaml", "toon", "table"])
@settings(max_examples=200)
@given(value=DATA)
def test_a_format_loses_no_value(name, value):
    assert typed(read_back(render(value, name), name)) == typed(value)


def pages(text, tokens, *more):
    actions = [("t", read_action(one)) for one in [{"kind": "limit", "tokens": tokens}, *more]]
    shaper, arguments = Shaper([tool("t")], actions, ["t"]), {}

    async def upstream(_tool, _arguments):
        return ToolResult.saying(text)

    while arguments is not None:
        texts = asyncio.run(shaper.call("t", arguments, upstream)).texts
        yield texts[0]
        rest = re.search(r"skip=(\d+)", "".join(texts[1:]))
        arguments = rest and {"skip": rest[1]}


@pytest.mark.parametrize("name", ["json", "csv"])
@settings(max_examples=150)
@given(rows=RECORDS.filter(lambda rows: len(rows) > 1), tokens=st.integers(1, 40))
def test_each_page_of_limited_records_parses_and_together_they_are_all(name, rows, tokens):
    found = list(pages(json.dumps(rows), tokens, {"kind": "format", "format": name}))
    assert typed([row for page in found for row in read_back(page, name)]) == typed(rows)
    assert all(
        len(page.encode()) <= 4 * tokens or len(read_back(page, name)) == 1 for page in found
    )


@settings(max_examples=150)
@given(value=DATA | st.lists(VALUES, max_size=4), tokens=st.integers(1, 20))
def test_any_limited_json_parses(value, tokens):
    for page in pages(json.dumps(value, indent=2), tokens):
        assert type(json.loads(page)) is type(value)


@given(text=st.text("ab \n", min_size=1, max_size=80), tokens=st.integers(1, 10))
def test_pages_of_plain_text_add_up_to_it(text, tokens):
    assert "".join(pages(text, tokens)) == text


@pytest.mark.parametrize(
    "text",
    [
        '[{"n": 0.1234567890123456789012}]',
        '[{"a": 1, "a": 2}]',
        "[1e999]",
        "[NaN]",
        "[" * 2000 + "]" * 2000,
    ],
)
def test_what_could_not_be_written_back_exactly_is_left_whole(text):
    assert parse(text) is None
    assert list(pages(text, 1, {"kind": "format", "format": "csv"})) == [text]
