"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in lines)


def prose(text: str) -> str:
    """Our sentence with users' names in it. None of it becomes markup or a mention."""
    return re.sub(r"[\\`*_\[\]<>&~$@#!]", r"\\\g<0>", " ".join(text.split()))


def code(text: str) -> str:
    fence = ticks(text, least=1)
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{' '.join(text.split())}{pad}{fence}"


def ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
