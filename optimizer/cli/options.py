"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path, typer.Argument(metavar="CONFIG", help="stripback.toml, or its folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
OneAgent = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this one of the config's [agents].")
]
HERE = Path("stripback.toml")
