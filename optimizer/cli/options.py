"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from optimizer.cli.terminal import json_stream


def _reserve_stdout(as_json: bool) -> bool:
    if as_json:
        json_stream()
    return as_json


ConfigFile = Annotated[
    Path, typer.Argument(metavar="CONFIG", help="stripback.toml, or its folder.")
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print JSON on standard output.", callback=_reserve_stdout)
]
OneAgent = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this one of the config's [agents].")
]
RunDir = Annotated[Path, typer.Argument(metavar="DIR", help="A finished run's folder.")]
OtherConfig = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The config, if not the run's own.")
]
HERE = Path("stripback.toml")
