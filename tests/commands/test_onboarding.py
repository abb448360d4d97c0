"""From an agent's config and no cases to a result. The models are simulated, on loopback."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from optimizer.config.mcp_client_configs import import_servers
from optimizer.errors import InputError
from optimizer.evals.cases_from_logs import cases_from_log
from tests.support import shop
from tests.support.loopback_model import Say
from tests.support.projects import (
    environment,
    json_of,
    public_data,
    server_calls,
    stdio_server,
    stripback,
    tool,
)


def git_brain(repository):
    """As a writer it asks after commits. As an agent it has to be told what `max_count` does."""

    def brain(seen):
        asked = re.search(r'First call "(\w+)"', seen.question)
        if asked and asked[1] != "git_log":
            if not seen.results:
                return Say(
                    calls=[(asked[1], {"repo_path": repository, "files": ["a"], "message": "x"})]
                )
            return Say("I cannot.")
        number = (
            seen.question.count("commits back") + 1
            if asked
            else int(re.search(r"\d+", seen.question)[0])
        )
        if not seen.results:
            knows = asked or "Shows the commit logs" in seen.told
            return Say(
                calls=[
                    (
                        "git_log" if knows else "git_status",
                        {"repo_path": repository, "max_count": number},
                    )
                ]
            )
        message = ["nothing", *re.findall(r"fruit-\w+", seen.results[0])][-1]
        draft = {"question": f"What was said {number} commits back?", "answer": message}
        return Say(f"```json\n{json.dumps(draft)}\n```" if asked else message)

    return brain


def test_from_only_an_mcp_json_for_the_real_git_server_to_a_result(tmp_path, serve):
    repository = tmp_path / "repository"

    def git(*words):
        command = [
            "git",
            "-C",
            repository,
            "-c",
            "user.name=T",
            "-c",
            "user.email=t@example.invalid",
            *words,
        ]
        return subprocess.run(
            command, env=environment(tmp_path), capture_output=True, check=True
        ).stdout

    repository.mkdir()
    git("init")
    for fruit in ("apple", "pear", "plum", "fig", "lime"):
        git("commit", "--allow-empty", "-m", f"fruit-{fruit}")
    (repository / "a").touch()
    server = {
        "command": str(Path(sys.executable).with_name("mcp-server-git")),
        "args": ["--repository", "repository"],
    }
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"git": server}}))
    model = serve(git_brain(str(repository)))

    def do(*arguments):
        return stripback(*arguments, cwd=tmp_path / "project")

    options = ["--model", "openai:simulated", "--base-url", model.url("openai"), "--dir", "project"]
    began = stripback("init", "--from", ".mcp.json", *options, cwd=tmp_path)
    assert began.returncode == 0, began.stderr
    assert re.search(r"git_log\(repo_path, .*\n?.* \d+\n", began.stdout)
    assert re.search(r"write guard would block: .*git_commit", began.stdout)

    drafted = json_of(do("cases", "draft", "--json"))
    assert [case["answer"] for case in drafted["drafts"]][:3] == [
        "fruit-lime",
        "fruit-fig",
        "fruit-plum",
    ]
    assert {case["written_by"] for case in drafted["drafts"]} == {"openai:simulated"}
    assert git("status", "--porcelain") == b"?? a\n"
    assert "Accept some of the" in do("run").stderr

    assert do("cases", "accept", "--all").returncode == 0
    result = json_of(do("run", "--json"))
    assert [edit["text"] for edit in result["kept"]] == ["Shows the commit logs"]
    assert len(result["model_written"]) == result["cases"] == len(drafted["drafts"])
    assert "git_status" in result["untested"]["tools"]


def test_secrets_become_references_and_the_filter_holds_the_other_tools(tmp_path, serve):
    command, *args = stdio_server(tmp_path, shop.SPEC | {"token": "s3cret-value"})["command"]
    server = {"command": command, "args": args, "env": {"TOKEN": "s3cret-value", "MODE": "fast"}}
    off = {"command": "absent", "disabled": True}
    (tmp_path / "desktop.json").write_text(
        json.dumps({"mcpServers": {"my shop": server, "off": off}})
    )
    options = [
        "--model",
        "openai:x",
        "--base-url",
        serve(shop.agent).url("openai"),
        "--only",
        "*_invoice",
    ]

    process = stripback("init", "--from", "desktop.json", *options, cwd=tmp_path)

    text = (tmp_path / "stripback.toml").read_text()
    assert "s3cret" not in text + process.stdout + process.stderr
    assert ("Export TOKEN" in process.stdout, "off is left out" in process.stdout) == (True, True)
    config = tomllib.loads(text)
    assert config["servers"]["my shop"]["env"] == {"TOKEN": "${TOKEN}", "MODE": "fast"}
    assert config["search"]["tools"] == ["get_invoice"]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, shop.CASES[5:11])))
    result = json_of(stripback("run", "--json", cwd=tmp_path, TOKEN="s3cret-value"))
    assert [edit["text"] for edit in result["kept"]] == [shop.CENTS]
    assert {h["reason"] for h in result["held"] if "get_order" in h["target"]} == {"pinned"}


def test_a_server_that_will_not_start_leaves_no_config(tmp_path):
    (tmp_path / ".mcp.json").write_text('{"a": {"command": "absent"}, "b": {"command": "too"}}')
    process = stripback("init", "--from", ".mcp.json", cwd=tmp_path)
    assert process.returncode == 2
    assert '.mcp.json: servers.a: there is no command "absent"' in process.stderr
    assert not (tmp_path / "stripback.toml").exists()


def imported(folder, name, text):
    (folder / name).write_text(text)
    return import_servers(folder / name, (), folder)


def test_codexs_config_is_read(tmp_path):
    text = """
