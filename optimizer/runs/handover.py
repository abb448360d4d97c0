"""`handover.json`: what a finished run was given, and what the next one starts from.

It is the last file that a run writes. Within a format, keys are only ever added.
"""

import json
from pathlib import Path

from pydantic import AwareDatetime, BaseModel

from optimizer.files import digest
from optimizer.runs.stored_file import read_stored
from optimizer.search.memory import Memory
from optimizer.surface.edits import Candidate
from optimizer.surface.stripping import Outline

HANDOVER_NAME = "handover.json"
FORMAT = 1


class Inputs(BaseModel):
    """Digests. The tools are in the run's record."""

    models: dict[str, str]
    """By the config's table."""
    settings: dict[str, str]
    """Those of `[search]` and `[eval]` that decide what is kept."""
    ideas: dict[str, str]
    cases: dict[str, str]


class Handover(BaseModel):
    format: int = FORMAT
    ended: AwareDatetime
    inputs: Inputs
    tried_all_ideas: bool
    memory: Memory

    @classmethod
    def read(cls, folder: Path) -> "Handover":
        return read_stored(cls, folder / HANDOVER_NAME, "a run's handover")


def proposal_mark(outline: Outline, candidate: Candidate) -> str:
    """The same for two candidates that ship the same, also before and after a patch lands."""
    texts = [
        [json.dumps(at.pointer), *text.split()] for at, text in outline.texts(candidate).items()
    ]
    actions = [[edit.target, edit.action] for edit in candidate.edits if edit.action]
    return digest(sorted([*(text for text in texts if text[1:]), *actions]))
