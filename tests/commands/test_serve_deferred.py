"""Tools behind a search, from a real MCP client through `stripback serve`."""

import asyncio

import pytest
from mcp.shared.exceptions import MCPError

from tests.commands.test_serve import Connected
from tests.support.projects import server_calls, tool
from tests.support.proxy_client import make_run

COUNTED = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOLS = [
    tool("search_tools", "A tool of the server's own."),
    tool("list_orders", state=None) | {"outputSchema": COUNTED},
    tool("slow"),
    tool("raises"),
    tool("fails"),
    tool("add_note") | {"annotations": {"destructiveHint": False}},
    tool("drop_table") | {"annotations": {"destructiveHint": True}},
    tool("unmarked") | {"annotations": {}},
    tool("hinted"),
    tool("urgent"),
]
RESULTS = {
    "list_orders": [{"text": "one", "structured": {"n": 1}}],
    "slow": [{"text": "done", "progress": [1, 2]}],
    "raises": [{"text": "broken", "raise": True}],
    "fails": [{"text": "no such id", "error": True}],
} | {name: [{"text": "ok"}] for name in ("add_note", "drop_table", "unmarked", "search_tools")}
EDITS = {one["name"]: "kind: defer" for one in TOOLS[1:-2]} | {
    "unmarked": "kind: defer\nlisting: none",
    "hinted": "kind: search-hint\nwords: invoice bill",
    "urgent": "kind: always-load",
}
SEARCH = "deferred_search_tools"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deferred")
    make_run(folder, {"tools": TOOLS, "results": RESULTS}, EDITS)
    connected = Connected(folder)
    yield connected
    connected.close()


def through(proxy, call_tool, name, arguments=None, **more):
    given = {"name": name, "arguments": arguments, **more}
    return proxy.run(proxy.client.call_tool(call_tool, given))


def test_lists_a_search_tool_with_the_names_and_a_call_tool_for_each_kind_of_access(proxy):
    hints = {
        name: (one.annotations.read_only_hint, one.annotations.destructive_hint)
        for name, one in proxy.tools.items()
    }
    assert [*hints][:3] == ["search_tools", "hinted", "urgent"]
    assert [*hints.items()][3:] == [
        (SEARCH, (True, None)),
        ("call_read_tool", (True, None)),
        ("call_write_tool", (False, False)),
        ("call_tool", (False, True)),
    ]
    assert proxy.tools[SEARCH].description.endswith("fails, add_note, drop_table")


def test_sets_the_keys_that_a_client_with_its_own_search_reads(proxy):
    assert proxy.tools["hinted"].meta == {"anthropic/searchHint": "invoice bill"}
    assert proxy.tools["urgent"].meta == {"anthropic/alwaysLoad": True}


def test_a_search_gives_the_definition_and_the_call_tool(proxy):
    assert proxy.texts(SEARCH, query="which order") == [
        "list_orders via call_read_tool: list orders\n"
        '{"properties":{"state":{"type":"string"}},"required":["state"]}'
    ]
    [both] = proxy.texts(SEARCH, query="unmarked, add_note")
    assert "unmarked via call_tool" in both and "add_note via call_write_tool" in both
    assert proxy.texts(SEARCH, query="zebra") == ["No tool matches. Try other keywords."]
    assert proxy.call(SEARCH).is_error


def test_passes_on_structured_results_errors_and_progress(proxy):
    found = through(proxy, "call_read_tool", "list_orders", '{"state": "paid"}')
    assert (found.content[0].text, found.structured_content) == ("one", {"n": 1})
    assert server_calls(proxy.folder)[-1] == {"tool": "list_orders", "arguments": {"state": "paid"}}
    failed = through(proxy, "call_read_tool", "fails")
    assert (failed.is_error, failed.content[0].text) == (True, "no such id")
    with pytest.raises(MCPError, match="broken"):
        through(proxy, "call_read_tool", "raises")
    steps = asyncio.Queue()

    async def note(*step):
        steps.put_nowait(step)

    proxy.run(proxy.client.call_tool("call_read_tool", {"name": "slow"}, progress_callback=note))
    assert proxy.run(asyncio.wait_for(steps.get(), 10)) == (1, 2, "working")


@pytest.mark.parametrize(
    ("call_tool", "name", "given", "says"),
    [
        ("call_read_tool", "drop_table", {}, 'Use call_tool with name="drop_table"'),
        ("call_read_tool", "add_note", {}, "Use call_write_tool"),
        ("call_write_tool", "unmarked", {}, "Use call_tool"),
        ("call_tool", "search_tools", {}, "is loaded. Call it directly"),
        ("call_tool", "call_tool", {}, "There is no tool"),
        ("call_tool", "list_order", {}, 'Did you mean "list_orders"'),
        ("call_tool", None, {}, 'Give "name"'),
        ("call_tool", "list_orders", {}, "'state' is a required property"),
        ("call_tool", "list_orders", {"arguments": {"state": 1}}, '"required":["state"]'),
        ("call_tool", "list_orders", {"arguments": "paid"}, "must be a JSON object"),
        ("call_tool", "list_orders", {"state": "paid"}, 'Put state inside "arguments"'),
        ("drop_table", None, {}, "is not loaded"),
    ],
)
def test_a_bad_call_gets_its_fix_and_never_reaches_the_server(proxy, call_tool, name, given, says):
    before = server_calls(proxy.folder)
    found = through(proxy, call_tool, name, **given)
    assert found.is_error and says in found.content[0].text
    assert server_calls(proxy.folder) == before


def test_the_right_call_tool_reaches_a_tool_that_writes(proxy):
    assert through(proxy, "call_write_tool", "add_note").content[0].text == "ok"
    assert through(proxy, "call_tool", "drop_table").content[0].text == "ok"
