"""`stripback apply`."""

from typing import Annotated

import typer

from optimizer.cli.options import OtherConfig, RunDir, Shown
from optimizer.cli.signals import with_progress
from optimizer.cli.terminal import say
from optimizer.errors import Incomplete

Partial = Annotated[
    bool,
    typer.Option("--partial", help="Exit with 0 even if the patch lacks some of the changes."),
]


def command(
    folder: RunDir, config: OtherConfig = None, partial: Partial = False, shown: Shown = None
) -> None:
    """Write a run's accepted changes to the source, and verify what the servers then list."""
    from optimizer.commands.apply import apply
    from optimizer.report.patch_status import each_gap, not_in_the_patch, patch_sentence
    from optimizer.report.wording import count
    from optimizer.runs.selection import is_partial

    done = with_progress(lambda progress: apply(folder, config, progress, shown))
    say(patch_sentence(done.run), "bold")
    for name in done.written:
        say(f"  Wrote {name}")
    for name in done.found:
        say(f"  Already patched: {name}")
    for name in done.edited:
        say(f"  Edited since the run, and left alone: {name}")
    for gap in each_gap(done.run):
        say(f"  {gap}")
    for sentence in not_in_the_patch(done.run):
        say(sentence)
    if done.stale:
        state, fix = "is patched", "Build or deploy them"
        if done.edited:
            state, fix = "may lack part of the patch", f"{fix}, or undo the edits"
        raise Incomplete(
            f"The source {state}, and the servers still list {count(len(done.stale), 'old text')}, "
            f"first at {done.stale[0]}. {fix}, and run this again to verify."
        )
    if is_partial(done.run) and not partial:
        proxy = " use 'stripback serve'," * done.run.record.has_servers
        raise Incomplete(
            "The source lacks the changes above, so the run's figures do not hold for it. "
            f"Make them by hand,{proxy} or accept that with --partial."
        )
