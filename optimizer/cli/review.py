"""`stripback review`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from optimizer.cli.options import OtherConfig
from optimizer.cli.signals import until_signalled
from optimizer.errors import Incomplete

Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A run's folder. Without one, the latest in runs/.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The default is any that is free.")]
Open = Annotated[bool, typer.Option("--open", help="Open it in your browser.")]


def command(
    folder: Folder = Path(), config: OtherConfig = None, port: Port = 0, in_browser: Open = False
) -> None:
    """Review a run in your browser: decide on its changes, apply them, and submit ideas."""
    from optimizer.app.server import review

    def announce(url: str) -> None:
        print(f"Review at {url} (Ctrl-C ends it)", flush=True)
        if in_browser:
            typer.launch(url)

    with suppress(Incomplete):  # A signal is how a server is told to end.
        until_signalled(review(folder, config, port, announce))
