"""The three SQLite files, made on first use."""

import hashlib
import sqlite3
import tempfile
from contextlib import closing
from datetime import date
from functools import cache
from pathlib import Path

from . import northfold, quayside, tamarack
from .books import Books
from .schema import model

_HERE = Path(__file__).parent
_HISTORIES = {"tamarack": tamarack.fill, "quayside": quayside.fill, "northfold": northfold.fill}


@cache
def version() -> str:
    """Changes with whatever decides the data, so that old files and rollouts are not reused."""
    code = [_HERE / f"{name}.py" for name in ("schema", "books", "generate", *_HISTORIES)]
    sources = [*code, *sorted(_HERE.glob("models/*.toml"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def data_folder() -> Path:
    """It appears whole or not at all, so servers that start together need no lock."""
    folder = _HERE.parent.resolve() / "data" / version()
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            for database in _HISTORIES:
                _write(database, draft / f"{database}.sqlite")
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise another process won, with the same data.
                    raise
    return folder


def _write(database: str, path: Path) -> None:
    _HISTORIES[database](books := Books(model(database)))
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, table in model(database).tables.items():
            columns = (
                f"{column.sql_name} {column.sql_type}{' PRIMARY KEY' * (column.kind == 'id')}"
                for column in table.columns
            )
            connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
            rows = (
                [value.isoformat() if isinstance(value, date) else value for value in row.values()]
                for row in books.rows[name]
            )
            marks = ", ".join("?" * len(table.columns))
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
