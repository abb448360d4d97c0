"""The patch on six real servers, each in a temporary copy of its installed source."""

import asyncio
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from optimizer.config import Config, load_config
from optimizer.report.markdown_escaping import table
from optimizer.runtime.project import open_project
from optimizer.source.patch import make_patch
from optimizer.source.verify import verify
from optimizer.surface.edits import Candidate, Place
from optimizer.surface.stripping import Outline
from tests.support.projects import write_project

KEPT, ADDED_TO, SEEDS = 0.3, 0.2, 3
ADDITION = "Say \"so\", 'so' or `so`; keep ${this}, {that} and C:\\new\\. Café."


@dataclass(frozen=True)
class Server:
    packages: list[str]
    source: str
    """Within site-packages or node_modules."""
    program: str = ""
    arguments: list[str] = field(default_factory=list)


SERVERS = {
    "git": Server(["mcp-server-git==2026.10.19"], "mcp_server_git", "mcp-server-git"),
    "sqlite": Server(
        ["mcp-server-sqlite==2025.4.25", "mcp<2"], "mcp_server_sqlite", "mcp-server-sqlite"
    ),
    "motherduck": Server(
        ["mcp-server-motherduck==1.1.0"],
        "mcp_server_motherduck",
        "mcp-server-motherduck",
        ["--db-path", ":memory:", "--read-write", "--allow-switch-databases"],
    ),
    "aws-documentation": Server(
        ["awslabs.aws-documentation-mcp-server==1.2.3"],
        "awslabs",
        "awslabs.aws-documentation-mcp-server",
    ),
    "filesystem": Server(
        ["@modelcontextprotocol/server-filesystem@2026.8.31"],
        "@modelcontextprotocol/server-filesystem",
        arguments=["."],
    ),
    "memory": Server(
        ["@modelcontextprotocol/server-memory@2026.8.31"], "@modelcontextprotocol/server-memory"
    ),
}
COLUMNS = ("changed", "placed", "as listed: changed", "as listed: placed")
COLUMNS += ("listed wrongly", "differ in white space", "titles made from names")


def report(home: Path) -> None:
    rows, total, reasons = [], Counter[str](), Counter[str]()
    for name, server in SERVERS.items():
        counts = Counter[str]()
        for seed in range(SEEDS + 1):
            with tempfile.TemporaryDirectory() as folder:
                config = _copy(server, home.resolve() / name, Path(folder))
                counts += _patched(config, seed, name, reasons)
        rows.append([name, *(str(counts[column]) for column in COLUMNS)])
        total += counts
    print(table(["server", *COLUMNS], [*rows, ["all", *(str(total[c]) for c in COLUMNS)]]))
    once, listed = (total[f"{how}placed"] / total[f"{how}changed"] for how in ("", "as listed: "))
    print(f"\nPlaced: {once:.1%}, and {listed:.1%} as listed. Left for a person:\n")
    print(table(["times", "why"], ([str(times), why] for why, times in reasons.most_common())))


def _copy(server: Server, home: Path, folder: Path) -> Config:
    if server.program:
        if not (home / "bin" / server.program).exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run([home / "bin/pip", "install", "-q", *server.packages], check=True)
        (installed,) = home.glob(f"lib/*/site-packages/{server.source}")
        shutil.copytree(installed, folder / "src" / server.source)
        command = [str(home / "bin" / server.program)]
    else:
        if not home.exists():
            subprocess.run(["npm", "i", "--silent", "--prefix", home, *server.packages], check=True)
        shutil.copytree(home / "node_modules" / server.source, folder / "src")
        (folder / "node_modules").symlink_to(home / "node_modules")
        command = ["node", "src/dist/index.js"]
    variables = {"PYTHONPATH": str(folder / "src"), "FASTMCP_CHECK_FOR_UPDATES": "off"}
    main = {"command": [*command, *server.arguments], "source": "src", "env": variables}
    return load_config(write_project(folder, servers={"main": main}))


def _candidate(outline: Outline, seed: int) -> Candidate:
    """Seed 0 strips all. The others keep some of the text that a model is shown, and add more."""
    if seed == 0:
        return Candidate()
    luck = random.Random(seed)
    shown = [e for e in outline.instructions if "outputSchema" not in e.places[0].pointer]
    targets = [target for target in outline.targets if target != "system"]
    kept = [edit for edit in shown if luck.random() < KEPT]
    added = [outline.addition(ADDITION, t, "idea:x") for t in targets if luck.random() < ADDED_TO]
    return Candidate(frozenset([*kept, *added]))


def _patched(config: Config, seed: int, name: str, reasons: Counter[str]) -> Counter[str]:
    async def listed() -> Outline:
        async with open_project(config) as project:
            return project.outline

    outline = asyncio.run(listed())
    candidate = _candidate(outline, seed)
    patch = make_patch(config, outline, candidate)
    subprocess.run(["git", "apply"], input=patch.diff, cwd=config.folder, check=True)
    today = asyncio.run(listed())
    found = verify(outline, candidate, set(patch.placed), today)
    wanted, said = outline.texts(candidate), today.texts(today.original)
    reasons.update(f"{name}: {one.reason}" for one in patch.unplaced)
    reasons.update(f"{name}: WRONG at {target}" for target in (*found.wrong, *found.stale))
    placed = set(patch.placed) - set(found.generated)
    unplaced = {one.place for one in patch.unplaced}
    before = outline.texts(outline.original)

    def once(places: set[Place]) -> set[object]:
        """A schema that several tools use is listed with each, but is one description."""
        return {(p.pointer[-2:], before[p]) if p in before else p for p in places}

    counts = [
        len(once(placed | unplaced)),
        len(once(placed) - once(unplaced)),
        len(placed | unplaced),
        len(placed),
        len(found.wrong) + len(found.stale),
        sum(wanted[place] != said.get(place) for place in patch.placed if place in wanted),
        len(patch.generated) + len(found.generated),
    ]
    return Counter(dict(zip(COLUMNS, counts, strict=True)))
