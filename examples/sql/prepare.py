"""Writes a Stripback project for the questions of defog's sql-eval, on `mcp-server-sqlite`."""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
# The server does not start on version 2 of the MCP SDK, which Stripback needs.
PACKAGES = ["mcp-server-sqlite==2025.4.25", "mcp<2"]
# It marks no tool as read-only, so the write guard would block them all.
READ_ONLY = ["read_query", "list_tables", "describe_table"]
FIXED_PROMPT = "Reply with the rows as a table. Give fractions to at least two decimals."
TOLERANCE = 0.01  # The gold rows have every digit of a quotient.
BUDGET_USD = 50


def as_case(public: dict[str, Any]) -> dict[str, Any]:
    """Its instructions stay with the question, as in sql-eval: some define the question's terms."""
    parts = [f"Use the {public['db']} database.", public["question"], public["instructions"]]
    rows = public["gold_rows"]
    case = {
        "id": public["id"],
        "question": "\n".join(filter(None, parts)).strip(),
        "answer": rows,
        "database": public["db"],
        "gold_sql": public["gold_sql"],
    }
    inexact = any(isinstance(cell, float) for row in rows for cell in row)
    return case | ({"tolerance": TOLERANCE} if inexact else {})


def as_ideas(database: str, glossary: str) -> dict[str, str]:
    """One for each entry, with its indented lines, so that each has to earn its place."""
    entries = [" ".join(entry.split()) for entry in re.split(r"(?m)^- ", glossary) if entry.strip()]
    return {
        f"{database}-{number}": (
            f"---\ntools: [{database}__read_query]\ninstruction: {json.dumps(entry)}\n---\n"
            f"From the glossary of {database} in defog-data.\n"
        )
        for number, entry in enumerate(entries, 1)
    }


def as_config(databases: list[str], server: Path, model: str, base_url: str | None) -> str:
    tables: dict[str, dict[str, Any]] = {
        f"servers.{name}": {
            "command": [str(server), "--db-path", f"{name}.sqlite"],
            "read_only": READ_ONLY,
        }
        for name in databases
    }
    address = {"base_url": base_url} if base_url else {}
    tables["agent"] = {"model": model, **address, "fixed_prompt": FIXED_PROMPT}
    tables["eval"] = {"cases": "cases.jsonl", "trials": 3}
    tables["budget"] = {"usd": BUDGET_USD}
    return "\n".join(
        f"[{name}]\n"
        + "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items()
        )
        for name, keys in tables.items()
    )


def install_server(home: Path) -> Path:
    program = home / "bin" / "mcp-server-sqlite"
    if not program.exists():
        print(f"Installing {' and '.join(PACKAGES)} into {home}.", flush=True)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        pip = [program.with_name("pip"), "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, *PACKAGES], check=True)
    return program


def write_project(data: Path, out: Path, server: Path, model: str, base_url: str | None) -> str:
    """Returns what it wrote, in words."""
    lines = (data / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [as_case(json.loads(line)) for line in lines]
    glossaries = json.loads((data / "glossaries.json").read_text(encoding="utf-8"))
    shutil.copytree(HERE / "ideas", out / "ideas", dirs_exist_ok=True)
    files = {"cases.jsonl": "".join(json.dumps(case) + "\n" for case in cases)}
    for database, glossary in glossaries.items():
        # The server has tools that write, so it gets a copy.
        shutil.copyfile(data / f"{database}.sqlite", out / f"{database}.sqlite")
        files |= {f"ideas/{name}.md": text for name, text in as_ideas(database, glossary).items()}
    # Last, since it marks the project as whole.
    files["stripback.toml"] = as_config(list(glossaries), server, model, base_url)
    for name, text in files.items():
        (out / name).write_text(text, encoding="utf-8")
    return f"{len(cases)} cases and {len(list(out.glob('ideas/*.md')))} ideas"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="Has cases.jsonl, glossaries.json and *.sqlite.")
    parser.add_argument("--out", type=Path, default=HERE / "runs" / "project", metavar="DIR")
    parser.add_argument("--model", default="openai:gpt-5.5", help="As agent.model.")
    parser.add_argument("--base-url", metavar="URL", help="As agent.base_url.")
    parser.add_argument("--server", type=Path, help="An mcp-server-sqlite that you have already.")
    options = parser.parse_args()
    for name in ("cases.jsonl", "glossaries.json"):
        if not (options.data / name).is_file():
            parser.error(f"{options.data} has no {name}. Name the folder of the public SQL data.")
    for name in ("stripback.toml", "cases.jsonl"):
        if (options.out / name).exists():
            parser.error(f"{options.out} has a {name} already. Remove it, or use another --out.")
    try:
        server = (options.server or install_server(options.out / "venv")).absolute()
    except subprocess.CalledProcessError:
        parser.error("the server could not be installed. Install it yourself, and give --server.")
    written = write_project(options.data, options.out, server, options.model, options.base_url)
    print(f"Wrote {written}, with a budget of ${BUDGET_USD}. Next:")
    print(f"  stripback run {shlex.quote(str(options.out))} --dry-run")


if __name__ == "__main__":
    main()
