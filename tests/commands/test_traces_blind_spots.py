"""Losses that a recorded step could hide, and ways in which its data could get out."""

import json
import re
from collections import Counter

import pytest

from tests.support import recorded_desk as desk
from tests.support.loopback_model import Fail, Say
from tests.support.projects import json_of, stripback, tool

RULE = "Asks for the stock at the same time, and leaves the rest unset."
FIND = tool("find_order", RULE, code=None)
FIND["inputSchema"]["properties"]["sort"] = {"enum": ["new", "old"], "default": "new"}
STOCK = ("get_stock", {"item": "rug"})


def log(number, calls, **fields):
    asked = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(a)}}
        for n, (name, a) in enumerate(calls)
    ]
    messages = [{"role": "user", "content": f"{desk.NAMES[number]} asks for A1."}]
    return {"messages": [*messages, {"role": "assistant", "tool_calls": asked}], **fields}


def find(**more):
    return "find_order", {"code": "A1", **more}


def compare(folder, model, logs, old, new, **tables):
    desk.project(folder, model, logs, **tables)
    for name, tools in (("old.json", old), ("new.json", new)):
        (folder / name).write_text(json.dumps(tools))
    done = stripback("compare", "old.json", "new.json", "--json", cwd=folder)
    found = json.loads(done.stdout)
    return found["old"]["score"], found["new"]["score"]


@pytest.mark.parametrize(
    ("recorded", "original", "stripped", "score"),
    [
        ([find(), STOCK], [find(), STOCK], [find()], 0),
        ([find(), STOCK], [STOCK], [find()], 1),
        ([find(sort="new")], [find()], [find(sort="old")], 0),
        ([find()], [find(sort="old")], [find(sort="old")], 1),
    ],
)
def test_a_replay_may_omit_a_call_or_add_an_argument_only_if_the_original_does(
    tmp_path, serve, recorded, original, stripped, score
):
    model = serve(lambda seen: Say(calls=original if RULE in seen.told else stripped))
    logs = [log(number, recorded, reward=1) for number in range(3)]
    old, new = [FIND, desk.TOOLS[1]], [FIND | {"description": "Finds."}, desk.TOOLS[1]]
    assert compare(tmp_path, model, logs, old, new) == (1, score)


SORTED, OTHER = find(sort="old"), {"code": "B2"}


@pytest.mark.parametrize(
    ("recorded", "outcome", "original", "new", "scores"),
    [
        ([find()], 1, [[find()], [SORTED]], [[find()]], (1, 1)),
        ([find()], 1, [[find()], [SORTED]], [[find()], [SORTED]], (1, 1)),
        ([find(), STOCK], 1, [[find()], [find(), STOCK]], [[find(), STOCK]], (1, 1)),
        ([find(**OTHER)], None, [[find()], [SORTED]], [[SORTED]], (1, 1)),
        ([find()], None, [[SORTED]], [[find()]], (1, 0)),
    ],
)
def test_a_candidate_gains_nothing_by_being_steadier_than_the_original(
    tmp_path, serve, recorded, outcome, original, new, scores
):
    habits = Counter()

    def brain(seen):
        """For each step and text, it takes its habits in turn."""
        habits[key := (seen.question, RULE in seen.told)] += 1
        own = original if RULE in seen.told else new
        return Say(calls=own[(habits[key] + len(seen.question)) % len(own)])

    model = serve(brain)
    logs = [log(n, recorded, **{"reward": 1} if outcome else {}) for n in range(3)]
    sides = [FIND, desk.TOOLS[1]], [FIND | {"description": "Finds."}, desk.TOOLS[1]]
    tables = {"agent": model.table("openai-chat"), "search": {"concurrency": 1}}
    assert compare(tmp_path, model, logs, *sides, **tables) == scores


def test_compare_shows_the_loss_of_a_tool(tmp_path, serve):
    def brain(seen):
        wanted = STOCK if "Ada" in seen.question and "Gets the stock" in seen.told else find()
        return Say(calls=[wanted])

    logs = [log(0, [STOCK], reward=1), log(1, [find()], reward=1)]
    assert compare(tmp_path, serve(brain), logs, [FIND, desk.TOOLS[1]], [FIND]) == (1, 0.5)


@pytest.mark.parametrize(
    ("status", "code", "wait"),
    [
        (400, None, None),
        (402, None, None),
        (403, None, None),
        (404, None, None),
        (429, "insufficient_quota", None),
        (500, None, "0"),
        (503, None, "3600"),
    ],
)
def test_a_providers_error_does_not_quote_the_conversation(tmp_path, serve, status, code, wait):
    def brain(seen):
        refusal = Fail(status, f"Bad input: {seen.question}", wait, code)
        return refusal if "Ada" in seen.question else Say(calls=[find()])

    logs = [log(number, [find()], reward=1) for number in range(3)]
    desk.project(tmp_path, serve(brain), logs, eval={"trials": 1})
    done = stripback("eval", cwd=tmp_path)
    assert f"HTTP {status}" in " ".join((done.stdout + done.stderr).split())
    assert "Ada" not in done.stdout + done.stderr


@pytest.mark.parametrize("shared", [False, True])
def test_the_error_that_stops_a_run_is_in_its_files_only_if_traces_are_shared(
    tmp_path, serve, shared
):
    model = serve(lambda seen: Fail(402, f"No credit for: {seen.question}"))
    desk.project(tmp_path, model, [log(0, [find()])], eval={"share_traces": shared})
    assert stripback("run", "--out", "out", cwd=tmp_path).returncode == 3
    files = (path for path in (tmp_path / "out").iterdir() if path.is_file())
    assert any(b"Ada asks" in path.read_bytes() for path in files) == shared


def test_tools_that_were_written_for_each_user_are_not_taken_from_the_traces(tmp_path, serve):
    def offered(name):
        function = {"name": "find_order", "description": f"Finds an order of {name}."}
        return [{"type": "function", "function": function | {"parameters": FIND["inputSchema"]}}]

    logs = [log(n, [find()], tools=offered(desk.NAMES[n])) for n in range(4)]
    model = serve(desk.brain)
    desk.project(tmp_path, model, logs, servers=None)
    done = stripback("strip", cwd=tmp_path)
    assert done.returncode == 2
    assert re.search(r"records\s+find_order\s+in\s+many\s+forms", done.stderr)

    logs += [log(n, [find()], tools=offered("the user")) for n in range(4, 9)]
    desk.project(tmp_path, model, logs, servers=None)
    assert json_of(stripback("strip", "--json", cwd=tmp_path))["tools"]
