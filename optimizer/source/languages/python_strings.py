"""Python's string literals."""

import ast
import re
import warnings
from functools import partial

from optimizer.source.string_literals import Piece, is_printable, quoted

_OPENING = re.compile(r"""([A-Za-z]*)("{3}|'{3}|["'])""")


def python_piece(spelled: str, start: int, end: int) -> Piece | None:
    """Of a literal in which nothing is computed."""
    if not (opening := _OPENING.match(spelled)) or set(opening[1].lower()) & set("bt"):
        return None
    prefix, quote = re.sub("[fF]", "", opening[1]), opening[2]
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes that Python does not know.
            value = ast.literal_eval(prefix + spelled[opening.start(2) :])
    except (SyntaxError, ValueError):
        return None
    if prefix != opening[1]:
        value = value.replace("{{", "{").replace("}}", "}")
    return Piece(start, end, value, partial(_spell, "r" in prefix.lower(), quote))


def _spell(raw: bool, quote: str, text: str) -> str:
    fits = text.isascii() and is_printable(text) and (len(quote) == 3 or "\n" not in text)
    if raw and fits and quote[0] not in text and not text.endswith("\\"):
        return f"r{quote}{text}{quote}"
    return quoted(text, quote)
