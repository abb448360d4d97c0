"""The benchmark's simulated agent knows only what it is shown, in whichever interface."""

import asyncio
import json
import sys
import zlib

import numpy as np
import pytest

from benchmarks.deferral import server
from benchmarks.deferral.agent import SimulatedAgent
from benchmarks.deferral.comparison import side_by_side
from benchmarks.deferral.measuring import Figures, measure
from benchmarks.deferral.shown import read_definitions, read_interface
from benchmarks.deferral.worlds import Task, Wish, world_named
from optimizer.models.protocol import Request, Step
from optimizer.models.provider_tools import ProviderTools
from optimizer.shaping.loading_edits import Defer
from optimizer.shaping.shaper import Shaper
from optimizer.shaping.tool_result import ToolResult
from optimizer.tool_search.local import LocalIndex
from optimizer.trace import Call
from tests.support.projects import public_data

RULE = "Six digits, with leading zeros."
RIGHT = {"number": "000021"}
TASK = Task("get order 21", "get order", {"get_order": RIGHT}, (Wish(RIGHT, {"number": RULE}),))


def tools(rule=RULE):
    number = {"type": "string", "description": rule}
    return [
        {"name": name, "inputSchema": {"type": "object", "properties": {"number": number}}}
        for name in ("cancel_invoice", "get_order")
    ]


def agent():
    def embed(text):
        vector = np.bincount([zlib.crc32(word.encode()) % 99 for word in text.split()], None, 99)
        return vector / np.linalg.norm(vector)

    return SimulatedAgent([TASK], embed, len)


@pytest.mark.parametrize(
    ("shown", "turns"),
    [
        ({"listing": "description"}, 2),
        ({"listing": "name"}, 2),
        ({"listing": "none"}, 2),
        ({"listing": "none", "is_brief": True}, 3),
    ],
)
@pytest.mark.parametrize("rule", [RULE, "A number."])
def test_it_searches_for_a_deferred_tool_and_needs_the_description(shown, turns, rule):
    deferred = [(tool["name"], Defer(kind="defer", **shown)) for tool in tools()]
    shaper, received = Shaper(tools(rule), deferred, ()), []

    async def upstream(name, arguments):
        received.append((name, arguments))
        return ToolResult.from_text("ok")

    async def attempt():
        functions, model, steps = ProviderTools(shaper.tools).functions, agent(), ()
        assert ("get_order" in read_interface(functions).tools) == (shown["listing"] != "none")
        while (reply := await model.reply(Request(TASK.question, "", functions, steps))).calls:
            result = await shaper.call(reply.calls[0].name, reply.calls[0].arguments, upstream)
            steps += (Step(reply, (Call("", {}, result.shown, result.is_error),)),)
        return steps

    assert len(asyncio.run(attempt())) == turns
    [(name, arguments)] = received
    assert name == "get_order" and (arguments == RIGHT) == (rule == RULE)


@pytest.mark.parametrize(
    "result",
    [
        json.dumps(tools()[1:]),
        f"<tool>get_order(number)</tool>\n\n{json.dumps(tools()[1]['inputSchema'], indent=2)}",
        f"### get_order\n\n{RULE}\n\n**Parameters**\n- `number` (string)",
    ],
)
def test_it_reads_each_peers_definitions(result):
    [tool] = read_definitions(result)
    assert (tool.name, tool.parameters, tool.shows(RULE)) == ("get_order", {"number"}, True)


def test_a_task_is_scored_by_what_the_server_received(tmp_path):
    (path := tmp_path / "tools.json").write_text(json.dumps(tools("A number.")))
    command = [sys.executable, "-P", server.__file__, str(path)]
    [row] = asyncio.run(measure(command, agent(), [TASK]))
    assert (row.found, row.score, row.turns) == (1, 0, 2)
    assert row.warm < row.cold


def test_a_peer_is_beaten_only_by_a_point_with_its_score_and_fewer_tokens():
    ours = {
        "No descriptions": Figures(1, 1, 1, 1, 2),
        "Stripback: cheap": Figures(1, 0.7, 1, 1, 2),
        "Stripback: good": Figures(1, 0.8, 90, 50, 2),
    }
    row = side_by_side({"peer": Figures(1, 0.8, 100, 50, 2)}, ours).splitlines()[2]
    assert row.endswith("| B | none |")


@pytest.mark.parametrize("name", ["skewed", "uniform", "bfcl", "shifted", "sample"])
def test_the_search_sees_no_question_that_is_scored(name):
    world = world_named(name, public_data("toolsets").parent)
    assert world.scored
    assert {t.question for t in world.searched}.isdisjoint(t.question for t in world.scored)


def test_the_local_search_finds_a_long_definition_by_its_name_in_words():
    schema = {"type": "object"}
    short = [{"name": f"list_issue_{kind}", "inputSchema": schema} for kind in "abcdef"]
    long = {"name": "list_issues", "description": "Much text. " * 50, "inputSchema": schema}
    assert LocalIndex([*short, long]).search("list issues")[0] == "list_issues"
