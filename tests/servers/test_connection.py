"""Real MCP servers, over stdio and streamable HTTP, behind the write guard."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from optimizer.config import load_config
from optimizer.errors import InputError, Outage
from optimizer.servers.edited_tools import EditedTools
from optimizer.servers.toolbox import open_toolbox
from tests.support.projects import server_calls, stdio_server, tool, write_project

TOKEN = "dummy-server-token"
ODD = {
    "name": "odd",
    "title": "Odd",
    "inputSchema": {"type": "object", "properties": {"z": {"default": None}, "a": True}},
    "outputSchema": {"type": "object", "required": ["never given"]},
    "annotations": {"readOnlyHint": True},
}
TEXT, IMAGE = {"type": "text", "text": "a"}, {"type": "image", "data": "", "mimeType": "image/png"}
FILE = {"type": "resource", "resource": {"uri": "file:///b", "text": "b"}}
SPEC = {
    "instructions": "Be careful.",
    "token": TOKEN,
    "page": 2,
    "tools": [tool("read", "Reads."), ODD, *(tool(n, read_only=False) for n in ("find", "write"))],
    "results": {
        "read": [
            {"arguments": {"do": "flag"}, "text": "flagged", "error": True},
            {"arguments": {"do": "raise"}, "text": "raised", "raise": True},
            {"arguments": {"do": "mix"}, "content": [TEXT, IMAGE, FILE]},
            {"arguments": {"do": "die"}, "exit": True},
            {"arguments": {"do": "hang"}, "text": "late", "sleep": 30},
            {"text": "grüß"},
        ],
        "odd": [{"content": [], "structured": {"n": 1}}],
    },
}


def call_on(toolbox, name, arguments):
    return EditedTools(toolbox, toolbox.tools).call(name, arguments)


def with_toolbox(folder, use, **servers):
    async def opened():
        async with open_toolbox(load_config(write_project(folder, servers=servers))) as toolbox:
            return await use(toolbox)

    return asyncio.run(opened())


def over_stdio(folder, **settings):
    return stdio_server(folder, SPEC) | {"env": {"TOKEN": TOKEN}} | settings


@contextmanager
def http_server(folder):
    command = [*stdio_server(folder, SPEC)["command"], "--http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
            yield {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}, process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    """One HTTP server for many tests: its table, and its folder."""
    folder = tmp_path_factory.mktemp("remote")
    with http_server(folder) as (table, _):
        yield table, folder


async def nothing(_toolbox):
    pass


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_server_is_listed_and_called_with_a_token_from_the_environment(
    tmp_path, remote, monkeypatch, transport
):
    monkeypatch.setenv("MY_TOKEN", TOKEN)
    tables = {
        "stdio": over_stdio(tmp_path, env={"TOKEN": "${MY_TOKEN}"}),
        "http": remote[0] | {"headers": {"Authorization": "Bearer ${MY_TOKEN}"}},
    }

    async def use(toolbox):
        assert list(toolbox.tools) == SPEC["tools"]
        assert list(toolbox.tools[1]["inputSchema"]["properties"]) == ["z", "a"]
        assert toolbox.servers[0].listing.instructions == "Be careful."
        asked = [("read", {"do": do}) for do in ("read", "flag", "raise", "mix")] + [("odd", {})]
        return await asyncio.gather(*(call_on(toolbox, *call) for call in asked))

    calls = with_toolbox(tmp_path, use, main=tables[transport])

    assert [(call.result, call.is_error) for call in calls] == [
        ("grüß", False),
        ("flagged", True),
        ("raised", True),
        ("a\n[image not shown]\nb", False),
        ('{"n":1}', False),
    ]


def test_a_refused_token_is_reported_and_not_shown(tmp_path, remote):
    table = remote[0] | {"headers": {"Authorization": "Bearer dummy-wrong-token"}}
    with pytest.raises(InputError, match=r"servers\.main: .*HTTP 401.*headers") as raised:
        with_toolbox(tmp_path, nothing, main=table)
    assert "dummy-wrong-token" not in str(raised.value)


def test_a_token_in_the_command_is_not_shown_when_the_server_repeats_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", TOKEN)
    command = [sys.executable, "-c", "import sys; sys.exit('bad ' + sys.argv[1])", "${MY_TOKEN}"]
    with pytest.raises(InputError, match=r"\(bad …\)"):
        with_toolbox(tmp_path, nothing, main={"command": command})


def test_clashing_names_get_their_server_in_front_and_reach_that_server(tmp_path, remote):
    spec = {"tools": [tool("read"), tool("own")], "results": {"read": [{"text": "near"}]}}

    async def use(toolbox):
        names = [one["name"] for one in toolbox.tools]
        assert names == ["near__read", "own", "far__read", "odd", "find", "write"]
        return [(await call_on(toolbox, name, {})).result for name in ("near__read", "far__read")]

    results = with_toolbox(tmp_path, use, near=stdio_server(tmp_path, spec), far=remote[0])
    assert results == ["near", "grüß"]


def test_the_real_time_server_converts_a_time(tmp_path):
    async def use(toolbox):
        zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
        return [
            await call_on(toolbox, "convert_time", zones | {"time": t}) for t in ("01:30", "noon")
        ]

    right, wrong = with_toolbox(tmp_path, use, time={"command": ["mcp-server-time"]})
    assert "T10:30" in json.loads(right.result)["target"]["datetime"]
    assert (right.is_error, wrong.is_error, wrong.blocked) == (False, True, False)


@pytest.mark.parametrize(
    ("settings", "forwarded"),
    [
        ({}, ["read"]),
        ({"read_only": ["find"]}, ["read", "find"]),
        ({"writes": "allow"}, ["read", "find", "write"]),
    ],
)
def test_a_blocked_call_never_reaches_the_server(tmp_path, remote, settings, forwarded):
    table, folder = remote
    before = len(server_calls(folder))

    async def use(toolbox):
        return [await call_on(toolbox, name, {}) for name in ("read", "find", "write")]

    calls = with_toolbox(tmp_path, use, main=table | settings)

    assert [call["tool"] for call in server_calls(folder)[before:]] == forwarded
    assert [call.tool for call in calls if not call.blocked] == forwarded


def test_a_misspelt_tool_is_named_with_the_nearest_one(tmp_path, remote):
    with pytest.raises(InputError, match=r'main\.read_only: .*"fnid". Did you mean "find"'):
        with_toolbox(tmp_path, nothing, main=remote[0] | {"read_only": ["fnid"]})
    call = with_toolbox(tmp_path, lambda toolbox: call_on(toolbox, "raed", {}), main=remote[0])
    assert call.is_error and 'Did you mean "read"?' in call.result


def test_rollouts_that_may_write_take_turns_each_after_a_reset(tmp_path, remote):
    log = tmp_path / "log"
    table = remote[0] | {"writes": "allow", "reset": ["sh", "-c", "echo reset >> log"]}

    async def rollout(toolbox):
        async with toolbox.fresh():
            await call_on(toolbox, "write", {})
            log.write_text(log.read_text() + "wrote\n")

    with_toolbox(tmp_path, lambda box: asyncio.gather(*map(rollout, [box] * 3)), main=table)
    assert log.read_text().split() == ["reset", "wrote"] * 3


@pytest.mark.parametrize(
    ("reset", "said"),
    [
        (["sh", "-c", "echo locked; exit 3"], "exited with 3: locked"),
        (["no-such-reset"], "No such file"),
        (["sleep", "30"], "no answer in time"),
    ],
)
def test_a_reset_that_fails_stops_the_rollout(tmp_path, remote, reset, said):
    table = remote[0] | {"writes": "allow", "reset": reset, "timeout": 2 if "30" in reset else 60}
    with pytest.raises(InputError, match=rf"servers\.main\.reset: .*{said}"):
        with_toolbox(tmp_path, lambda toolbox: toolbox.fresh().__aenter__(), main=table)


def test_a_server_that_dies_is_an_outage_for_all_calls_in_flight_and_starts_again(tmp_path):
    async def use(toolbox):
        calls = (call_on(toolbox, "read", {"do": do}) for do in ("hang", "die"))
        faults = await asyncio.gather(*calls, return_exceptions=True)
        assert list(map(type, faults)) == [Outage, Outage]
        return await asyncio.gather(call_on(toolbox, "read", {}), call_on(toolbox, "read", {}))

    calls = with_toolbox(tmp_path, use, main=over_stdio(tmp_path))
    assert [call.result for call in calls] == ["grüß", "grüß"]


def test_a_call_that_hangs_is_an_outage(tmp_path, remote):
    async def use(toolbox):
        with pytest.raises(Outage, match=r"servers\.main failed on read"):
            await call_on(toolbox, "read", {"do": "hang"})
        return await call_on(toolbox, "read", {})

    assert with_toolbox(tmp_path, use, main=remote[0] | {"timeout": 2}).result == "grüß"


@pytest.mark.parametrize("status", [401, 404, 429, 500, 503])
def test_a_gateway_that_turns_a_call_away_is_an_outage_and_no_result(tmp_path, remote, status):
    table, folder = remote

    async def use(toolbox):
        (folder / "status").write_text(str(status))
        try:
            with pytest.raises(Outage, match=f"HTTP {status}"):
                await call_on(toolbox, "read", {})
        finally:
            (folder / "status").unlink()
        return await call_on(toolbox, "read", {})

    assert with_toolbox(tmp_path, use, main=table).result == "grüß"


def test_an_http_server_that_is_gone_is_an_outage_and_cannot_be_opened(tmp_path):
    with http_server(tmp_path) as (table, process):

        async def use(toolbox):
            for do in ("die", "read"):
                with pytest.raises(Outage):
                    await call_on(toolbox, "read", {"do": do})
                process.wait()

        with_toolbox(tmp_path, use, main=table)
        with pytest.raises(InputError, match=f"cannot connect to {table['url']}"):
            with_toolbox(tmp_path, nothing, main=table)


def test_the_fingerprint_follows_the_source_and_the_settings_but_not_the_token(tmp_path, remote):
    async def use(toolbox):
        return toolbox.fingerprint()

    def fingerprint(code="a", **headers):
        (tmp_path / "tools.py").write_text(code)
        table = remote[0] | {"source": ".", "headers": remote[0]["headers"] | headers}
        return with_toolbox(tmp_path, use, main=table)

    assert fingerprint(Token="1") == fingerprint(Token="2")
    assert len({fingerprint(), fingerprint(code="b"), fingerprint(Tenant="other")}) == 3
