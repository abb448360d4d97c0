"""All that the first release offered is still there. Its files are in `runs/test_release_1.py`."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import optimizer
import stripback
from optimizer.app.routes import ReviewApp
from tests.support import interface, projects

FIXTURES = Path(__file__).with_name("fixtures") / "release-1"
RELEASED = json.loads((FIXTURES / "interface.json").read_text())


def test_every_command_and_option_is_still_there():
    now = interface.commands()
    assert {name: {*was} - {*now[name]} for name, was in RELEASED["commands"].items()} == {
        name: set() for name in RELEASED["commands"]
    }


def test_every_config_key_is_still_there():
    assert {*RELEASED["config_keys"]} - {*interface.config_keys()} == set()


@pytest.mark.parametrize("name", RELEASED["python_api"])
def test_the_python_api_has_its_attributes_and_parameters(name):
    was, now = RELEASED["python_api"][name], interface.python_api()[name]
    assert [one for one in now if one in was] == was


def test_every_route_is_still_there():
    routes = ReviewApp(FIXTURES / "runs/finished", None).asgi.routes
    assert {*RELEASED["routes"]} <= {f"{m} {route.path}" for route in routes for m in route.methods}


def test_stripback_and_optimizer_export_the_same_objects():
    assert stripback.__all__ == optimizer.__all__
    assert all(getattr(stripback, name) is getattr(optimizer, name) for name in optimizer.__all__)
    assert not hasattr(stripback, "search")


def test_the_command_and_the_module_print_the_version(tmp_path):
    module = subprocess.check_output([sys.executable, "-m", "stripback", "--version"], text=True)
    command = projects.stripback("--version", cwd=tmp_path).stdout
    assert module == command == f"stripback {version('stripback')}\n"