model = "x"
[mcp_servers.docs]
url = "https://docs.example.invalid/mcp"
bearer_token_env_var = "DOCS"
http_headers = { X-Org = "acme-7" }
[mcp_servers.local]
command = "run"
env_vars = ["HOME_DIR"]
cwd = "sub"
startup_timeout_sec = 20
[mcp_servers.off]
command = "no"
enabled = false
"""
    found = imported(tmp_path, "config.toml", text)
    assert found.servers == {
        "docs": {
            "url": "https://docs.example.invalid/mcp",
            "headers": {"X-Org": "${DOCS_X_ORG}", "Authorization": "Bearer ${DOCS}"},
        },
        "local": {"command": ["run"], "cwd": "sub", "env": {"HOME_DIR": "${HOME_DIR}"}},
    }
    assert found.secrets == {"DOCS_X_ORG": "acme-7"}


@pytest.mark.parametrize(
    ("args", "written"),
    [
        (["--token", "abcdefgh"], ["--token", "${S_TOKEN}"]),
        (["--api-key=abcdefgh"], ["--api-key=${S_API_KEY}"]),
        (["-e", "DB_PASSWORD=abc"], ["-e", "DB_PASSWORD=${S_DB_PASSWORD}"]),
        (
            ["--header", "Authorization: Bearer abc"],
            ["--header", "Authorization: ${S_AUTHORIZATION}"],
        ),
        (["postgresql://ada:pw@localhost/db"], ["${S_SECRET}"]),
        (["--config", '{"apiKey": "abc"}'], ["--config", "${S_CONFIG}"]),
        (["Server=db;Password=abc"], ["Server=${S_SERVER}"]),
        (["DB_PASS=abc", "MYSQL_PWD=abd"], ["DB_PASS=${S_DB_PASS}", "MYSQL_PWD=${S_MYSQL_PWD}"]),
        (["postgres://u:pw@${HOST}/d"], ["${S_SECRET}"]),
        (["--token", "${TOKEN:-abc}"], ["--token", "${S_TOKEN}"]),
        (["--token", "${TOKEN}", "postgres://u:${PW}@h/d", "--max-tokens", "500"], None),
        (["ghp_abcdefgh"], ["${S_SECRET}"]),
        (["${env:KEY}", "${input:api-key}", "${A:-b}"], ["${KEY}", "${API_KEY}", "${A:-b}"]),
        (["-y", "@scope/server-name@1.2.3", "--port", "8000"], None),
        (["-e", "GITHUB_PERSONAL_ACCESS_TOKEN", "awslabs.s3-tables-mcp-server@latest"], None),
    ],
)
def test_a_secret_among_the_arguments_becomes_a_reference(tmp_path, args, written):
    found = imported(
        tmp_path, "a.json", json.dumps({"servers": {"s": {"command": "c", "args": args}}})
    )
    assert found.servers["s"]["command"] == ["c", *(written or args)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"theme": "dark"}', 'it has no "mcpServers"'),
        ('{"mcpServers": {"a": {"args": []}}}', 'either a "command" or a "url"'),
        ('{"mcpServers": {"a": {"command": "c", "args": "-y"}}}', "a: args: should be a list"),
        ('{"mcpServers": {"a": {"type": "sse", "url": "http://127.0.0.1/"}}}', "speaks SSE"),
    ],
)
def test_a_config_with_no_usable_server_is_refused(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        imported(tmp_path, "a.json", text)


def talk(question, name, arguments):
    call = {"type": "tool_use", "id": "1", "name": name, "input": arguments}
    return {
        "messages": [
            {"role": "user", "content": question},
            {"role": "assistant", "content": [call]},
        ]
    }


def test_drafts_from_logs_must_pass_and_count_only_once_accepted(tmp_path, serve):
    shop.write_shop(
        tmp_path,
        serve(shop.agent),
        cases=[{"question": "Who has order 20?", "calls": ["get_order"]}],
    )
    log = [
        talk("Who has order 21?", "get_order", {"number": "000021"}),
        talk(
            "Units of article 50 down south?",
            "mcp__shop__get_stock",
            {"article": "A50", "depot": "south"},
        ),
        talk("Dollars due on invoice 31?", "get_order", {}),
        talk("Weather?", "another_servers_tool", {}),
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log)))

    def checked():
        return json_of(stripback("cases", "check", "--json", cwd=tmp_path))

    drafted = json_of(stripback("cases", "draft", "--logs", "log.jsonl", "--json", cwd=tmp_path))

    assert [case["id"] for case in drafted["drafts"]] == ["get_order-1", "get_stock-1"]
    assert drafted["drafts"][1]["calls"] == [{"tool": "get_stock", "arguments": {"depot": "south"}}]
    assert ["the agent failed it" in reason for reason in drafted["dropped"]] == [True]
    before = checked()
    assert (before["cases"], before["drafts"], before["untested"]["tools"]) == (
        1,
        2,
        ["get_invoice", "get_stock"],
    )
    assert stripback("cases", "accept", cwd=tmp_path).returncode == 2
    assert stripback("cases", "accept", "--id", "get_stock-1", cwd=tmp_path).returncode == 0
    after = checked()
    assert (after["cases"], after["drafts"], after["untested"]["tools"]) == (2, 1, ["get_invoice"])
    stock = after["tools"][2]
    assert after["tokens"]["covered"] - before["tokens"]["covered"] == stock["tokens"] > 0


def test_the_writer_runs_no_tool_that_writes_even_where_rollouts_may(tmp_path, serve):
    def brain(seen):
        if "First call" not in seen.question:
            return Say("No.")
        return Say('{"question": "Drop it."}') if seen.results else Say(calls=[("erase", {})])

    server = stdio_server(tmp_path, {"tools": [tool("erase", "Erases.", read_only=False)]}, "own")
    shop.write_shop(
        tmp_path, serve(brain), cases=[], servers={"main": server | {"writes": "allow"}}
    )
    process = stripback("cases", "draft", "--count", 1, cwd=tmp_path)
    assert (process.returncode, "the agent failed it" in process.stderr) == (3, True)
    assert server_calls(tmp_path) == []


def test_public_traces_give_drafts_with_their_earlier_messages():
    records = cases_from_log(public_data("traces") / "tau_gpt-4o-airline.json")
    assert len(records) > 150
    assert records[0]["calls"] == [
        {"tool": "get_user_details", "arguments": {"user_id": "mia_li_3668"}}
    ]
    assert records[0]["messages"][0]["role"] == "user"
