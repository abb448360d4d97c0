"""`stripback compare`."""

from pathlib import Path
from typing import Annotated

import typer

from optimizer.cli.exit_status import FINISHED, REGRESSED
from optimizer.cli.options import AsJson, OneAgent
from optimizer.cli.signals import with_progress
from optimizer.cli.terminal import console, print_json, print_table, say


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
    from optimizer.commands.compare import compare
    from optimizer.report import findability, wording
    from optimizer.report.limits import faults

    found = with_progress(lambda progress: compare(old, new, config, agent, progress))
    for fault in faults(found.errors, {}):
        say(f"Warning: {fault}", "yellow", console(stderr=True))
    if as_json:
        print_json(found.model_dump())
    else:
        rows = {"old": wording.cells(found.old), "new": wording.cells(found.new)}
        print_table(wording.columns(found.unit), rows)
        spread = " ({:+.1%} to {:+.1%})".format(*found.cost_interval) if found.cost_interval else ""
        changes = f"score {wording.points(found.change)}, cost {found.cost_change:+.1%}{spread}"
        say(f"\n{found.verdict.capitalize()}: {changes}.", "bold")
        if found.unit == "step":
            say(wording.BY_STEP)
        checked = wording.checked(found.check, found.margin, found.deterministic, found.unit)
        say(found.why or checked)
        if costs := wording.cost_by_cache(found.old, found.new):
            say(f"It costs {costs}. The verdict assumes a {found.cache} one (search.cache).")
        for line in findability.compared(found.findability):
            say(line)
        for drift in found.check.drift:
            say(f"Conduct has drifted. {drift.description}")
        if found.worse:
            cases = f"{wording.noun(found.unit).capitalize()}s"
            say(f"{cases} that score lower with the new text: {', '.join(found.worse)}.")
    raise typer.Exit(REGRESSED if found.verdict == "regressed" else FINISHED)
