"""Prints text, tables and JSON. Text from outside is never markup or a control sequence."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_WIDTH_IN_A_LOG = 100


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, highlight=False)
    if not made.is_terminal:
        made.width = _WIDTH_IN_A_LOG
    return made


def say(text: str = "", style: str = "", to: Console | None = None) -> None:
    (to or console()).print(Text(printable(text), style), soft_wrap=True)


@cache
def json_stream() -> TextIO:
    """Reserves standard output for JSON. From then on, all else goes to standard error."""
    from optimizer.usercode import take_stdout

    return take_stdout()


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2), file=json_stream(), flush=True)


def print_table(columns: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(overflow="fold")
    for column in columns:
        table.add_column(column, justify="right")
    for name, cells in rows.items():
        table.add_row(*(Text(printable(cell)) for cell in (name, *cells)))
    console().print(table)
