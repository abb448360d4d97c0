"""Makes a Stripback run on a world's search questions, and a folder to serve for each point."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.deferral.agent import SimulatedAgent
from benchmarks.deferral.measuring import CACHED, MAX_TURNS
from benchmarks.deferral.worlds import Task, World
from optimizer.config import load_config
from optimizer.config.registry import PROVIDERS, Provider
from optimizer.files import write_json
from optimizer.progress import Progress
from optimizer.runs.file_names import PROXY_NAME
from optimizer.runs.proxy_file import ProxyFile
from optimizer.runtime.eval_set import read_eval
from optimizer.runtime.project import Project, open_project
from optimizer.runtime.session import open_session
from optimizer.search.deferral import Option, measure_options
from optimizer.search.optimization import optimize
from optimizer.search.problem import Problem
from optimizer.surface.edits import Candidate

_SERVERS = "servers.toml"  # For `serve`, whose process does not know the simulated provider.
_tasks: list[Task] = []
# In process, since the SDK takes longer to send hundreds of tools than the agent to answer.
PROVIDERS["simulated"] = Provider(f"{__name__}:simulated_agent")


def simulated_agent(*_: Any) -> SimulatedAgent:
    return SimulatedAgent(_tasks)


@dataclass(frozen=True)
class Points:
    commands: dict[str, list[str]]
    """By name, the `stripback serve` of each."""
    summary: str


async def find_points(
    world: World, server: Sequence[str], folder: Path, protect: bool = True
) -> Points:
    """Takes the steps of `stripback run` one by one, to get each point without a check of it."""
    _tasks[:] = world.searched
    config, quiet = load_config(_write_project(world, server, folder, protect)), Progress()
    eval_set = read_eval(config)
    async with open_project(config) as project, open_session(project, eval_set, quiet) as session:
        problem = Problem(
            project.outline,
            eval_set.cases,
            config=config.search,
            rules=session.rules,
            read_only=project.toolbox.read_only,
            rule_finder=session.rule_finder(),
        )
        trials = session.trials()
        outcome = await optimize(problem, trials, quiet)
        if outcome.stopped:
            raise outcome.stopped
        options = await measure_options(outcome, trials, quiet)
        candidates = {"No descriptions": Candidate(), "Stripback: strip": outcome.ships}
        for one in options.all:
            candidates[_name(one) + " *" * (one in options.best[:1])] = one.candidate
        if not protect:  # It matters here for the rules that the search tool would list.
            few = (one for one in options.all if one.deferral.shown.listing != "description")
            few = (one for one in few if not one.deferral.is_stripped)
            candidates = {f"{_name(one)}, unprotected": one.candidate for one in few}
        return Points(
            {
                name: _serving(project, candidate, folder / "points" / str(number))
                for number, (name, candidate) in enumerate(candidates.items())
            },
            f"Stripping ended `{outcome.verdict}`, with {outcome.ships.tokens:,} of "
            f"{project.outline.original.tokens:,} instruction tokens. "
            f"The run took {session.store.spent().rollouts:,} rollouts.",
        )


def _name(option: Option) -> str:
    found = option.deferral
    loaded = f", {len(found.loaded)} loaded"
    edits = "both" if found.is_stripped else "defer"
    return f"Stripback: {edits}, {found.shown.in_words}" + loaded * bool(found.loaded)


def _write_project(world: World, server: Sequence[str], folder: Path, protect: bool) -> Path:
    folder.mkdir(exist_ok=True)
    shutil.rmtree(folder / "points", ignore_errors=True)
    cases = (task.as_case(number, MAX_TURNS) for number, task in enumerate(world.searched))
    lines = (case.model_dump_json(exclude_none=True) + "\n" for case in cases)
    (folder / "cases.jsonl").write_text("".join(lines))
    price = {"input": 1, "output": 1, "cache_read": CACHED, "cache_minimum": 0}
    agent = {"model": "simulated:agent", "deterministic": True, "max_turns": MAX_TURNS}
    config = {
        "servers": {"main": {"command": [*server], "writes": "allow"}},
        "agent": agent | {"price": price},
        "eval": {"cases": "cases.jsonl"},
        "search": {"defer": "off", "protect": protect},
    }
    (folder / _SERVERS).write_text(tomlkit.dumps({"servers": config["servers"]}))
    (path := folder / "stripback.toml").write_text(tomlkit.dumps(config))
    return path


def _serving(project: Project, candidate: Candidate, folder: Path) -> list[str]:
    folder.mkdir(parents=True)
    config = project.config.folder / _SERVERS
    proxy = ProxyFile.of(project.edited_tools(candidate), "", "", config, folder)
    write_json(folder / PROXY_NAME, proxy.model_dump())
    return [sys.executable, "-m", "stripback", "serve", str(folder)]
