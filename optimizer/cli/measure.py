"""`stripback measure`."""

import typer

from optimizer.cli.exit_status import FINISHED, REGRESSED
from optimizer.cli.options import OtherConfig, RunDir
from optimizer.cli.signals import with_progress
from optimizer.cli.terminal import say


def command(folder: RunDir, config: OtherConfig = None) -> None:
    """Measure what a reviewer selected from a run, on fresh trials and on that run's budget."""
    from optimizer.commands.measure import measure_selection
    from optimizer.report.patch_status import selection_sentence
    from optimizer.runs.folder import RunFolder

    found = with_progress(lambda progress: measure_selection(folder, config, progress))
    say(selection_sentence(RunFolder(folder)), "bold")
    raise typer.Exit(REGRESSED if found.verdict == "regressed" else FINISHED)
