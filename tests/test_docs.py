"""The manual: its commands run, with a simulated agent, and its links and reference are whole."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from optimizer.config import parse_config
from tests.support import fork_server, shop
from tests.support.browser import review_app
from tests.support.interface import commands, config_keys
from tests.support.loopback_model import LoopbackModel, Say
from tests.support.projects import CHECKOUT, COMMAND, environment

DOCS = CHECKOUT / "docs"
PAGES = sorted([*DOCS.rglob("*.md"), *CHECKOUT.glob("*/README.md"), CHECKOUT / "README.md"])
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]
ORDER = {"tool": "get_order", "arguments": {"number": "000021"}}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def brain(seen):
    """The shop's agent, which also drafts cases."""
    if "First call" not in seen.question:
        return shop.agent(seen)
    if not seen.results:
        return Say(calls=[("get_order", {"number": "000077"})])
    return Say(json.dumps({"question": "Who has order 77?", "answer": "courier77"}))


class Reader:
    """Follows a page's commands as its reader would, with `python` and `stripback` on the PATH."""

    def __init__(self, home, model):
        self.home, self.model = home, model
        for name, script in {"stripback": COMMAND, "python": ""}.items():
            command = fork_server.python(script) if script else fork_server.python("")[:-1]
            (home / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (home / name).chmod(0o755)

    def follow(self, page, folder):
        """Returns what each command printed."""
        variables = {
            "PATH": f"{self.home}:{os.defpath}",
            "OPENAI_BASE_URL": self.model.url("openai"),
        }
        printed = {}
        for line in "".join(blocks(page, "sh")).splitlines():
            words = shlex.split(line, comments=True)
            if words[0] in ("pip", "export"):  # It is installed, and the key is a dummy.
                continue
            if words[0] == "cd":
                folder /= words[1]
            elif words[1] == "review":
                with review_app(folder, *words[2:]) as address:
                    printed[line] = address
            else:
                done = subprocess.run(
                    words,
                    cwd=folder,
                    env=environment(folder, **variables),
                    input="",
                    capture_output=True,
                    text=True,
                    timeout=240,
                )
                expected = int("--point" in words)  # That point lacks a sentence that is needed.
                assert done.returncode == expected, f"{line}\n{done.stdout}{done.stderr}"
                printed[line] = done.stdout
        return printed


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    model = LoopbackModel(brain)
    yield Reader(tmp_path_factory.mktemp("bin"), model)
    model.close()


@pytest.fixture(scope="module")
def tutorial(reader, tmp_path_factory):
    """The tutorial's folder once it has been followed, and what its commands printed."""
    home = tmp_path_factory.mktemp("tutorial")
    example = shutil.copytree(CHECKOUT / "examples/tutorial", home / "examples/tutorial")
    server = {"command": "python", "args": ["server.py"]}
    (example / ".mcp.json").write_text(json.dumps({"mcpServers": {"shop": server}}))
    return home / "shop", reader.follow(DOCS / "tutorial.md", home)


def test_the_tutorial_ends_as_it_says(tutorial):
    folder, printed = tutorial
    [shown] = blocks(DOCS / "tutorial.md", "text")

    def sentences(text):
        """Without their figures, which depend on the prices of the day."""
        return re.sub(r"[\d.,]*\d", "N", text[text.index("Improved") :]).split()

    assert sentences(printed["stripback run --out runs/first"]) == sentences(shown)
    source = (folder / "server.py").read_text()
    assert (shop.CENTS in source, "Tax is included." in source) == (True, False)


@pytest.mark.parametrize(
    "page",
    [page for page in sorted(DOCS.glob("how-to/*.md")) if blocks(page, "sh")],
    ids=lambda page: page.stem,
)
def test_the_commands_of_a_how_to_run(reader, tutorial, tmp_path, page):
    """On the tutorial's project, as it was before `apply`."""
    folder = shutil.copytree(tutorial[0], tmp_path / "shop")
    shutil.copy(CHECKOUT / "examples/tutorial/server.py", folder)
    review = json.loads((folder / "runs/first/review.json").read_text())
    (folder / "runs/first/review.json").write_text(json.dumps(review | {"applied": None}))
    shutil.copytree(folder, tmp_path / "base")
    (folder / "calls.jsonl").write_text(json.dumps(ORDER))
    call = {"type": "tool_use", "id": "1", "name": ORDER["tool"], "input": ORDER["arguments"]}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "with courier21"}
    messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    (folder / "messages.json").write_text(json.dumps({"messages": messages}))

    assert any(reader.follow(page, folder).values())


def test_each_command_that_a_page_names_exists_with_its_options():
    known = commands()
    for page in PAGES:
        for line in re.findall(r"(?m)(?:^|`|&& )stripback ([^`#&\n]*)", page.read_text()):
            name = max((name for name in known if f"{line} ".startswith(name)), key=len)
            assert name or line.startswith("--"), f"{page.name}: {line}"
            assert {*re.findall(r"--[\w-]+", line)} <= {*known[name], "--help"}, (
                f"{page.name}: {line}"
            )


def test_each_config_on_a_page_is_valid():
    shown = [block for page in PAGES for block in blocks(page, "toml")]
    assert len([parse_config(tomllib.loads(block), Path("stripback.toml")) for block in shown]) > 4


def test_the_reference_has_every_command_option_and_config_key():
    reference = "".join(page.read_text() for page in DOCS.glob("reference/*.md"))
    names = {*commands(), *(option for options in commands().values() for option in options)}
    names |= {key.rpartition(".")[2] for key in config_keys()}
    assert [name for name in names if not re.search(rf"[`.\[ ]{name}\b", reference)] == []


def test_each_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = [
        f"{page.name}: {path}#{anchor}"
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
        for target in [page.parent / path if path else page]
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
