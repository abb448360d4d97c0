"""`init`, `strip` and `eval`, through the installed command."""

import json
import shlex
import tomllib

import pytest

from tests.support.loopback_model import PROVIDERS, Fail, Say
from tests.support.projects import (
    json_of,
    server_calls,
    stdio_server,
    stripback,
    tool,
    write_project,
)


def init(folder, *arguments, into="."):
    done = stripback("init", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    return tomllib.loads((folder / into / "stripback.toml").read_text())


def test_init_writes_a_config_with_which_strip_works(tmp_path):
    spec = {"tools": [tool("find", "Finds things.", what="The thing.")], "instructions": "Hi."}
    init(tmp_path, "--", *stdio_server(tmp_path, spec)["command"])

    found = json_of(stripback("strip", "stripback.toml", "--json", cwd=tmp_path))

    assert found["tools"] == [tool("find", what=None)]
    assert found["tokens_saved"] == 4 + 3 + 1
    assert (tmp_path / "ideas" / "name-the-unit.md").is_file()


def test_init_in_another_folder_still_finds_the_tool_file(tmp_path):
    (tmp_path / "my tools.json").write_text(json.dumps([tool("[bold]find", "Finds.", what="It.")]))
    init(tmp_path, "--tools", "my tools.json", "--dir", "a/b", into="a/b")
    shown = stripback("strip", "a/b", cwd=tmp_path).stdout
    assert "[bold]find(what)" in shown and "about 3 tokens" in shown


def test_init_takes_an_address_and_shows_how_to_give_it_a_token(tmp_path):
    config = init(tmp_path, "--url", "http://127.0.0.1:1/mcp", "--model", "anthropic:any")
    assert config["servers"] == {"main": {"url": "http://127.0.0.1:1/mcp"}}
    assert config["agent"] == {"model": "anthropic:any"}
    assert "# headers = " in (tmp_path / "stripback.toml").read_text()


@pytest.mark.parametrize("quoted", [False, True])
def test_init_keeps_odd_characters_of_the_command(tmp_path, quoted):
    command = ["C:\\my server", '--say="é🙂"', "{a}\n\t\x7f'", "x" * 300]
    config = init(tmp_path, "--", *([shlex.join(command)] if quoted else command))
    assert config["servers"]["main"]["command"] == command


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "cases.jsonl").write_text("mine")
    (tmp_path / "ideas").mkdir()
    first = init(tmp_path, "one")

    again = stripback("init", "two", cwd=tmp_path)

    assert again.returncode == 2 and "exists already" in again.stderr
    assert tomllib.loads((tmp_path / "stripback.toml").read_text()) == first
    assert (tmp_path / "cases.jsonl").read_text() == "mine"
    assert list((tmp_path / "ideas").iterdir()) == []


