"""Classifies instructions by kind, and lists the rules of thumb for which of them to keep.

The patterns are English. Other text is of the kind `other`, which only makes a search longer.
"""

import re
from collections.abc import Sequence
from typing import Literal

from optimizer.surface.clauses import UNITS
from optimizer.surface.edits import Edit
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import name_in_words

Kind = Literal["format", "unit", "value", "usage", "restated", "other"]

_PATTERNS: dict[Kind, str] = {
    "format": r"\bformat(?:ted)? (?:of |as |is )?['\"`(]|\b(?:in|using) (?:\S+ ){0,4}format\b|"
    r"\bformat:|\bformatted\b|\bnotation\b|YYYY|HH:MM|\b(?:ISO|RFC|IANA)\b|abbreviat|-separated|"
    r"\b(?:lower|upper) ?case|\bdigits\b|\bregex",
    "unit": rf"\bin (?:{UNITS})\b",
    "value": r"\be\.g\.|\bfor (?:example|instance)\b|\bdefaults?\b|\bif (?:set|not|omitted)\b|"
    r"\b(?:means|indicates|one of)\b|['\"`]\w+['\"`]",
    "usage": r"\buse (?:this|it|when|for)\b|\b(?:instead|before|after|whenever)\b|\bcall\b",
}
_FILLER = set(re.findall(r"\w+", "a an the of for to in on by at is are be being which where this"))
_STEM_LETTERS = 4
_NEW_WORDS = 3  # "The city in which to search for events" adds one to `find_events.city`.


def kind_of(edit: Edit) -> Kind:
    for kind, pattern in _PATTERNS.items():
        if re.search(pattern, edit.text, re.I):
            return kind
    names, said = _stems(edit.target.partition(":")[2]), _stems(edit.text)
    return "restated" if said & names and len(said - names) <= _NEW_WORDS else "other"


def rules_of_thumb(outline: Outline, instructions: Sequence[Edit]) -> dict[str, list[Edit]]:
    """Returns, for each rule of thumb, the instructions that it keeps without any search."""

    def is_first(edit: Edit) -> bool:
        prose = outline.slots[edit.places[0]].prose
        return bool(prose and prose.pieces[0] == edit.text)

    def gives_a_format(edit: Edit) -> bool:
        return kind_of(edit) in ("format", "unit")

    def shortest(edit: Edit) -> Edit:
        halves = list(filter(gives_a_format, outline.clauses(edit)))
        return halves[0] if len(halves) == 1 else edit

    return {
        "formats only": [shortest(edit) for edit in instructions if gives_a_format(edit)],
        "parameters only": [edit for edit in instructions if edit.target.startswith("param:")],
        "first sentences": [*filter(is_first, instructions)],
    }


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in name_in_words(text).split() if word not in _FILLER}
