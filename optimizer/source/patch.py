"""A candidate as changes to the files in which its text is written."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass

from optimizer.config import Config
from optimizer.source import prompts
from optimizer.source.diff import FileChange as FileChange
from optimizer.source.diff import relative, unified
from optimizer.source.file import SourceFile, Splice, Unplaceable
from optimizer.surface.edits import Candidate, Place
from optimizer.surface.outline import Outline


@dataclass(frozen=True)
class Unplaced:
    place: Place
    before: str
    after: str
    reason: str


@dataclass(frozen=True)
class Patch:
    diff: bytes
    """For `git apply` in the config's folder."""
    files: tuple[FileChange, ...]
    seen: dict[str, str]
    """The SHA-256 of each file that holds text of the surface, by path from the config's folder."""
    placed: tuple[Place, ...]
    unplaced: tuple[Unplaced, ...]
    """For a person."""
    generated: tuple[Place, ...] = ()
    """Titles that a framework makes from names. No source has them, so they stay."""


def make_patch(config: Config, outline: Outline, candidate: Candidate) -> Patch:
    before, after = outline.texts(outline.original), outline.texts(candidate)
    splices: dict[SourceFile, list[Splice]] = defaultdict(list)
    placed, unplaced = [], []
    for place in outline.slots:
        old, new = before.get(place, ""), after.get(place, "")
        try:
            if place.tool or place.target == "server":
                raise Unplaceable("it was not found in the source")
            file = SourceFile.read(prompts.prompt_file(config, place))
            header = outline.surface.skill_headers.get(place.target.partition(":")[2], "")
            splices[file] += prompts.rewrite(file, header, new) if old != new else []
            placed += [place] * (old != new)
        except Unplaceable as error:
            unplaced += [Unplaced(place, old, new, str(error))] * (old != new)
    files = tuple(FileChange(f.path, f.raw, f.spliced(s)) for f, s in splices.items() if s)
    seen = {relative(f.path, config.folder): hashlib.sha256(f.raw).hexdigest() for f in splices}
    return Patch(unified(files, config.folder), files, seen, tuple(placed), tuple(unplaced))
