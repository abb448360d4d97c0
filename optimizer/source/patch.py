"""A candidate as changes to the files in which its text is written."""

import hashlib
from dataclasses import dataclass

from optimizer.config import Config
from optimizer.source.diff import FileChange as FileChange
from optimizer.source.diff import relative, unified
from optimizer.source.file import SourceFile, Unplaceable
from optimizer.source.languages import prompt_files
from optimizer.source.locate import Placer, Want, wants_of
from optimizer.source.pending_edits import Draft
from optimizer.source.rewrite import write_all
from optimizer.source.source_tree import Sources, parse
from optimizer.surface.edits import Candidate, Place
from optimizer.surface.stripping import Outline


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
    sources, wants = Sources(config), wants_of(outline, before, after)
    Placer(sources).place(wants)
    write_all(wants, sources)
    drafts = {
        want: {s.start.module.draft for s in want.sites}
        | {s.text.draft for s in want.sites if s.text}
        for want in wants
    }
    for place in outline.slots:
        if not (place.tool or place.target == "server"):
            want = Want(place, before.get(place, ""), after.get(place, ""))
            drafts[want] = _in_prompt(want, config, outline)
    touched = sorted(set().union(*drafts.values()), key=lambda draft: draft.file.path)
    files = []
    for draft in touched:
        try:
            files += _changes(draft, sources)
        except Unplaceable as problem:
            for want in (want for want, own in drafts.items() if draft in own):
                want.problem = str(problem)
    changed = [want for want in drafts if want.old != want.new]
    missing = [want for want in changed if not (drafts[want] or want.problem)]
    generated = {want: None for want in missing if want.keyword == "title" and want.side}
    for want in missing:
        want.problem = _not_found(want, sources)
    return Patch(
        unified(files, config.folder),
        tuple(files),
        {
            relative(draft.file.path, config.folder): hashlib.sha256(draft.file.raw).hexdigest()
            for draft in touched
        },
        tuple(want.place for want in changed if not want.problem),
        tuple(
            Unplaced(want.place, want.old, want.new, want.problem)
            for want in changed
            if want.problem and want not in generated
        ),
        tuple(want.place for want in generated),
    )


def _in_prompt(want: Want, config: Config, outline: Outline) -> set[Draft]:
    try:
        draft = Draft(SourceFile.read(prompt_files.prompt_file(config, want.place)))
    except Unplaceable as problem:
        want.problem = str(problem)
        return set()
    if want.old != want.new:
        header = outline.surface.skill_headers.get(want.place.target.partition(":")[2], "")
        draft.splices += prompt_files.rewrite(draft.file, header, want.new)
    return {draft}


def _changes(draft: Draft, sources: Sources) -> list[FileChange]:
    file = draft.file
    if (written := draft.written()) == file.raw:
        return []
    for module in (module for module in sources.modules if module.draft is draft):
        again = parse(SourceFile.of(file.path, written))
        if again is None or again.faults > module.faults:
            raise Unplaceable(f"the changes would break the syntax of {file.path.name}")
    return [FileChange(file.path, file.raw, written)]


def _not_found(want: Want, sources: Sources) -> str:
    if not (any(sources.by_server.values()) or sources.problems):
        return 'the config names no source. Add source = "src" to the server, and apply the run'
    what = "it is computed, or not in the source" if want.old else "no place for it was found"
    return f"{what} ({sources.problems[0]})" if sources.problems else what
