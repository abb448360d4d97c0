"""`stripback apply`."""

from optimizer.cli.options import OtherConfig, RunDir


def command(folder: RunDir, config: OtherConfig = None) -> None:
    """Write a run's accepted changes to the source, and verify what the servers then list."""
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import say
    from optimizer.commands.apply import apply
    from optimizer.report.review_status import leftovers, patch_sentence

    with TerminalProgress() as progress:
        run = until_signalled(apply(folder, config, progress))
    say(patch_sentence(run), "bold")
    for one in run.review.patch.unplaced:
        say(f"  By hand: {one.target}, as {one.reason}.")
    for sentence in leftovers(run):
        say(sentence)
