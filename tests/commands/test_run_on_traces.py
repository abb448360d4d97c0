"""Whole commands on recorded conversations, with a simulated agent."""

import json
import re

import pytest

from tests.support import recorded_desk as desk
from tests.support.loopback_model import PROVIDERS, Say
from tests.support.projects import json_of, stripback

GOOD = [desk.conversation(number, reward=1) for number in range(20)]


def run(folder):
    done = stripback("run", "stripback.toml", "--out", "out", "--json", cwd=folder)
    return json_of(done), (folder / "out" / "tools.json").read_text()


def test_a_run_keeps_what_steps_need_and_no_customer_data_leaves_the_replay(tmp_path, serve):
    model, proposer = serve(desk.brain), serve(lambda _: Say("{}"))
    desk.project(tmp_path, model, GOOD, proposer=proposer.table(), ideas={"why": "Codes go wrong."})
    result, ships = run(tmp_path)

    assert result["verdict"] == "improved"
    assert desk.NEEDED in ships
    assert desk.CENTS in ships
    assert desk.FILLER not in ships
    assert "A line for the person" in ships  # No step can vouch for free text.
    assert result["steps"] | {"steps": 0} == {
        "steps": 0,
        "conversations": 20,
        "without_outcome": 0,
        "agreement": 1,
        "decide": True,
    }
    held_out = {name.split("-")[1] for name in result["held_out"]["cases"]}
    searched = {name.split("-")[1] for one in result["clusters"] for name in one["cases"]}
    assert held_out and searched and held_out.isdisjoint(searched)
    assert result["original"]["interval"][0] == pytest.approx(0.84, abs=0.01)  # Of 20, not of 80.
    assert "The evidence is by recorded step" in (tmp_path / "out" / "report.md").read_text()

    assert proposer.requests
    written = [
        path.read_bytes().decode("latin-1")
        for path in (tmp_path / "out").iterdir()
        if path.is_file()
    ]
    for text in [*written, *(json.dumps(seen.body) for seen in proposer.requests)]:
        assert not re.search(r"(?i)private\.example|zq\w71|\bsofa\b", text)

    asked = len(model.requests)
    assert run(tmp_path)[0]["kept"] == result["kept"]
    assert len(model.requests) == asked


def test_going_back_to_a_recording_with_no_outcome_is_no_gain(tmp_path, serve):
    """The log is older than the sentence, so the stripped text agrees with more of it."""
    logs = [desk.conversation(n, code=str.upper if n % 3 == 0 else str.lower) for n in range(20)]
    desk.project(tmp_path, serve(desk.brain), logs, eval={"share_traces": True})
    result, ships = run(tmp_path)
    assert result["verdict"] == "improved"
    assert desk.NEEDED in ships
    assert result["stripped"]["score"] < result["original"]["score"] == 1
    assert result["steps"]["agreement"] < 0.9
    assert "private.example" in (tmp_path / "out" / "report.html").read_text()


def test_a_model_that_never_acts_as_recorded_gives_no_verdict(tmp_path, serve):
    model = serve(lambda _: Say(calls=[("get_stock", {"item": "x"})]))
    desk.project(tmp_path, model, [desk.conversation(number) for number in range(8)])
    assert json_of(stripback("run", "--json", cwd=tmp_path), 3)["verdict"] == "incomplete"


