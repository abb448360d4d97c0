"""Bad input gets exit status 2 and one line with the file, the place and the fix, at no cost."""

import json
import sys

import pytest

from tests.support.loopback_model import Fail, Say
from tests.support.projects import stdio_server, stripback, tool, write_project

CASE = {"id": "1", "question": "How many?", "answer": 7}


@pytest.fixture
def model(serve):
    return serve(lambda seen: Say("7"))


@pytest.fixture
def project(tmp_path, model):
    def write(server=None, **changes):
        (tmp_path / "tools.json").write_text(json.dumps([tool("count")]))
        servers = {"main": server or {"tools": "tools.json"}}
        tables = {"servers": servers, "agent": model.table(), "cases": [CASE]}
        return write_project(tmp_path, **tables | changes)

    return write


def refusal(folder, *arguments, **variables):
    done = stripback(*arguments, cwd=folder, **variables)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


@pytest.fixture
def refused(tmp_path, model):
    def check(command, *words, **variables):
        [line] = refusal(tmp_path, command, **variables).splitlines()
        assert [word for word in words if word not in line] == [], line
        assert model.requests == []

    return check


@pytest.mark.parametrize(
    ("table", "provider", "variable"),
    [("agent", "openai", "OPENAI_API_KEY"), ("proposer", "anthropic", "ANTHROPIC_API_KEY")],
)
def test_a_missing_key_is_named(project, refused, model, table, provider, variable):
    project(**{table: model.table(provider)}, ideas={})
    refused("run", f"stripback.toml: {table}.model", f"Export {variable}", **{variable: None})


def test_a_refused_key_stops_the_eval_at_once(tmp_path, project, serve):
    strict = serve(lambda seen: Fail(401, f"Incorrect API key provided: {seen.key}"))
    project(agent=strict.table(), search={"concurrency": 1}, eval={"trials": 20})
    *progress, line = refusal(tmp_path, "eval").splitlines()
    assert line == (
        "Error: stripback.toml: agent.model: the provider refused the key (HTTP 401). "
        "Check OPENAI_API_KEY."
    )
    assert len(progress) <= 1 and len(strict.requests) <= 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-server"], "there is no command"),
        ([sys.executable, "-c", "import no_such_module"], "No module named 'no_such_module'"),
        ([sys.executable, "-c", "print('Hello'); input()"], "did not start as an MCP server"),
    ],
)
def test_a_server_that_will_not_start_is_explained(project, refused, command, cause):
    project({"command": command})
    refused("eval", "stripback.toml: servers.main", command[0], cause)


def test_a_server_that_refuses_its_token_is_quoted(tmp_path, project, refused):
    server = stdio_server(tmp_path, {"tools": [tool("count")], "token": "right"})
    project(server | {"env": {"TOKEN": "${MY_TOKEN}"}})
    refused("run", "stripback.toml: servers.main", "TOKEN is wrong", MY_TOKEN="expired")
    refused("strip", "stripback.toml: servers.main.env.TOKEN", "MY_TOKEN is not set. Export it.")


def test_an_address_that_is_no_mcp_server_is_explained(project, refused, model):
    project({"url": model.url("openai") + "/mcp"})
    refused("eval", "stripback.toml: servers.main", "HTTP 404", "Check url")


def test_a_guard_that_would_block_every_tool_says_so(tmp_path, project, refused):
    project(stdio_server(tmp_path, {"tools": [tool("count", read_only=False)]}))
    refused("eval", "stripback.toml: servers.main", "block every tool", "read_only")


def test_a_missing_config_points_to_init(refused):
    refused("strip", "stripback.toml: no such config", "stripback init")


def test_an_unknown_key_gets_the_nearest_known_one(project, refused):
    project(eval={"trails": 3})
    refused("eval", "stripback.toml: eval.trails", 'Did you mean "trials"?')


def test_bad_toml_is_placed(tmp_path, refused):
    (tmp_path / "stripback.toml").write_text("[agent]\nmodel = openai:gpt-5.5\n")
    refused("strip", "stripback.toml: not valid TOML", "line 2, column 9")


def test_a_wrong_type_is_placed(project, refused):
    project({"command": "python server.py"})
    refused("strip", "stripback.toml: servers.main.command", "should be a list")


def test_a_bad_case_is_placed(project, refused):
    project(cases=[CASE, {"id": "2", "question": "And now?", "anwser": 8}])
    refused("eval", "cases.jsonl, line 2", 'Did you mean "answer"?')


def test_a_case_that_expects_an_unknown_tool_is_placed(project, refused):
    project(cases=[CASE | {"calls": [{"tool": "cuont"}]}])
    refused("eval", 'cases.jsonl, case "1"', 'Did you mean "count"?')


def test_a_bad_idea_is_placed(project, refused):
    project(ideas={"units": "---\ninstructions: Use cents.\n---\n"})
    refused("run", "ideas/units.md: instructions", 'Did you mean "instruction"?')
