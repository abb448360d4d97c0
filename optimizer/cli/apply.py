"""`stripback apply`."""

from optimizer.cli.options import OtherConfig, RunDir
from optimizer.cli.signals import with_progress
from optimizer.cli.terminal import say


def command(folder: RunDir, config: OtherConfig = None) -> None:
    """Write a run's accepted changes to the source, and verify what the servers then list."""
    from optimizer.commands.apply import apply
    from optimizer.report.patch_status import not_in_the_patch, patch_sentence

    run = with_progress(lambda progress: apply(folder, config, progress))
    say(patch_sentence(run), "bold")
    for one in run.review.patch.unplaced:
        say(f"  Change {one.target} by hand, as {one.reason}.")
    for sentence in not_in_the_patch(run):
        say(sentence)