def test_with_cases_too_the_verdict_is_on_tasks_that_need_more_than_any_step(tmp_path, serve):
    spring = "since the spring"

    def brain(seen):
        if seen.question.startswith("Since when"):
            return (
                Say("spring" if spring in seen.told else "winter")
                if seen.results
                else Say(calls=[("get_stock", {"item": "x"})])
            )
        return desk.brain(seen)

    cases = [
        {"id": f"when-{n}", "question": f"Since when, {n}?", "answer": "spring"} for n in range(6)
    ]
    cases += [
        {
            "id": f"order-{n}",
            "question": f"What did ab{n} cost, and is there a rug?",
            "calls": [{"tool": "find_order", "arguments": {"code": f"AB{n}"}}],
        }
        for n in range(14)
    ]
    desk.project(tmp_path, serve(brain), GOOD, cases=cases)
    result, ships = run(tmp_path)
    assert (result["verdict"], result["cases"], result["steps"]["decide"]) == (
        "improved",
        20,
        False,
    )
    assert result["optimized"]["score"] == 1 > result["checks"][0]["candidate"]["score"]
    assert spring in ships and desk.NEEDED in ships and ships.count(desk.FILLER) < 2


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_step_is_one_valid_request_with_the_tools_of_the_log(tmp_path, serve, provider):
    tools = [
        {"type": "function", "function": {**one, "parameters": one["inputSchema"]}}
        for one in desk.TOOLS
    ]
    logs = [desk.conversation(number, tools=tools, reward=number % 2) for number in range(4)]
    model = serve(desk.brain)
    desk.project(tmp_path, model, logs, provider, servers=None, eval={"trials": 1})
    found = json_of(stripback("eval", "--json", cwd=tmp_path))
    assert (found["score"], found["cases"], found["rollouts"], len(model.requests)) == (1, 8, 8, 8)
    longest = json.dumps(max(model.requests, key=lambda seen: len(seen.results)).body)
    ids = re.findall(r'"(?:id|call_id|tool_call_id|tool_use_id)": "([^"]*)"', longest)
    assert sorted(ids) == [f"call0000{number}" for number in (0, 0, 1, 1, 2, 2)]


def test_a_run_with_no_server_speaks_of_steps_and_keeps_the_prompt(tmp_path, serve):
    tools = [
        {"type": "function", "function": {**one, "parameters": one["inputSchema"]}}
        for one in desk.TOOLS
    ]
    (tmp_path / "prompt.md").write_text("We are a relaxed firm.")
    model, logs = serve(desk.brain), [one | {"tools": tools} for one in GOOD[:8]]
    agent = model.table("openai-chat") | {"deterministic": True, "system_prompt": "prompt.md"}
    desk.project(tmp_path, model, logs, servers=None, agent=agent)
    done = stripback("run", "--out", "out", cwd=tmp_path)
    said = " ".join((done.stdout + done.stderr).split())
    assert "Improved" in said and "steps fail without descriptions" in said
    assert "the reply lacks a figure" in said
    assert "out/tools.json" in said and "stripback serve" not in said
    assert not re.search(r"(?i)(?<!eval\.)\bcases?\b", said.replace(str(tmp_path), ""))
    held = json.loads((tmp_path / "out" / "result.json").read_text())["held"]
    assert [one["reason"] for one in held if one["target"] == "system"] == ["untested"]

    found = json_of(stripback("cases", "check", "--json", cwd=tmp_path))
    [free_text] = (one for one in found["tools"] if one["name"] == "hand_over")
    assert free_text["cases"] and free_text["untested_tokens"] > free_text["tokens"] / 2


def test_an_ablation_on_steps_says_what_they_cannot_see(tmp_path, serve):
    desk.project(tmp_path, serve(desk.brain), GOOD[:1])
    done = stripback("ablate", cwd=tmp_path)
    assert "only shapes replies looks needless" in " ".join(done.stdout.split())


def test_traces_without_tools_need_a_server(tmp_path, serve):
    desk.project(tmp_path, serve(desk.brain), GOOD[:1], servers=None)
    done = stripback("run", cwd=tmp_path)
    assert done.returncode == 2
    assert "does not record the tools. Add [servers.main]" in " ".join(done.stderr.split())


def test_steps_of_two_conversations_are_too_few_to_change_anything(tmp_path, serve):
    desk.project(tmp_path, serve(desk.brain), GOOD[:2], eval={"holdout": 0})
    result, ships = run(tmp_path)
    assert (result["verdict"], "Add logs" in result["why"]) == ("unchanged", True)
    assert ships.count(desk.FILLER) == 2


def test_steps_are_replayed_with_all_tools_loaded_and_that_is_said_once(tmp_path, serve):
    model = serve(desk.brain)
    desk.project(tmp_path, model, GOOD[:5])
    path = tmp_path / "stripback.toml"
    path.write_text(path.read_text().replace("agent = {", "agent = { defer_tools = true,"))
    done = stripback("eval", "--json", cwd=tmp_path)
    assert json_of(done)["score"] == 1
    assert " ".join(done.stderr.split()).count("with all tools loaded") == 1
