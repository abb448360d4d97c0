"""Why an edit does not ship."""

from dataclasses import dataclass
from typing import Literal

from optimizer.surface.edits import Edit

Ground = Literal[
    "leak",
    "unconfirmed",
    "cost",
    "harm",
    "redundant",
    "replaced",
    "max_tokens",
    "max_seconds",
    "not_chosen",
    "obsolete",
]


@dataclass(frozen=True)
class Refusal:
    edits: tuple[Edit, ...]
    ground: Ground
    reason: str
    cases: tuple[str, ...] = ()
    """Those that the edits seemed to fix."""
