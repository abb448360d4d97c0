"""`stripback measure`."""

import typer

from optimizer.cli.exit_status import FINISHED, REGRESSED
from optimizer.cli.options import OtherConfig, RunDir


def command(folder: RunDir, config: OtherConfig = None) -> None:
    """Measure what a reviewer selected from a run, on fresh trials and on that run's budget."""
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import say
    from optimizer.commands.measure import measure_selection
    from optimizer.report.review_status import selection_sentence
    from optimizer.runs.folder import RunFolder

    with TerminalProgress() as progress:
        found = until_signalled(measure_selection(folder, config, progress))
    say(selection_sentence(RunFolder(folder)), "bold")
    raise typer.Exit(REGRESSED if found.verdict == "regressed" else FINISHED)
