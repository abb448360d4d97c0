"""Three real MCP servers, installed apart, with calls that only read."""

import json
import shutil
import sqlite3
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.projects import CHECKOUT

# They need different versions of the SDK, so each gets an environment of its own.
PYTHON_PACKAGES = {
    "sqlite": ["mcp-server-sqlite==2025.4.25", "mcp<2"],
    "git": ["mcp-server-git==2026.10.19"],
}
NODE_PACKAGE = "@modelcontextprotocol/server-filesystem@2026.8.31"
DATABASES = ("broker", "car_dealership", "ewallet")

Calls = list[tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class RealServer:
    kind: str
    table: dict[str, Any]
    """For the config."""
    calls: Calls


def install(home: Path, data: Path) -> dict[str, RealServer]:
    home.mkdir(parents=True, exist_ok=True)
    programs, modules = {n: home / f"venv-{n}/bin" for n in PYTHON_PACKAGES}, home / "node_modules"
    for name, folder in programs.items():
        if not (folder / f"mcp-server-{name}").exists():
            subprocess.run([sys.executable, "-m", "venv", folder.parent], check=True)
            subprocess.run([folder / "pip", "install", "-q", *PYTHON_PACKAGES[name]], check=True)
    if not modules.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", home, NODE_PACKAGE], check=True)
    servers = {name: _sqlite(programs["sqlite"], data / "sql", home, name) for name in DATABASES}
    return servers | {"git": _git(programs["git"]), "filesystem": _filesystem(modules)}


def _sqlite(programs: Path, data: Path, home: Path, name: str) -> RealServer:
    copy = shutil.copyfile(data / f"{name}.sqlite", home / f"{name}.sqlite")
    listed = sqlite3.connect(copy).execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    tables = [table for (table,) in listed]
    cases = map(json.loads, (data / "cases.jsonl").read_text().splitlines())
    queries = [case["gold_sql"] for case in cases if case["db"] == name]
    queries += [f"SELECT * FROM {table}" for table in tables]
    queries += ["SELECT * FROM no_such_table", f"SELECT * FROM {tables[0]} WHERE 0"]
    queries += [f"SELECT * FROM {tables[0]}, {tables[1]}"]
    table = {
        "command": [str(programs / "mcp-server-sqlite"), "--db-path", str(copy)],
        "read_only": ["read_query", "list_tables", "describe_table"],
    }
    calls: Calls = [("read_query", {"query": query}) for query in queries]
    calls += [("list_tables", {}), *(("describe_table", {"table_name": t}) for t in tables)]
    return RealServer("sqlite", table, calls)


def _git(programs: Path) -> RealServer:
    asked: Calls = [
        ("git_status", {}),
        ("git_log", {}),
        ("git_branch", {"branch_type": "local"}),
        ("git_diff_staged", {}),
        ("git_diff", {"target": "HEAD~10"}),
        ("git_show", {"revision": "HEAD~3"}),
    ]
    table = {"command": [str(programs / "mcp-server-git"), "--repository", str(CHECKOUT)]}
    return RealServer("git", table, [(t, {"repo_path": str(CHECKOUT)} | a) for t, a in asked])


def _filesystem(modules: Path) -> RealServer:
    """It looks at its own packages."""
    own = modules / "@modelcontextprotocol/server-filesystem"
    calls: Calls = [
        ("directory_tree", {"path": str(modules)}),
        ("directory_tree", {"path": str(own)}),
        ("list_directory", {"path": str(modules)}),
        ("list_directory_with_sizes", {"path": str(own)}),
        ("read_text_file", {"path": str(own / "README.md")}),
        ("get_file_info", {"path": str(own / "package.json")}),
        ("search_files", {"path": str(own), "pattern": "*.rs"}),
        ("list_allowed_directories", {}),
    ]
    table = {"command": ["node", str(own / "dist/index.js"), str(modules)]}
    return RealServer("filesystem", table, calls)
