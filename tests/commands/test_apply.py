"""`stripback apply`, on a real server's source."""

import json
import shutil
import subprocess

import pytest

from optimizer.runs.folder import RunFolder
from tests.support.finished_run import descriptions
from tests.support.projects import stripback


def test_the_patch_file_applies_with_git(shop_copy):
    subprocess.run(["git", "apply", "runs/first/changes.patch"], cwd=shop_copy, check=True)
    shipped = json.loads((shop_copy / "runs/first/tools.json").read_text())["tools"]
    assert descriptions(shop_copy) == {tool["name"]: tool["description"] for tool in shipped}


def test_apply_refuses_a_file_that_has_changed(shop_copy):
    edited = (shop_copy / "server.py").read_text() + "# Mine.\n"
    (shop_copy / "server.py").write_text(edited)
    done = stripback("apply", "runs/first", cwd=shop_copy)
    assert done.returncode == 2 and "server.py has changed since the run" in done.stderr
    assert (shop_copy / "server.py").read_text() == edited


def start_with(shop_copy, script):
    (shop_copy / "start.py").write_text(script)
    config = shop_copy / "stripback.toml"
    table = config.read_text().replace('"server.py"]', '"start.py"], source = "server.py"')
    config.write_text(table)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("server.remove_tool('get_refund'); server.run()", "tool:get_refund is not listed as it"),
        ("exit('No database.')", "No database"),
    ],
)
def test_apply_takes_it_back_when_the_server_lists_something_else(shop_copy, script, said):
    before = (shop_copy / "server.py").read_bytes()
    start_with(shop_copy, f"from server import server; {script}")
    done = stripback("apply", "runs/first", cwd=shop_copy)
    assert done.returncode == 2 and said in done.stderr and "left as it was" in done.stderr
    assert (shop_copy / "server.py").read_bytes() == before
    assert not RunFolder(shop_copy / "runs/first").review.applied


def test_apply_waits_for_a_build_and_then_verifies(shop_copy):
    start_with(shop_copy, (shop_copy / "server.py").read_text())
    done = stripback("apply", "runs/first", cwd=shop_copy)
    assert done.returncode == 3 and "Build or deploy" in done.stderr

    shutil.copy(shop_copy / "server.py", shop_copy / "start.py")
    done = stripback("apply", "runs/first", cwd=shop_copy)
    assert done.returncode == 0 and "The servers list them as they should" in done.stdout
