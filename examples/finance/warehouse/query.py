"""Running an agent's SQL so that it can only read, and only for so long."""

import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from .generate import data_folder
from .schema import DATABASES

SECONDS = 10.0  # Well inside the minute that clients wait for a call.
MOST_ROWS = 2000
_LONGEST_VALUE = 100_000  # Bytes. Without it, one expression can take all the memory.
_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_DESCRIBING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "foreign_key_list"}


class NotARead(sqlite3.Error):
    pass


class TooSlow(sqlite3.Error):
    pass


@dataclass(frozen=True)
class Rows:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    more: bool
    """There were more than MOST_ROWS."""


def select(sql: str, seconds: float = SECONDS) -> Rows:
    """Each call has a connection of its own, so none can leave anything behind for the next."""
    refused: list[int] = []

    def authorize(action: int, subject: str | None, *_: object) -> int:
        describes = action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _DESCRIBING_PRAGMAS
        if action in _READS or describes:
            return sqlite3.SQLITE_OK
        refused.append(action)
        return sqlite3.SQLITE_DENY

    with closing(_connect()) as connection:
        deadline = time.monotonic() + seconds
        connection.set_authorizer(authorize)
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        try:
            cursor = connection.execute(sql)
            rows = cursor.fetchmany(MOST_ROWS + 1)
        except sqlite3.Error as error:
            if refused:
                raise NotARead("not authorized") from error
            if time.monotonic() > deadline:
                raise TooSlow("interrupted") from error
            raise
        columns = [name for name, *_ in cursor.description or ()]
        return Rows(columns, rows[:MOST_ROWS], len(rows) > MOST_ROWS)


def _connect() -> sqlite3.Connection:
    """Read-only files alone would still let a statement attach, and so create, another file."""
    connection = sqlite3.connect(":memory:", uri=True, isolation_level=None)
    folder = data_folder()
    for database in DATABASES:
        address = (folder / f"{database}.sqlite").as_uri()
        connection.execute(f"ATTACH ? AS {database}", [f"{address}?mode=ro"])
    # SQLite sets this function up by a write to its own catalogue, which would be refused later.
    connection.execute("SELECT 1 FROM pragma_table_info('')")
    connection.execute("PRAGMA query_only = ON")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, len(DATABASES))
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
    return connection
