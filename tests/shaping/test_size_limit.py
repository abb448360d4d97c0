"""A limited result is paged, and each page parses."""

import asyncio
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.shaping.json_data import parse
from optimizer.shaping.registry import read_action
from optimizer.shaping.shaper import Shaper
from optimizer.shaping.tool_result import ToolResult
from tests.support.formatted_data import DATA, RECORDS, VALUES, read_back, typed
from tests.support.projects import tool
from tests.support.shaping import LIMIT, ROWS, edited_texts


@pytest.mark.parametrize(
    "text",
    [
        f"Found 300 rows:\n{json.dumps(ROWS)}",
        "\n".join(map(json.dumps, ROWS)),
        json.dumps({"entities": ROWS, "relations": ROWS}),
        json.dumps([{"n": 0.5}, *ROWS]).replace("0.5", "0.10000000000000001"),
    ],
)
def test_a_limit_finds_the_records(text):
    page, note = edited_texts(LIMIT, text, skip=290)
    assert "customer 29" in page and json.loads(page) and len(page) <= 400
    assert ("Found 300" in note) == ("Found" in text)


def pages(text, tokens, *more):
    actions = [("t", read_action(one)) for one in [{"kind": "limit", "tokens": tokens}, *more]]
    shaper, arguments = Shaper([tool("t")], actions, ["t"]), {}

    async def upstream(_tool, _arguments):
        return ToolResult.from_text(text)

    while arguments is not None:
        texts = asyncio.run(shaper.call("t", arguments, upstream)).texts
        yield texts[0]
        rest = re.search(r"skip=(\d+)", "".join(texts[1:]))
        arguments = rest and {"skip": rest[1]}


@settings(max_examples=150)
@given(rows=RECORDS.filter(lambda rows: len(rows) > 1), tokens=st.integers(1, 40))
def test_each_page_of_limited_records_parses_and_together_they_are_all(rows, tokens):
    for name in ("json", "csv"):
        found = list(pages(json.dumps(rows), tokens, {"kind": "format", "format": name}))
        assert typed([row for page in found for row in read_back(page, name)]) == typed(rows)
        for page in found:
            assert len(page.encode()) <= 4 * tokens or len(read_back(page, name)) == 1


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
