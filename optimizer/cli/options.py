"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path, typer.Argument(metavar="CONFIG", help="stripback.toml, or its folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
HERE = Path("stripback.toml")
