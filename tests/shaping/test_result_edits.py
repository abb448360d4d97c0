"""Edits of results, on results as real servers write them."""

import json

import pytest

from optimizer.shaping.tool_result import ToolResult, text_block
from tests.support.shaping import LIMIT, ROWS, TABLE, edited_texts


@pytest.mark.parametrize("text", ['[{"a": "cut \\ud83d"}]', "[{'a': 0.123456789012345678901234}]"])
def test_a_value_that_could_not_be_sent_again_leaves_its_result_as_it_is(text):
    assert edited_texts(TABLE, text) == [text]


def test_a_long_text_and_its_data_are_never_sent_together():
    text = "\n".join(f"- {row['name']}" for row in ROWS)
    both = ToolResult((text_block(text),), {"customers": ROWS})
    assert edited_texts({"kind": "send", "only": "text"}, both) == [text]
    assert edited_texts({"kind": "hint", "say": "No.", "when": {"contains": "?"}}, both) == [text]
    assert len("".join(edited_texts(LIMIT, both))) < 500


def test_a_summary_stays_beside_its_data():
    both = ToolResult((text_block("Two found."),), {"rows": ROWS[:2]})
    assert edited_texts({"kind": "fields", "keep": "id"}, both) == [
        '{"rows":[{"id":1},{"id":2}]}',
        "Two found.",
    ]


def test_fields_are_kept_at_the_level_that_has_them():
    issue = {"id": 1, "title": "t", "body": "b", "labels": [{"id": 1, "name": "a"}, {"id": 2}]}
    for value, kept in [(issue, {"id": 1, "title": "t"}), ([issue], [{"id": 1, "title": "t"}])]:
        assert (
            json.loads(edited_texts({"kind": "fields", "keep": "id, title"}, json.dumps(value))[0])
            == kept
        )


def test_only_what_has_nothing_is_called_empty():
    assert edited_texts({"kind": "empty"}, ToolResult(({"type": "image"},))) == []
    assert "found nothing" in edited_texts({"kind": "empty"}, '{"items": [], "total": 0}')[1]
