"""`stripback init`."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def command(
    server: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="The command that starts a stdio server."),
    ] = None,
    url: Annotated[str | None, typer.Option(help="The address of an HTTP server.")] = None,
    tools: Annotated[Path | None, typer.Option(help="A JSON file of tool definitions.")] = None,
    model: Annotated[str, typer.Option(help="The agent's model.")] = "openai:gpt-5.5",
    folder: Annotated[Path, typer.Option("--dir", help="Where to write.")] = Path(),
) -> None:
    """Write a config for a server, with the starter ideas."""
    from optimizer.cli.terminal import say
    from optimizer.jobs.init import init

    if server and len(server) == 1 and not os.path.exists(server[0]):  # noqa: PTH110
        with suppress(ValueError):  # The whole command in one pair of quotes.
            server = shlex.split(server[0])
    given = {"command": server, "url": url, "tools": tools and os.path.relpath(tools, folder)}
    origin = {key: value for key, value in given.items() if value}
    written = init(folder, origin or {"command": ["python", "server.py"]}, model)
    say(f"Wrote {', '.join(map(str, written))}.")
    if not origin:
        say(f"Set your server's command in {written[0]}.")
    example = '{"id": "1", "question": "…", "answer": "…"}'
    say(f"Put your cases in {folder / 'cases.jsonl'}, one a line: {example}")
    say(f"Then: stripback run {shlex.quote(str(written[0]))}")
