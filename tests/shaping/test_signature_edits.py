"""Edits of a tool's signature, on schemas as real servers write them."""

import pytest
from jsonschema import Draft202012Validator

from optimizer.ideas.idea import read_idea
from tests.support.shaping import shaper_with


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        (
            {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]},
            ["1"],
            ["3"],
        ),
        ({"type": ["array", "null"], "items": True}, [1], [3]),
        ({"$ref": "#/$defs/Text"}, "1", "3"),
        ({"enum": ["1", "2", "3"]}, "2", "3"),
    ],
)
def test_an_enum_narrows_the_form_that_holds_the_values(schema, right, wrong):
    [narrowed] = shaper_with({"kind": "enum", "parameter": "p", "values": "1, 2"}, schema).tools
    valid = Draft202012Validator(narrowed["inputSchema"]).is_valid
    assert valid({"p": right}) and not valid({"p": wrong})


@pytest.mark.parametrize(
    ("schema", "written", "sent"),
    [
        ({"type": "array", "items": {"type": "integer"}}, "[1, 2]", [1, 2]),
        (
            {"properties": {"zip": {"type": "string"}}},
            "{zip: 75001, n: 5}",
            {"zip": "75001", "n": 5},
        ),
        ({"type": "boolean"}, "True", True),
    ],
)
def test_a_value_in_an_idea_file_gets_the_type_of_its_parameter(tmp_path, schema, written, sent):
    path = tmp_path / "idea.md"
    path.write_text(
        f"---\ntools: t\nedit:\n  kind: default\n  parameter: p\n  value: {written}\n---\n"
    )
    made = shaper_with(read_idea(path, "idea").front_matter.edit, schema)
    assert repr(made.real_call("t", {})) == repr(("t", {"p": sent}))
