"""Measures every arm of a world, and says which of Stripback's points beats each peer."""

import asyncio
import json
import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.deferral import peers, server
from benchmarks.deferral.agent import SimulatedAgent
from benchmarks.deferral.measuring import Figures, mean, measure
from benchmarks.deferral.ours import find_points
from benchmarks.deferral.worlds import World, world_named
from optimizer.config import AgentConfig, Config
from optimizer.files import write_json
from optimizer.models.protocol import Model
from optimizer.models.providers.loading import open_model
from optimizer.models.role import Role
from optimizer.models.spending_meter import Meter
from optimizer.report.markdown_escaping import table
from optimizer.shaping.tool_summary import when_to_call
from optimizer.templates import Prompts

LOCAL_MODEL = "local:ibm-granite/granite-4.0-350m"
_SAMPLE_TURNS = 3
_SAMPLE_FASTMCP = (("json", 2), ("markdown", 5))  # The local model is slow, so it gets fewer arms.
_SAMPLE_OURS = re.compile(r": (strip|defer, listed [\w ]+)( \*)?$")
_ROUNDING = 1e-9
_known_rows: dict[tuple[int, str], dict[str, Figures]] = defaultdict(dict)
"""Three worlds ask a peer the same questions of the same tools, and only weigh them differently."""


def report(names: Sequence[str], data: Path, out: Path) -> None:
    """The peers' figures and the real model's are stored in `out`, and not measured again."""
    programs = peers.install(out.resolve())
    for name in names:
        (folder := out.resolve() / name).mkdir(exist_ok=True)
        asyncio.run(Comparison(world_named(name, data), folder).report(programs))


class Comparison:
    def __init__(self, world: World, folder: Path) -> None:
        self._world, self._folder, self._is_real = world, folder, world.name == "sample"
        write_json(tools := folder / "tools.json", [*world.tools])
        self._server = [sys.executable, "-P", server.__file__, str(tools)]
        self._model: Model = _local_model() if self._is_real else SimulatedAgent(world.scored)

    async def report(self, programs: Path) -> None:
        world = self._world
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._model.close)
            others, (ours, summary) = await self.of_peers(programs), await self.of_stripback()
        print(f"{world.name}: {len(world.tools)} tools, {len(world.searched)} questions to search")
        print(f"on and {len(world.scored)} to score. {summary}\n")
        print(side_by_side(others, ours), end="\n\n")

    async def of_peers(self, programs: Path) -> dict[str, Figures]:
        choices = ([], _SAMPLE_FASTMCP) if self._is_real else (self._world.popular, peers.FASTMCP)
        commands = {"Original": self._server, **peers.settings(programs, self._server, *choices)}
        return await self._stored(commands, self._folder / "peers.json")

    async def of_stripback(self) -> tuple[dict[str, Figures], str]:
        """Its run is always with the simulated agent. A real model would take hours."""
        points = await find_points(self._world, self._server, self._folder)
        if self._is_real:
            some = {name: one for name, one in points.commands.items() if _SAMPLE_OURS.search(name)}
            return await self._stored(some, self._folder / "ours.json"), points.summary
        commands = dict(points.commands)
        if any(map(when_to_call, self._world.tools)):
            folder = self._folder / "unprotected"
            commands |= (await find_points(self._world, self._server, folder, False)).commands
        found = {name: await self._mean(one, {}) for name, one in commands.items()}
        return found, points.summary

    async def _stored(self, commands: Mapping[str, list[str]], path: Path) -> dict[str, Figures]:
        stored = json.loads(path.read_text()) if path.exists() else {}
        for name, command in commands.items():
            if name not in stored:
                known = _known_rows[len(self._world.tools), name]
                stored[name] = asdict(await self._mean(command, known))
                write_json(path, stored)
        return {name: Figures(**stored[name]) for name in commands}

    async def _mean(self, command: Sequence[str], known: dict[str, Figures]) -> Figures:
        tasks, limits = self._world.scored, (_SAMPLE_TURNS, False) if self._is_real else ()
        keys = [repr(replace(task, weight=1)) for task in tasks]
        if left := {key: task for key, task in zip(keys, tasks, strict=True) if key not in known}:
            rows = await measure(command, self._model, [*left.values()], *limits)
            known.update(zip(left, rows, strict=True))
        return mean([known[key] for key in keys], tasks)


def side_by_side(others: Mapping[str, Figures], ours: Mapping[str, Figures]) -> str:
    """Stripback's points get letters. The last columns have those that beat a row."""
    names = (name for name in ours if name.startswith("Stripback"))
    letters = {name: chr(ord("A") + number) for number, name in enumerate(names)}

    def beaten(one: Figures, cache: str) -> str:
        better = (
            letter
            for name, letter in letters.items()
            if ours[name].score >= one.score - _ROUNDING
            and getattr(ours[name], cache) < getattr(one, cache)
        )
        return " ".join(better) or "none"

    rows = [
        [
            f"{letters[name]}. {name}" if name in letters else name,
            f"{one.found:.1%}",
            f"{one.score:.1%}",
            f"{one.cold:,.0f}",
            f"{one.warm:,.0f}",
            f"{one.turns:.2f}",
            *(beaten(one, cache) if name in others else "" for cache in ("cold", "warm")),
        ]
        for name, one in {**others, **ours}.items()
    ]
    return table(["", "Found", "Score", "Cold", "Warm", "Turns", "Beaten cold by", "Warm"], rows)


def _local_model() -> Model:
    settings = AgentConfig(model=LOCAL_MODEL, max_output_tokens=96)
    role = Role("agent", settings, Config(agent=settings))
    return open_model(role, Meter(None, 0, lambda *_: None), Prompts(None), lambda _: None)
