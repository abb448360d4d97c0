"""The folders under `runs/`: which one a run uses, which have finished, and their locks."""

import errno
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from optimizer.errors import Incomplete, InputError
from optimizer.rollouts.store import STORE_NAME, Store
from optimizer.runs.file_names import ALL_NAMES, HANDOVER_NAME, RESULT_NAME
from optimizer.search.result_types import check_point_number

RUNS = "runs"
LOCK_NAME = "lock"


def choose_folder(project_folder: Path, out: Path | None) -> Path:
    """Returns `out`, or else the latest run if it is incomplete, or else a new folder."""
    if out is not None:
        taken = [name for name in ALL_NAMES if (out / name).exists()]
        if taken and not is_begun(out):
            raise InputError(f"{out}: this is no run, and has a {taken[0]}. Use another --out.")
        return out
    earlier = sorted(path.parent for path in (project_folder / RUNS).glob(f"2*Z/{STORE_NAME}"))
    if earlier and not is_finished(earlier[-1]):
        return earlier[-1]
    moments = (datetime.now(UTC) + timedelta(seconds=later) for later in count())
    names = (project_folder / RUNS / f"{moment:%Y%m%dT%H%M%SZ}" for moment in moments)
    return next(folder for folder in names if not is_finished(folder))


def is_begun(folder: Path) -> bool:
    return (folder / STORE_NAME).exists()


def is_finished(folder: Path) -> bool:
    return (folder / HANDOVER_NAME).exists()


def last_finished(project_folder: Path, folder: Path) -> Path | None:
    """Looks in `runs/` and beside `folder`. It goes by stored times, as copies lose theirs."""
    finished = filter(is_finished, listed(project_folder / RUNS, folder.parent))
    return max(finished, key=lambda run: str(_read(run / HANDOVER_NAME).get("ended")), default=None)


def check_point(out: Path | None, number: int) -> None:
    if out is None or not is_begun(out):
        raise InputError("--point: a point belongs to a finished run. Name that with --out DIR.")
    if (result := _result(out)).get("verdict", "incomplete") != "incomplete":
        check_point_number(number, len((result.get("frontier") or {}).get("points", ())))


def point_edits(folder: Path, number: int | None) -> set[tuple[str, str]] | None:
    """Returns the target and text of each edit of that point, as the run's report listed it."""
    if not (number and (frontier := _result(folder).get("frontier"))):
        return None
    points = (point for point in frontier["points"] if point["number"] == number)
    edits = [frontier["edits"][position] for point in points for position in point["edits"]]
    return {(edit["target"], edit["text"]) for edit in edits}


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """Opens the folder's store for one command at a time. The lock ends with its process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK_NAME).acquire(blocking=False)
    except Timeout:
        raise Incomplete(f"{folder}: another command is using it. Wait for that to end.") from None
    except OSError as error:
        problem = f"{folder}: cannot create it ({error.strerror})."
        if error.errno == errno.ENOSPC:
            raise Incomplete(f"{problem} Free some space.") from None
        raise InputError(f"{problem} Use another --out.") from None
    with lock, closing(Store(folder / STORE_NAME)) as store:
        yield store


def opened_cases(project_folder: Path, folder: Path) -> list[str]:
    """Returns the keys of the held-out cases that other runs searched on."""
    earlier = others(project_folder, folder)
    return sorted({key for run in earlier for key in _result(run).get("opened", ())})


def others(project_folder: Path, folder: Path) -> list[Path]:
    """Returns the other runs in `runs/` and beside `folder`."""
    return [run for run in listed(project_folder / RUNS, folder.parent) if run != folder.resolve()]


def listed(*homes: Path) -> list[Path]:
    """Returns the runs in these folders that have a result, the latest first."""
    results = {path.resolve() for home in homes for path in home.glob(f"*/{RESULT_NAME}")}
    ours = (path for path in results if is_begun(path.parent))
    return [path.parent for path in sorted(ours, key=lambda p: (-p.stat().st_mtime, p))]


def _result(folder: Path) -> dict[str, Any]:
    return _read(folder / RESULT_NAME)


def _read(path: Path) -> dict[str, Any]:
    try:
        result = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return result if isinstance(result, dict) else {}