@pytest.mark.parametrize(
    "arguments", [["--url", "localhost"], ["--model", "gpt-5.5"], ["--tools", "t.json", "server"]]
)
def test_init_writes_no_config_that_would_be_refused(tmp_path, arguments):
    done = stripback("init", *arguments, cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert list(tmp_path.iterdir()) == []


def counting(folder, model, cases, server=None, **tables):
    """A project whose cases ask for a number, and whose questions are the keys of `cases`."""
    (folder / "tools.json").write_text(json.dumps([tool("count")]))
    tables["agent"] = model.table() | tables.get("agent", {})
    written = [{"id": name, "question": name, "answer": answer} for name, answer in cases.items()]
    write_project(folder, written, servers={"main": server or {"tools": "tools.json"}}, **tables)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_stripped_eval_sends_the_fixed_prompt_and_no_other_prose(tmp_path, serve, provider):
    places = ["system", "skill", "server", "tool", "parameter"]
    model = serve(lambda seen: Say(str(sum(f"PROSE {place}" in seen.told for place in places))))
    (tmp_path / "prompt.md").write_text("PROSE system")
    (tmp_path / "sums").mkdir()
    (tmp_path / "sums" / "SKILL.md").write_text("PROSE skill")
    tools = [tool("count", "PROSE tool", what="PROSE parameter") | {"title": "PROSE title"}]
    (tmp_path / "t.json").write_text(json.dumps({"instructions": "PROSE server", "tools": tools}))
    agent = {"system_prompt": "prompt.md", "skills": ["sums"], "fixed_prompt": "Today is {{ x }}."}
    agent |= model.table(provider)
    counting(tmp_path, model, {"all": 5}, {"tools": "t.json"}, agent=agent, eval={"trials": 1})

    scores = [
        json_of(stripback("eval", "--json", *flags, cwd=tmp_path))["score"]
        for flags in ([], ["--stripped"])
    ]

    original, stripped = model.requests
    assert scores == [1, 0]
    assert original.system.startswith("Today is {{ x }}.")
    assert stripped.system == "Today is {{ x }}."
    assert "PROSE" not in json.dumps(stripped.body)
    assert stripped.tools == [{"name": "count", "parameters": tool("", what=None)["inputSchema"]}]


def test_eval_runs_each_case_for_each_trial_and_keeps_errors_out_of_the_score(tmp_path, serve):
    model = serve(lambda seen: Fail(503) if seen.question == "down" else Say("7"))
    cases = {f"right {n}": 7 for n in range(15)} | {f"wrong {n}": 8 for n in range(5)}
    counting(tmp_path, model, cases | {"down": 7}, eval={"trials": 2})

    done = stripback("eval", "--json", cwd=tmp_path)

    result = json_of(done)
    assert [result[key] for key in ("score", "cases", "rollouts", "errors")] == [0.75, 21, 42, 2]
    assert "2 rollouts ended in errors" in done.stderr


def test_an_eval_during_an_outage_is_incomplete_and_has_no_score(tmp_path, serve):
    counting(tmp_path, serve(lambda seen: Fail(429)), {"one": 7})
    result = json_of(stripback("eval", "--json", cwd=tmp_path), status=3)
    assert (result["score"], result["errors"]) == (None, 3)


def test_eval_names_the_failing_cases_and_the_limit_that_they_ran_into(tmp_path, serve):
    model = serve(lambda seen: Say("7", [("count", {})] * (seen.question == "endless")))
    counting(tmp_path, model, {"quick": 7, "endless": 7}, agent={"max_turns": 2})

    done = stripback("eval", cwd=tmp_path)

    assert done.returncode == 0
    assert "50%" in done.stdout and "endless passed 0 of 3" in done.stdout
    assert "3 rollouts ran out of turns" in done.stderr and "agent.max_turns" in done.stderr


def test_a_server_that_dies_costs_no_score_and_blocked_calls_are_reported(tmp_path, serve):
    def brain(seen):
        calls = [("count", {"what": seen.question}), ("erase", {})]
        return Say(seen.results[0]) if seen.results else Say(calls=calls)

    results = {"count": [{"arguments": {"what": "fatal"}, "exit": True}, {"text": "7"}]}
    spec = {"tools": [tool("count"), tool("erase", read_only=False)], "results": results}
    cases = {"fatal": 7} | {f"later {n}": 7 for n in range(20)}
    settings = {"eval": {"trials": 1}, "search": {"concurrency": 1}}
    counting(tmp_path, serve(brain), cases, stdio_server(tmp_path, spec), **settings)

    done = stripback("eval", "--json", cwd=tmp_path)

    assert [json_of(done)[key] for key in ("score", "rollouts", "errors")] == [1, 21, 1]
    assert "blocked: erase (20 calls)" in done.stderr
    assert {call["tool"] for call in server_calls(tmp_path)} == {"count"}


def test_eval_scores_with_a_judge_and_a_function_that_prints(tmp_path, serve):
    model = serve(lambda seen: Say("Seven."))
    judge = serve(lambda seen: Say("PASS" if "in words" in seen.question else "FAIL"))
    (tmp_path / "tools.json").write_text(json.dumps([tool("count")]))
    (tmp_path / "marks.py").write_text("def half(case, trace):\n    print(trace)\n    return 0.5")
    (tmp_path / "openai.py").write_text("raise SystemExit('This is not the SDK.')")
    ways = [{"judge": "Is in words."}, {"judge": "Is in figures."}, {"scorer": "marks.py:half"}]
    cases = [{"id": n, "question": "How many?"} | way for n, way in enumerate(ways)]
    servers = {"main": {"tools": "tools.json"}}
    write_project(tmp_path, cases, servers=servers, agent=model.table(), judge=judge.table())

    result = json_of(stripback("eval", "--json", cwd=tmp_path))

    assert (result["score"], result["failing"]) == (0.5, ["1"])
