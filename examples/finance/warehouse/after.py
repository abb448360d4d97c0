"""The server rebuilt around plain SQL: three tools, compact text, and limits that still answer."""

import sqlite3
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from .query import MOST_ROWS, SECONDS, NotARead, TooSlow, select
from .schema import DATABASES, Column, Table, all_tables, model
from .serving import ToolError, serve

# Figures can take a token for each character, and this is under Codex's default of 10,000 tokens.
MOST_CHARACTERS = 9000
_NOTE_ROOM = 200
_LONGEST_CELL = 500
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
_TYPES = {"id": "key", "choice": "text", "code": "text", "flag": "0 or 1", "date": "YYYY-MM-DD"}

TOOLS: list[dict[str, Any]] = [
    {
        "name": "get_schema",
        "description": "Lists the tables.",
        "properties": {
            "database": {"type": "string", "enum": list(DATABASES)},
            "include_columns": {"type": "boolean", "default": False},
        },
    },
    {
        "name": "get_columns",
        "description": "Lists a table's columns.",
        "properties": {
            "table": {"type": "string"},
            "purpose": {"type": "string", "enum": ["query", "modify"], "default": "query"},
        },
        "required": ["table"],
    },
    {
        "name": "run_sql",
        "description": (
            "Statements, reports, balances and marks overlap in time, so add up only rows that "
            "cover different days. A payment can be listed once for each feed, so count each "
            "transfer_reference once."
        ),
        "properties": {"sqlite_select": {"type": "string"}},
        "required": ["sqlite_select"],
    },
]


def get_schema(database: str | None = None, include_columns: bool = False) -> str:
    """Breadth: which table."""
    lines = []
    for name in [database] if database else DATABASES:
        lines.append(f"# {model(name).about}")
        for table in model(name).tables.values():
            lines += _for_query(table) if include_columns else [_heading(table)]
    text = "\n".join(lines)
    if include_columns and len(text) > MOST_CHARACTERS:
        return (
            f"{get_schema(database)}\n\nThe columns are left out, as they would not fit in one "
            "result. Name one database, or call get_columns(table)."
        )
    return text


def get_columns(table: str, purpose: str = "query") -> str:
    """Depth and purpose. All groups come at once, so that two of a name stand side by side."""
    tables = {name: one for one in all_tables() for name in (one.name, one.sql_name)}
    if (found := tables.get(table.strip().lower())) is None:
        raise ToolError(f"There is no table {table[:80]}. {_which_table(table)}")
    if purpose == "query":
        platform = dict.fromkeys(f"{c.group}_*" for c in found.columns if c.housekeeping)
        return "\n".join([*_for_query(found), f"Housekeeping, not listed: {', '.join(platform)}"])
    editable = [f"{c.sql_name}\t{_type(c)}" for c in found.columns if c.editable]
    fixed = ", ".join(column.sql_name for column in found.columns if not column.editable)
    return "\n".join([f"{found.sql_name}: editable in the app", *editable, f"Fixed: {fixed}"])


def run_sql(sqlite_select: str) -> str:
    try:
        found = select(sqlite_select)
    except sqlite3.Error as error:
        raise ToolError(_explain(error)) from None
    if not found.columns:
        raise ToolError("That returned no columns. Send one SELECT statement.")
    lines = [_line(found.columns)]
    room = MOST_CHARACTERS - _NOTE_ROOM - len(lines[0])
    for line in map(_line, found.rows):
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
    shown = len(lines) - 1
    if room < 0 and not shown:
        raise ToolError("Not even one row fits in a result. Select fewer columns.")
    if not shown:
        lines.append("(The query ran, and no row matched.)")
    elif shown < len(found.rows) or found.more:
        total = f"over {MOST_ROWS}" if found.more else len(found.rows)
        lines.append(
            f"(The first {shown} of {total} rows. Aggregate, select fewer columns, "
            f"or go on with LIMIT {shown} OFFSET {shown}, added to any offset that you gave.)"
        )
    return "\n".join(lines)


def _heading(table: Table) -> str:
    return f"{table.sql_name}: {table.about}"


def _for_query(table: Table) -> list[str]:
    columns = (column for column in table.columns if not column.housekeeping)
    return [_heading(table), *(f"{c.sql_name}\t{_type(c)}\t{c.meaning}" for c in columns)]


def _type(column: Column) -> str:
    if column.kind == "ref":
        return f"{column.arguments}.id"
    return "|".join(column.choices) or _TYPES.get(column.kind, column.kind)


def _line(values: Iterable[object]) -> str:
    return "\t".join(map(_cell, values))


def _cell(value: object) -> str:
    text = "NULL" if value is None else str(value).translate(_ESCAPES)
    if len(text) > _LONGEST_CELL:
        return f"{text[:_LONGEST_CELL]}… ({len(text) - _LONGEST_CELL} more characters)"
    return text


def _explain(error: sqlite3.Error) -> str:
    if isinstance(error, NotARead):
        return "The data is read-only. Send one SELECT statement."
    if isinstance(error, TooSlow):
        return f"The query was stopped after {SECONDS:g} s. Check its joins, or filter first."
    said = str(error)[:200].rstrip(".")
    problem, _, name = said.partition(": ")
    if problem == "no such table":
        return f"There is no table {name}. {_which_table(name)}"
    if problem == "no such column":
        return f"There is no column {name}. {_which_column(name.rpartition('.')[2].lower())}"
    return f"SQLite says: {said}. Correct the query and call again."


def _which_table(name: str) -> str:
    names = {table.name: table.sql_name for table in all_tables()}
    close = get_close_matches(name.rpartition(".")[2].lower(), names, n=1)
    return f"Did you mean {names[close[0]]}?" if close else "Call get_schema for the list."


def _which_column(name: str) -> str:
    """A bare name may be in several groups, and then the agent must hear of them all."""
    columns = [(table, column) for table in all_tables() for column in table.columns]
    named = [f"{t.name}.{c.sql_name}" for t, c in columns if c.name == name and c.group != "main"]
    close = named or get_close_matches(name, sorted({c.sql_name for _, c in columns} - {name}))
    hint = f"Similar: {', '.join(close[:12])}. " if close else ""
    return f"{hint}Call get_columns(table) for their meanings."


if __name__ == "__main__":
    serve("sql", None, TOOLS, {tool.__name__: tool for tool in (get_schema, get_columns, run_sql)})
