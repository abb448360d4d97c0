"""`stripback audit`."""

from pathlib import Path
from typing import Annotated

import typer

from optimizer.cli.options import HERE, AsJson, load
from optimizer.cli.signals import with_progress
from optimizer.cli.terminal import print_json, say

Config = Annotated[
    Path | None,
    typer.Argument(
        metavar="CONFIG", help="stripback.toml, or its folder. Logs and runs need none."
    ),
]
Calls = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help='Calls to make: {"tool", "arguments"} on each line.'),
]
Probe = Annotated[
    bool, typer.Option("--probe", help="Call each read-only tool with a wrong argument.")
]
Runs = Annotated[list[Path] | None, typer.Option(metavar="DIR", help="A run, for its traces.")]
Logs = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Chat Completions or Anthropic messages.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where the idea files go.")]


def command(
    config: Config = None,
    calls: Calls = None,
    probe: Probe = False,
    run: Runs = None,
    logs: Logs = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Check tool results and errors for what wastes tokens or misleads an agent. Calls no model."""
    from optimizer.commands.audit import Sources, run_audit
    from optimizer.report.audit import lines

    sources = Sources(calls, probe, run or (), logs or ())
    loaded = load(config or HERE) if config or sources.are_live else None
    audit = with_progress(lambda progress: run_audit(loaded, sources, out, progress))
    if as_json:
        print_json(audit.model_dump())
    else:
        for line, style in lines(audit):
            say(line, style)
