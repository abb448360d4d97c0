"""`stripback apply`: writes the accepted changes, and verifies what the servers then list."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from optimizer.config import Config
from optimizer.errors import Incomplete, InputError
from optimizer.progress import Progress
from optimizer.report.wording import count
from optimizer.runs.folder import RunFolder
from optimizer.runs.review import Applied
from optimizer.runs.selection import changed_sources, proxy_of, state_of
from optimizer.runtime.outputs import write_outputs
from optimizer.runtime.project import open_project
from optimizer.source.patch import FileChange, make_patch
from optimizer.source.verify import verify


async def apply(folder: Path, config_path: Path | None, progress: Progress) -> RunFolder:
    """On a run that is applied already, it only verifies."""
    run = RunFolder(folder)
    run.require_finished()
    config = run.config(config_path)
    if caution := proxy_of(run, config).caution:
        progress.warn(caution)
    files: Sequence[FileChange] = ()
    if not run.review.applied:
        if changed := changed_sources(run, config):
            raise InputError(
                f"{config.folder / changed[0]} has changed since the run, so nothing was written. "
                "Undo that, or make a new run."
            )
        patch = make_patch(config, run.outline, run.selection)
        run.review.patch, files = state_of(patch, config), patch.files
        if not files:
            write_outputs(run, config, patch)
            return run
        run.review.applied = Applied(placed=list(patch.placed))
    with _undone_on_failure(files):
        stale = await _verify(run, run.review.applied, config, undone=bool(files))
        write_outputs(run, config)
    if stale:
        raise Incomplete(
            f"The source is patched, but the servers still list {count(len(stale), 'old text')}, "
            f"first at {stale[0]}. Build or deploy them, and run this again to verify."
        )
    return run


async def _verify(run: RunFolder, applied: Applied, config: Config, undone: bool) -> list[str]:
    """Returns the targets that are still as they were."""
    outcome = " The source is left as it was." if undone else ""
    try:
        async with open_project(config) as project:
            today, toolbox = project.outline, project.toolbox
    except InputError as error:
        raise InputError(f"{error}{outcome}") from None
    found = verify(run.outline, run.selection, set(applied.placed), today)
    wrong, served = found.wrong, [p for p in applied.placed if p.tool or p.target == "server"]
    if len(config.servers) == 1 and {*served} - {*found.stale, *found.generated}:
        # The server already runs the new source, so no build would correct these.
        wrong += [place.target for place in found.stale]
    if wrong:
        raise InputError(
            f"{run.path}: with the patch, {wrong[0]} is not listed as it was measured."
            f"{outcome} Make the changes by hand from instructions.diff, or make a new run."
        )
    run.review.patch.generated += len(found.generated) * undone
    run.mark_applied(toolbox.tools, toolbox.instructions, verified=not found.stale)
    return [place.target for place in found.stale]


@contextmanager
def _undone_on_failure(files: Sequence[FileChange]) -> Iterator[None]:
    """Files are written in place, so that they keep their mode and their links."""
    opened = []
    try:
        for file in files:
            try:
                with file.path.open("wb") as stream:
                    opened.append(file)
                    stream.write(file.after)
            except OSError as error:
                raise InputError(
                    f"{file.path}: cannot write it ({error.strerror}). Nothing was changed."
                ) from None
        yield
    except BaseException:
        for file in opened:
            file.path.write_bytes(file.before)
        raise
