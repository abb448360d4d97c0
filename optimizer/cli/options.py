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
RunDir = Annotated[Path, typer.Argument(metavar="DIR", help="A finished run's folder.")]
OtherConfig = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The config, if not the run's own.")
]
HERE = Path("stripback.toml")
