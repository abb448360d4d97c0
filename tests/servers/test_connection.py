"""Connections to real MCP servers, over stdio and streamable HTTP."""

import asyncio
import json
import sys

import pytest

from optimizer.errors import InputError, Outage
from tests.support.live_servers import (
    SPEC,
    TOKEN,
    call_on,
    http_server,
    nothing,
    over_stdio,
    with_toolbox,
)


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


def test_the_real_time_server_converts_a_time(tmp_path):
    async def use(toolbox):
        zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
        return [
            await call_on(toolbox, "convert_time", zones | {"time": t}) for t in ("01:30", "noon")
        ]

    right, wrong = with_toolbox(tmp_path, use, time={"command": ["mcp-server-time"]})
    assert "T10:30" in json.loads(right.result)["target"]["datetime"]
    assert (right.is_error, wrong.is_error, wrong.blocked) == (False, True, False)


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
            await toolbox.servers[0].connection.call("read", {"do": "hang"}, timeout=0.2)
        return await call_on(toolbox, "read", {})

    assert with_toolbox(tmp_path, use, main=remote[0]).result == "grüß"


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
