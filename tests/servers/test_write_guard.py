"""The write guard, and the reset before rollouts that may write."""

import asyncio

import pytest

from optimizer.errors import InputError
from tests.support.live_servers import (
    call_on,
    over_stdio,
    with_toolbox,
)
from tests.support.projects import server_calls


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


def test_rollouts_that_may_write_take_turns_each_after_a_reset(tmp_path, remote):
    log = tmp_path / "log"
    table = remote[0] | {"writes": "allow", "reset": ["sh", "-c", "echo reset >> log"]}

    async def rollout(toolbox):
        async with toolbox.after_reset():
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
def test_a_reset_that_fails_stops_the_rollout(tmp_path, reset, said):
    table = over_stdio(tmp_path, writes="allow", reset=reset, timeout=0.2 if "30" in reset else 60)
    with pytest.raises(InputError, match=rf"servers\.main\.reset: .*{said}"):
        with_toolbox(tmp_path, lambda toolbox: toolbox.after_reset().__aenter__(), main=table)
