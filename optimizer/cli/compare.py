"""`stripback compare`."""

from pathlib import Path
from typing import Annotated

import typer

from optimizer.cli.exit_status import FINISHED, REGRESSED
from optimizer.cli.options import AsJson, OneAgent


def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A config, or a JSON tool file.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Likewise.")],
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For the agent and the eval, if not NEW.")
    ] = None,
    agent: OneAgent = None,
    as_json: AsJson = False,
) -> None:
    """Measure two surfaces on the same cases. Exits with 1 if the new one has regressed."""
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import json_printer, print_table, say
    from optimizer.commands.compare import compare
    from optimizer.report import wording
    from optimizer.report.caveats import faults

    print_json = json_printer() if as_json else None
    with TerminalProgress() as progress:
        found = until_signalled(compare(old, new, config, agent, progress))
        for fault in faults(found.errors, {}):
            progress.warn(fault)
    if print_json:
        print_json(found.model_dump())
    else:
        print_table(
            wording.COLUMNS, {"old": wording.cells(found.old), "new": wording.cells(found.new)}
        )
        spread = found.cost_interval
        cost = f"{found.cost_change:+.1%}" + (
            f" ({spread[0]:+.1%} to {spread[1]:+.1%})" if spread else ""
        )
        say(
            f"\n{found.verdict.capitalize()}: score {wording.points(found.change)}, cost {cost}.",
            "bold",
        )
        say(found.why or wording.checked(found.check, found.margin, found.deterministic))
        if found.worse:
            say(f"Worse: {', '.join(found.worse)}.")
    raise typer.Exit(REGRESSED if found.verdict == "regressed" else FINISHED)
