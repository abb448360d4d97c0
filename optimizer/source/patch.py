"""Turns a candidate into a patch of the source files, prompts and skills that hold its text."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from optimizer.config import Config
from optimizer.source.changes import TextChange, text_changes
from optimizer.source.diff import FileChange as FileChange
from optimizer.source.diff import relative, unified
from optimizer.source.file import CannotPatch, SourceFile
from optimizer.source.formatters import formatted
from optimizer.source.languages.python.imports import tidied
from optimizer.source.locate import Locator
from optimizer.source.nodes import Module
from optimizer.source.overrides import separate
from optimizer.source.prompt_files import rewrite_prompt
from optimizer.source.rewrite import write_all
from optimizer.source.source_tree import SourceTree
from optimizer.surface.edits import Candidate, Place
from optimizer.surface.stripping import Outline


@dataclass(frozen=True)
class Patch:
    folder: Path
    """The config's."""
    files: tuple[FileChange, ...]
    hashes: dict[str, str]
    """The SHA-256 of each file that holds text of the surface, by path from the config's folder."""
    placed: tuple[Place, ...]
    unplaced: tuple[TextChange, ...]
    generated: tuple[Place, ...] = ()
    """Titles that a framework makes from names. No source has them, so they stay."""

    @cached_property
    def diff(self) -> bytes:
        """For `git apply` in the config's folder."""
        return unified(self.files, self.folder)


def make_patch(config: Config, outline: Outline, candidate: Candidate) -> Patch:
    tree, changes = SourceTree(config), text_changes(outline, candidate)
    in_servers = [one for one in changes if one.place.tool or one.place.target == "server"]
    lookups = Locator(tree).locate(in_servers)
    located = {change: [] if isinstance(found, str) else found for change, found in lookups.items()}
    reasons = {change: found for change, found in lookups.items() if isinstance(found, str)}
    writes, refused = separate(located)
    reasons |= refused | write_all(writes, tree)
    tree.finish()
    modules = {change: {m for at in own for m in at.modules} for change, own in located.items()}
    for change in (one for one in changes if one not in lookups):
        try:
            modules[change] = {rewrite_prompt(config, outline.surface, change)}
        except CannotPatch as error:
            modules[change], reasons[change] = set(), str(error)
    holders = set().union(*modules.values())
    files, failures = _file_changes(holders, tree)
    for module, why in failures.items():
        # A file that holds no text has the registration of a function in another.
        reasons |= {c: why for c, own in modules.items() if module in own or module not in holders}
    originals = {module.file.path: module.file.raw for module in holders}
    originals |= {one.path: one.before for one in files}
    hashes = {
        relative(p, config.folder): sha256(originals[p]).hexdigest() for p in sorted(originals)
    }
    placed, unplaced, generated = [], [], []
    for change in (one for one in modules if one.before != one.after):
        if change in reasons:
            unplaced.append(replace(change, reason=reasons[change]))
        elif modules[change]:
            placed.append(change.place)
        elif change.keyword == "title" and change.side:
            generated.append(change.place)
        else:
            unplaced.append(replace(change, reason=_why_not_found(change, tree)))
    return Patch(
        config.folder, tuple(files), hashes, tuple(placed), tuple(unplaced), tuple(generated)
    )


def _file_changes(
    holders: set[Module], tree: SourceTree
) -> tuple[list[FileChange], dict[Module, str]]:
    """Returns the files' changes, and why each file that cannot be changed is not."""
    results, originals, failures = {}, dict(tree.files), {}
    for module in holders | set(filter(None, tree.parsed.values())):
        try:
            if (result := _checked_result(module)) != module.file.raw:
                results[module.file.path], originals[module.file.path] = result, module.file
        except CannotPatch as error:
            failures[module] = str(error)
    results = tidied(results, tree.files)

    def change(path: Path) -> FileChange:
        before = originals[path].raw
        return FileChange(path, before, formatted(path, before, results[path]))

    with ThreadPoolExecutor() as pool:  # Each waits for a formatter.
        return list(pool.map(change, sorted(results))), failures


def _checked_result(module: Module) -> bytes:
    """Refuses a change that adds a syntax error."""
    file, result = module.file, module.editor.result()
    if result != file.raw:
        errors = module.errors_in(SourceFile.decode(file.path, result))
        if errors is None or errors > module.syntax_errors:
            raise CannotPatch(f"the changes would break the syntax of {file.path.name}")
    return result


def _why_not_found(change: TextChange, tree: SourceTree) -> str:
    if not (any(tree.by_server.values()) or tree.errors):
        return 'the config names no source. Add source = "src" to the server, and apply the run'
    why = "it is computed, or not in the source" if change.before else "no place for it was found"
    return f"{why} ({tree.errors[0]})" if tree.errors else why
