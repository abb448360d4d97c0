"""Reading tool definitions from a file."""

import json

import pytest

from optimizer.servers.tool_file import read_tool_file
from tests.support.input_files import error_of, write

SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "description": "Where."}}}
NAMED = {"name": "weather", "description": "Looks up."}
MCP = NAMED | {"inputSchema": SCHEMA}


@pytest.mark.parametrize(
    "written",
    [
        [MCP],
        {"tools": [MCP | {"title": None}]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
        [{"type": "function", "function": NAMED | {"parameters": SCHEMA, "strict": True}}],
        [{"type": "function", **NAMED, "parameters": SCHEMA, "strict": False}],
        {"functions": [NAMED | {"parameters": SCHEMA}]},
        {"model": "any", "tools": [NAMED | {"input_schema": SCHEMA, "input_examples": []}]},
    ],
    ids=["mcp", "nulls", "json-rpc", "chat", "responses", "functions", "anthropic"],
)
def test_every_form_of_tool_file_gives_the_same_mcp_tool(tmp_path, written):
    assert read_tool_file(write(tmp_path, "tools.json", json.dumps(written))).tools == (MCP,)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ({"servers": []}, "no tools found"),
        ([MCP, {"description": "Nameless."}], 'tool 2: no "name"'),
        ([MCP, MCP], 'two tools are named "weather"'),
        ([NAMED | {"parameter": SCHEMA}], 'Did you mean "parameters"?'),
        ([{"name": "a", "Description": "Lost."}], 'Did you mean "description"?'),
        ([NAMED | {"parameters": json.dumps(SCHEMA)}], '"parameters" should be a JSON object'),
        ([NAMED | {"parameters": {"maximum": float("inf")}}], "JSON has no Infinity"),
        ([NAMED | {"parameters": {"properties": ["city"]}}], '"properties" should be'),
        ([NAMED | {"parameters": {"required": [{"name": "city"}]}}], '"required" should be'),
    ],
)
def test_a_mistake_in_a_tool_file_is_reported_with_its_place(tmp_path, written, said):
    assert said in error_of(read_tool_file, write(tmp_path, "tools.json", json.dumps(written)))
