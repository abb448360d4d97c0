"""Several servers as one list of tools."""

import pytest

from optimizer.errors import InputError
from tests.support.live_servers import call_on, nothing, with_toolbox
from tests.support.projects import stdio_server, tool


def test_clashing_names_get_their_server_in_front_and_reach_that_server(tmp_path, remote):
    spec = {"tools": [tool("read"), tool("own")], "results": {"read": [{"text": "near"}]}}

    async def use(toolbox):
        names = [one["name"] for one in toolbox.tools]
        assert names == ["near__read", "own", "far__read", "odd", "find", "write"]
        return [(await call_on(toolbox, name, {})).result for name in ("near__read", "far__read")]

    results = with_toolbox(tmp_path, use, near=stdio_server(tmp_path, spec), far=remote[0])
    assert results == ["near", "grüß"]


def test_a_misspelt_tool_is_named_with_the_nearest_one(tmp_path, remote):
    with pytest.raises(InputError, match=r'main\.read_only: .*"fnid". Did you mean "find"'):
        with_toolbox(tmp_path, nothing, main=remote[0] | {"read_only": ["fnid"]})
    call = with_toolbox(tmp_path, lambda toolbox: call_on(toolbox, "raed", {}), main=remote[0])
    assert call.is_error and 'Did you mean "read"?' in call.result


def test_the_fingerprint_follows_the_source_and_the_settings_but_not_the_token(tmp_path, remote):
    async def use(toolbox):
        return toolbox.fingerprint()

    def fingerprint(code="a", **headers):
        (tmp_path / "tools.py").write_text(code)
        table = remote[0] | {"source": ".", "headers": remote[0]["headers"] | headers}
        return with_toolbox(tmp_path, use, main=table)

    assert fingerprint(Token="1") == fingerprint(Token="2")
    assert len({fingerprint(), fingerprint(code="b"), fingerprint(Tenant="other")}) == 3
