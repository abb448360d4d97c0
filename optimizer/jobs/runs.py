"""The folders under `runs/`: which one a run takes, and what earlier ones hand down."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from optimizer.errors import InputError
from optimizer.review.publishing import OUTPUT_NAMES
from optimizer.review.result import RESULT_NAME
from optimizer.rollouts.store import STORE_NAME

RUNS = "runs"


def choose_folder(project_folder: Path, out: Path | None) -> Path:
    """With no `out`, the latest run if it is incomplete, else a new one."""
    if out is not None:
        ours = (out / STORE_NAME).exists()
        if not ours and (taken := [name for name in OUTPUT_NAMES if (out / name).exists()]):
            raise InputError(
                f"{out}: this is no run, and has a {taken[0]} already. Use another --out."
            )
        return out
    earlier = sorted(path.parent for path in (project_folder / RUNS).glob(f"2*Z/{STORE_NAME}"))
    if earlier and not is_finished(earlier[-1]):
        return earlier[-1]
    return project_folder / RUNS / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"


def is_finished(folder: Path) -> bool:
    return bool(_result(folder).get("verdict", "incomplete") != "incomplete")


def check_point(out: Path | None, number: int) -> None:
    from optimizer.search.frontier import check_number  # Listing runs must not wait for Optuna.

    if out is None or not (out / STORE_NAME).exists():
        raise InputError("--point: a point belongs to a finished run. Name that with --out DIR.")
    if (result := _result(out)).get("verdict", "incomplete") != "incomplete":
        check_number(number, len((result.get("frontier") or {}).get("points", ())))


def create(folder: Path) -> Path:
    """Returns the path of its store."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot create it ({error.strerror}). Use another --out."
        ) from None
    return folder / STORE_NAME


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
    ours = (path for path in results if path.with_name(STORE_NAME).exists())
    return [path.parent for path in sorted(ours, key=lambda p: (-p.stat().st_mtime, p))]


def _result(folder: Path) -> dict[str, Any]:
    try:
        result = json.loads((folder / RESULT_NAME).read_bytes())
    except (OSError, ValueError):
        return {}
    return result if isinstance(result, dict) else {}
