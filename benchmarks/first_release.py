"""The search of the first release in today's worlds. It runs in a process with its own code."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks.scoring import Marks, mark
from benchmarks.worlds import plant
from optimizer.surface.edits import Candidate, Edit

COMMIT = "a59bf1d"
_HERE = Path(__file__).parent
_SCRIPT = """
import asyncio, json, sys
from benchmarks import ours, agent, worlds
from optimizer.search.outcome import Problem

for seed in sys.argv[2:]:
    world = worlds.plant(sys.argv[1], int(seed))
    problem, source = Problem(world.outline, world.cases, world.ideas), agent.SimulatedAgent(world)
    run = asyncio.run(ours.search(problem, source, agent.PRICE, bool(world.shape.flips)))
    edits = [edit.text for edit in (*run.result.kept, *run.result.held)]
    print(json.dumps([run.result.verdict, edits, run.result.spent.rollouts]))
"""


def check_out(folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=_HERE.parent)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    for name in ("worlds.py", "agent.py"):
        text = (_HERE / name).read_text().replace("surface.stripping", "surface.outline")
        (folder / "benchmarks" / name).write_text(text.replace(".front_matter", ".front"))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "."]
    needs = ["-c", "constraints.txt", "scikit-learn", "joblib", "narwhals", "threadpoolctl"]
    subprocess.run([*pip, *needs], cwd=folder, check=True, capture_output=True)


def marks_of(folder: Path, name: str, seeds: range) -> list[Marks]:
    command = [sys.executable, "-c", _SCRIPT, name, *map(str, seeds)]
    lines, found = subprocess.check_output(command, cwd=folder).splitlines(), []
    for seed, (verdict, edits, rollouts) in zip(seeds, map(json.loads, lines), strict=True):
        world = plant(name, seed)
        known = {edit.text: edit for edit in world.outline.instructions}
        place = world.outline.instructions[0].places[0]  # For an idea, of which any will do.
        shipped = Candidate(frozenset(known.get(text, Edit(text, (place,))) for text in edits))
        found.append(mark(world, shipped if verdict == "improved" else None, rollouts))
    return found
