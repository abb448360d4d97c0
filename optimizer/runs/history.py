"""The folders under `runs/`: which one a run takes, and what earlier ones hand down."""

import errno
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

from optimizer.errors import Incomplete, InputError
from optimizer.rollouts.store import STORE_NAME, Store
from optimizer.runs.handover import HANDOVER_NAME
from optimizer.runs.result import RESULT_NAME
from optimizer.runtime.publish import OUTPUT_NAMES

RUNS = "runs"
LOCK_NAME = "lock"


def choose_folder(project_folder: Path, out: Path | None) -> Path:
    """With no `out`, the latest run if it is incomplete, else a new one."""
    if out is not None:
        if not is_begun(out) and (
            taken := [name for name in OUTPUT_NAMES if (out / name).exists()]
        ):
            raise InputError(
                f"{out}: this is no run, and has a {taken[0]} already. Use another --out."
            )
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
    """In `runs/` or beside this folder. By the time that each recorded, as copies lose theirs."""
    finished = filter(is_finished, listed(project_folder / RUNS, folder.parent))
    return max(finished, key=lambda run: str(_read(run / HANDOVER_NAME).get("ended")), default=None)


def check_point(out: Path | None, number: int) -> None:
    from optimizer.search.frontier import check_number  # Listing runs must not wait for Optuna.

    if out is None or not is_begun(out):
        raise InputError("--point: a point belongs to a finished run. Name that with --out DIR.")
    if (result := _result(out)).get("verdict", "incomplete") != "incomplete":
        check_number(number, len((result.get("frontier") or {}).get("points", ())))


def point_edits(folder: Path, number: int | None) -> set[tuple[str, str]] | None:
    """The target and the text of each edit of that point, as the run's report listed it."""
    if not (number and (frontier := _result(folder).get("frontier"))):
        return None
    points = (point for point in frontier["points"] if point["number"] == number)
    edits = [frontier["edits"][position] for point in points for position in point["edits"]]
    return {(edit["target"], edit["text"]) for edit in edits}


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """For one job at a time. The lock is SQLite's, which ends with its process on any system."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / LOCK_NAME, timeout=0)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise Incomplete(f"{folder}: cannot create it ({cause}). Free some space.") from None
        raise InputError(f"{folder}: cannot create it ({cause}). Use another --out.") from None
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise InputError(
                    f"{folder}: cannot lock it ({error}). Use another --out."
                ) from None
            raise Incomplete(
                f"{folder}: another job is at work here. Wait for it to end."
            ) from None
        with closing(Store(folder / STORE_NAME)) as store:
            yield store


def opened_cases(project_folder: Path, folder: Path) -> list[str]:
    """The keys of held-out cases that other runs searched on."""
    earlier = others(project_folder, folder)
    return sorted({key for run in earlier for key in _result(run).get("opened", ())})


def others(project_folder: Path, folder: Path) -> list[Path]:
    """The runs in `runs/` or beside this one."""
    return [run for run in listed(project_folder / RUNS, folder.parent) if run != folder.resolve()]


def listed(*homes: Path) -> list[Path]:
    """The runs in these folders that have a result, the latest first."""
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
