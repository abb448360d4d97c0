"""Tool names and schemas, adapted to what providers accept."""

import pytest

from optimizer.models.provider_tools import ProviderTools
from tests.support.builtin_agent import each_api
from tests.support.loopback_model import Say


@each_api
def test_names_and_schemas_that_a_provider_refuses_are_adapted_and_mapped_back(attempt, provider):
    either = [{"properties": {"$filter": {}}, "required": ["$filter"]}, {"properties": {"id": {}}}]
    names = ["files.read", "files_read", "files/read", "x" * 70, "x" * 71, "読む"]
    tools = [{"name": name, "inputSchema": {"anyOf": either}} for name in names]

    def brain(seen):
        calls = [(t["name"], dict.fromkeys(t["parameters"]["properties"], 1)) for t in seen.tools]
        return Say("7") if seen.results else Say(calls=calls)

    trace = attempt(provider, brain, tools)

    assert [(c.tool, c.arguments) for c in trace.calls] == [
        (name, {"$filter": 1, "id": 1}) for name in names
    ]
    sent = attempt.requests[0].tools[1]
    assert (sent["name"], list(sent["parameters"]["properties"])) == (
        "files_read",
        ["_filter", "id"],
    )


@pytest.mark.parametrize(
    ("schema", "properties", "required"),
    [
        ({}, {}, None),
        ({"properties": {"a": {"type": "array"}}}, {"a": {"type": "array", "items": {}}}, None),
        (
            {"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": {}}, "required": ["a"]}}},
            {"a": {}},
            ["a"],
        ),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"$ref": "#/$defs/A"}}}, {}, None),
        (
            {"allOf": [{"properties": {k: {}}, "required": [k]} for k in "ab"]},
            {"a": {}, "b": {}},
            ["a", "b"],
        ),
        (
            {"oneOf": [{"properties": {"k": {"const": k}}, "required": ["k", k]} for k in "ab"]},
            {"k": {"anyOf": [{"const": "a"}, {"const": "b"}]}},
            ["k"],
        ),
        ({"properties": None, "required": None, "allOf": None}, {}, None),
    ],
)
def test_a_root_schema_becomes_one_object_that_accepts_the_same_calls(schema, properties, required):
    sent = ProviderTools([{"name": "t", "inputSchema": schema}]).functions[0].parameters
    assert (sent["type"], sent["properties"]) == ("object", properties)
    assert sent.get("required") == required
    assert not sent.keys() & {"$ref", "allOf", "oneOf"}
