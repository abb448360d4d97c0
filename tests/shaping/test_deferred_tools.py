"""How a call through a call tool is checked, and what a trace records of it."""

import asyncio

import pytest

from optimizer.shaping.registry import read_action
from optimizer.shaping.shaper import Shaper
from optimizer.shaping.tool_result import ToolResult
from optimizer.shaping.tool_summary import signature
from optimizer.trace import Search
from tests.support.projects import tool
from tests.support.shaping import shaper_with

DEFER = {"kind": "defer"}


def shaper_of(*edits):
    tools = [tool("a", x=None), tool("erase", read_only=False)]
    actions = [("a", read_action(edit)) for edit in edits]
    return Shaper(tools, [*actions, ("erase", read_action(DEFER))], ())


def test_a_trace_has_the_servers_own_names_under_other_edits():
    hint = {"kind": "search-hint", "words": "invoice"}
    renames = [{"kind": "rename", "to": "b"}, {"kind": "rename", "parameter": "x", "to": "y"}]
    shaper = shaper_of(DEFER, hint, *renames)
    given = {"name": "b", "arguments": {"y": "1"}}
    assert shaper.real_call("call_read_tool", given) == ("a", {"x": "1"})
    found = shaper.as_search("search_tools", {"query": "invoices"})
    assert found == Search("invoices", ("a",)) and shaper.loaded_after([found]) == ("a",)


def test_a_refused_call_does_not_count_as_an_attempt_at_the_tool():
    shaper = shaper_of(DEFER)
    assert shaper.real_call("call_read_tool", {"name": "erase"})[0] == "call_read_tool"
    assert shaper.real_call("erase", {})[0] == "call_tool"


def test_always_load_overrides_defer():
    assert [one["name"] for one in shaper_of({"kind": "always-load"}, DEFER).deferred] == ["erase"]


def test_the_search_tool_does_not_take_the_real_name_of_a_renamed_tool():
    edits = [("search_tools", read_action(one)) for one in (DEFER, {"kind": "rename", "to": "b"})]
    assert Shaper([tool("search_tools")], edits, ()).as_search("search_tools", {}) is None


@pytest.mark.parametrize(
    ("schema", "value", "is_refused"),
    [
        ({"type": "string", "nullable": True}, None, False),
        ({"type": "string"}, None, True),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.5, False),
        ({"type": "number", "exclusiveMinimum": 1}, 0.5, True),
        ({"$ref": "#/$defs/Missing"}, 1, False),
    ],
)
def test_refuses_only_what_the_schema_forbids_in_its_own_dialect(schema, value, is_refused):
    async def upstream(*_):
        return ToolResult.from_text("ok")

    given = {"name": "t", "arguments": {"p": value}}
    found = asyncio.run(shaper_with(DEFER, schema).call("call_read_tool", given, upstream))
    assert found.is_error == is_refused


def orders(**shown):
    state = {"enum": ["open", "on hold", 3]}
    schema = {"properties": {"id": {"description": "Six digits."}, "state": state}}
    tools = [
        {
            "name": "get_order",
            "description": "Get an\n  order.",
            "inputSchema": schema | {"required": ["id"]},
        },
        {"name": "old_orders", "description": "List orders of past years.", "inputSchema": schema},
        {"name": "sign_in", "description": "Signs in. Always call this first.", "inputSchema": {}},
    ]
    tools[0]["annotations"] = {"readOnlyHint": True}
    return Shaper(tools, [(one["name"], read_action(DEFER | shown)) for one in tools], ())


def searched(shaper, query):
    return asyncio.run(shaper.call("search_tools", {"query": query}, None)).shown


@pytest.mark.parametrize(
    ("shown", "lines"),
    [
        ({"listing": "none", "lists_rules": False}, []),
        ({"listing": "none"}, ["Via call_tool:", "sign_in(): Always call this first."]),
        ({"lists_rules": False}, ["Names: get_order, old_orders, sign_in"]),
        (
            {"listing": "description"},
            [
                "Via call_read_tool:",
                "get_order(id, state?): Get an order.",
                "Via call_tool:",
                "old_orders(id?, state?): List orders of past years.",
                "sign_in(): Signs in. Always call this first.",
            ],
        ),
    ],
)
def test_the_search_tool_lists_what_the_edit_says(shown, lines):
    assert orders(**shown).tools[0]["description"].splitlines()[1:] == lines


def test_keywords_give_the_best_hit_whole_and_the_others_as_summaries():
    found = searched(orders(), "get an order")
    assert found.count("Six digits.") == 1
    assert found.endswith(
        '\nold_orders(id?, state?=open|"on hold"|3) via call_tool: List orders of past years.'
    )


def test_short_results_have_a_definition_only_for_a_name():
    assert "Six digits." not in searched(orders(is_brief=True), "get an order")
    assert searched(orders(is_brief=True), "get_order old_orders").count("Six digits.") == 2


def test_a_signature_shows_that_a_composed_schema_has_more():
    assert signature({"name": "t", "inputSchema": {"$ref": "#/$defs/T"}}, False) == "t(...)"
