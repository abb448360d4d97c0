"""From `stripback run` on a large server to a report and a proxy with a search tool."""

import json
import re
from typing import get_type_hints

import pytest
from anthropic.types import ToolParam, ToolSearchToolBm25_20251119Param
from anthropic.types.beta import BetaMCPToolsetParam
from openai.types.responses import FunctionToolParam

from optimizer.report.deferral import client_settings
from optimizer.runs.folder import RunFolder
from tests.support.loopback_model import LoopbackModel, Say
from tests.support.projects import server_calls, stdio_server, stripback, tool, write_project

WORDY = "It is fast and old, and many people on the platform team have come to like it. " * 4
TOOLS = [tool(f"get_thing{n}", WORDY) for n in range(24)] + [tool("erase", WORDY, read_only=False)]
CASES = [{"id": f"c{n}", "question": f"Use get_thing0, {n}.", "answer": "7"} for n in range(8)] + [
    {"id": "writes", "question": "Use erase.", "calls": [{"tool": "erase"}]},
    {"id": "nothing", "question": "Use nothing.", "calls": []},
]


def brain(seen):
    wanted, listed = re.search(r"Use (\w+)", seen.question)[1], [t["name"] for t in seen.tools]
    if wanted in listed or "search_tools" not in listed:
        return Say("7") if seen.results or wanted not in listed else Say(calls=[(wanted, {})])
    if not seen.results:
        return Say(calls=[("search_tools", {"query": wanted})])
    if found := re.match(rf"{wanted} via (\w+)", seen.results[-1]):
        return Say(calls=[(found[1], {"name": wanted, "arguments": {}})])
    return Say(seen.results[-1] if wanted != "nothing" else "Nothing to do.")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("large"), LoopbackModel(brain)
    spec = {"tools": TOOLS, "results": {one["name"]: [{"text": "7"}] for one in TOOLS}}
    agent = model.table() | {"deterministic": True}
    servers = {"main": stdio_server(folder, spec)}
    write_project(folder, CASES, servers=servers, agent=agent, eval={"holdout": 0})
    first = stripback("run", "--out", "run", cwd=folder)
    assert first.returncode == 0, first.stderr
    offer = re.search(r"stripback (run --out run --point \d+)", first.stdout)
    assert offer, first.stdout
    second = stripback(*offer[1].split(), cwd=folder)
    model.close()
    assert second.returncode == 0, second.stderr
    return (
        " ".join(first.stdout.split()),
        " ".join(second.stdout.split()),
        RunFolder(folder / "run"),
    )


def test_the_first_screen_offers_it_and_then_shows_one_decision(runs):
    first, second, run = runs
    assert re.search(r"Putting 2\d tools behind a search would take about \d\d% off", first)
    assert "Yes, if you run the proxy" in second and "stripback serve run" in second
    assert "Putting" not in second and "No case uses 23 of the deferred tools" in second
    assert [len(change.edit.places) for change in run.changes if change.edit.action] == [23]
    for name in ("report.md", "report.html"):
        assert "tool_search_tool_bm25" in (run.path / name).read_text()


def test_ships_the_search_tool_and_a_reviewer_can_reject_all_of_it_at_once(runs):
    run = RunFolder(runs[2].path)
    listed = [one["name"] for one in json.loads((run.path / "tools.json").read_text())["tools"]]
    assert listed == ["get_thing0", "erase", "search_tools", "call_read_tool"]
    run.decide(next(change.id for change in run.changes if change.edit.action), "reject")
    assert run.selection.is_text_only


def test_a_search_is_no_call_and_the_write_guard_holds(runs):
    result = runs[2].result
    assert all(point.score == 1 for point in result.frontier.points if point.deferral)
    assert result.optimized.score == 1 and result.blocked.keys() == {"erase"}
    assert {call["tool"] for call in server_calls(runs[2].path.parent)} == {"get_thing0"}


def test_the_lines_for_each_api_have_the_keys_of_its_sdk(runs):
    anthropic, connector, openai, *_ = client_settings(runs[2]).values()
    for lines, kind in [(anthropic, ToolParam), (openai, FunctionToolParam)]:
        names = {"tools": [{"name": "get_thing0"}, {"name": "get_thing1"}]}
        exec(lines, names)
        assert [one.get("defer_loading") for one in names["tools"]] == [False, True, None]
        assert names["tools"][0].keys() <= kind.__annotations__.keys()
    search, toolset = json.loads(f"{{{connector}}}")["tools"]
    assert toolset.keys() <= BetaMCPToolsetParam.__annotations__.keys()
    types = get_type_hints(ToolSearchToolBm25_20251119Param)
    assert all(repr(value) in repr(types[key]) for key, value in search.items())
