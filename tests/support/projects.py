"""Writing a user's project to a folder, and running the installed command on it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from optimizer.config import EvalConfig
from optimizer.evals.loading import read_eval_files
from tests.support import fork_server

CHECKOUT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("stripback"))
KEYS = {"OPENAI_API_KEY": "dummy-openai-key", "ANTHROPIC_API_KEY": "dummy-anthropic-key"}


def public_data(folder):
    path = CHECKOUT.parent / "shared" / "data" / folder
    if not path.is_dir():
        pytest.skip(f"the public test data is not at ../shared/data/{folder}")
    return path


def read_cases(path):
    return read_eval_files(EvalConfig(cases=path)).cases


def tool(name, description=None, read_only=True, **parameters):
    """Each keyword is a required string parameter, with its description."""
    properties = {
        key: {"type": "string", **({"description": text} if text else {})}
        for key, text in parameters.items()
    }
    return {
        "name": name,
        **({"description": description} if description else {}),
        "inputSchema": {"type": "object", "properties": properties, "required": list(properties)},
        **({"annotations": {"readOnlyHint": True}} if read_only else {}),
    }


def stdio_server(folder, spec, name="server"):
    """The config's table for a real MCP server with this spec."""
    path = folder / f"{name}.json"
    path.write_text(json.dumps(spec))
    return {"command": [*fork_server.python(Path(__file__).with_name("mcp_server.py")), str(path)]}


def server_calls(folder):
    log = folder / "calls.jsonl"
    return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


def write_project(folder, cases=None, ideas=None, **tables):
    """Returns the config's path. `ideas` maps names to the files' texts."""
    if cases is not None:
        (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
        tables["eval"] = {"cases": "cases.jsonl"} | tables.get("eval", {})
    if ideas is not None:
        (folder / "ideas").mkdir(exist_ok=True)
        for name, text in ideas.items():
            (folder / "ideas" / f"{name}.md").write_text(text)
    path = folder / "stripback.toml"
    path.write_text("".join(f"{name} = {_toml(table)}\n" for name, table in tables.items()))
    return path


def environment(home, **variables):
    """Empty but for dummy keys, so that nothing of the person who runs the tests gets in."""
    given = {"PATH": os.defpath, "HOME": str(home), "PYTHONUTF8": "1", "OMP_NUM_THREADS": "1"}
    given |= KEYS | variables
    return {name: value for name, value in given.items() if value is not None}


def stripback(*arguments, cwd, command=None, **variables):
    return subprocess.run(
        [*([command] if command else fork_server.python(COMMAND)), *map(str, arguments)],
        cwd=cwd,
        env=environment(cwd, **variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )


def json_of(process, status=0):
    assert process.returncode == status, process.stderr
    return json.loads(process.stdout)


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
