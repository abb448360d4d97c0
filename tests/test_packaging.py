"""An installed Stripback runs the loop far from the checkout, with its prompts and ideas."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.loopback_model import Say
from tests.support.projects import (
    CHECKOUT,
    environment,
    json_of,
    stdio_server,
    stripback,
    tool,
    write_project,
)

STARTER = "Get facts from the tools, not from memory."


def call(*command, cwd):
    subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment(cwd), check=True, capture_output=True
    )


def as_wheel(source):
    call(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # By way of the sdist.
    return shutil.move(next(source.glob("dist/*.whl")), source.parent)


def as_git_url(source):
    call("git", "init", cwd=source)
    call("git", "add", ".", cwd=source)
    call(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "commit",
        "-m",
        "all",
        cwd=source,
    )
    return f"git+{source.as_uri()}"


def copy_of_checkout(source):
    for folder in ("optimizer", "stripback", "prompts", "ideas"):
        shutil.copytree(CHECKOUT / folder, source / folder, symlinks=True)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / file, source)
    return source


def install(requirement, home):
    """Only dependencies are borrowed from this environment, so that no registry is asked."""
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    call(home / "bin/python", "-m", "pip", "install", *offline, requirement, cwd=home)
    return home / "bin/stripback"


def forgetful(seen):
    if seen.results or STARTER not in seen.told:
        return Say("".join(seen.results) or "I forget.")
    return Say(calls=[("look_up", {"thing": "it"})])


@pytest.mark.parametrize("package", [as_wheel, pytest.param(as_git_url, marks=pytest.mark.long)])
def test_an_install_runs_the_loop_with_its_own_prompts_and_starter_ideas(tmp_path, serve, package):
    source, project = copy_of_checkout(tmp_path / "source"), tmp_path / "project"
    command = install(package(source), tmp_path / "venv")
    shutil.rmtree(source)
    project.mkdir()
    where = subprocess.check_output(
        [Path(command).with_name("python"), "-c", "import stripback; print(stripback.__file__)"],
        cwd=project,
    )
    assert where.decode().startswith(str(tmp_path))
    assert Path(where.decode().strip()).with_name("py.typed").exists()

    proposer = serve(
        lambda seen: Say("use-the-tools" if "Which ideas" in seen.question else "NONE")
    )
    write_project(
        project,
        cases=[{"id": f"q{n}", "question": f"How is job {n}?", "answer": "done"} for n in range(8)],
        servers={
            "main": stdio_server(project, {"tools": [tool("look_up", "Looks up.", thing="What.")]})
        },
        agent=serve(lambda s: Say("done") if s.question[-2] in "012" else forgetful(s)).table(),
        proposer=proposer.table(),
    )
    result = json_of(stripback("run", "stripback.toml", "--json", cwd=project, command=command))

    assert [(e["text"], e["origin"]) for e in result["kept"]] == [(STARTER, "idea:use-the-tools")]
    assert any("Put the idea into an instruction" in seen.question for seen in proposer.requests)
