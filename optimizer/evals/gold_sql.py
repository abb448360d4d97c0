"""Computes a case's answer by running its `gold_sql` on a read-only SQLite database."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from sqlite3 import SQLITE_FUNCTION, SQLITE_READ, SQLITE_RECURSIVE, SQLITE_SELECT
from typing import Any

MAX_ROWS, MAX_SECONDS = 1000, 30  # No agent's reply states more rows.
_SUFFIXES = ("", ".sqlite", ".db", ".sqlite3")
_READS = (SQLITE_SELECT, SQLITE_READ, SQLITE_FUNCTION, SQLITE_RECURSIVE)


def gold_answer(sql: str, database: Path | None, name: object) -> Any:
    """Returns one value or rows. `name` picks a file of a `database` folder. Raises ValueError."""
    if database is None:
        raise ValueError('gold_sql needs its database. Name it in [eval]: database = "data.sqlite"')
    if database.is_dir():
        if name is None:
            raise ValueError('eval.database is a folder, so the case must name its "db". Add it')
        files = [database / f"{name}{suffix}" for suffix in _SUFFIXES]
        database = next(filter(Path.is_file, files), files[1])
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as db:
            db.set_authorizer(
                lambda act, *_: sqlite3.SQLITE_OK if act in _READS else sqlite3.SQLITE_DENY
            )
            db.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            rows = db.execute(sql).fetchmany(MAX_ROWS + 1)
    except sqlite3.Error as error:
        cause = f"it takes over {MAX_SECONDS} s" if time.monotonic() > deadline else error
        raise ValueError(f"gold_sql fails on {database} ({cause}). Give one valid SELECT") from None
    if len(rows) > MAX_ROWS or any(isinstance(cell, bytes) for row in rows for cell in row):
        raise ValueError(f"gold_sql gives binary data, or over {MAX_ROWS:,} rows. Narrow it")
    if len(rows) == 1 and len(rows[0]) == 1 and rows[0][0] not in (None, ""):
        return rows[0][0]
    return [[*row] for row in rows]
