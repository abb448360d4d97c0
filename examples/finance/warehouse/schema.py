"""The three data models, read from `models/`: tables, their groups, and the groups' columns.

A column is written `GROUP.NAME = "KIND ARGUMENTS: meaning"`. The arguments say what values it gets
where the firm's history sets none.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

DATABASES = ("tamarack", "quayside", "northfold")
_MODELS = Path(__file__).with_name("models")
_SQL_TYPES = dict.fromkeys(["id", "ref", "usd", "int", "flag"], "INTEGER") | {"percent": "REAL"}


@dataclass(frozen=True)
class Column:
    group: str
    name: str
    kind: str
    arguments: str
    meaning: str
    housekeeping: bool

    @property
    def sql_name(self) -> str:
        return self.name if self.group == "main" else f"{self.group}_{self.name}"

    @property
    def sql_type(self) -> str:
        return _SQL_TYPES.get(self.kind, "TEXT")

    @property
    def choices(self) -> list[str]:
        return self.arguments.split("|") if self.kind == "choice" else []

    @property
    def editable(self) -> bool:
        return self.kind != "id" and not self.housekeeping


@dataclass(frozen=True)
class Table:
    database: str
    name: str
    about: str
    columns: tuple[Column, ...]

    @property
    def sql_name(self) -> str:
        return f"{self.database}.{self.name}"

    @property
    def groups(self) -> dict[str, list[Column]]:
        groups: dict[str, list[Column]] = {}
        for column in self.columns:
            groups.setdefault(column.group, []).append(column)
        return groups


@dataclass(frozen=True)
class Model:
    name: str
    about: str
    tables: dict[str, Table]


@cache
def model(database: str) -> Model:
    written = _read(database)
    about, housekeeping = written.pop("about"), tuple(_columns(_read("housekeeping"), True))
    tables = {
        name: Table(database, name, groups.pop("about"), (*_columns(groups, False), *housekeeping))
        for name, groups in written.items()
    }
    return Model(database, about, tables)


def all_tables() -> list[Table]:
    return [table for database in DATABASES for table in model(database).tables.values()]


def _read(name: str) -> dict:
    return tomllib.loads((_MODELS / f"{name}.toml").read_text(encoding="utf-8"))


def _columns(groups: dict[str, dict[str, str]], housekeeping: bool) -> Iterator[Column]:
    for group, columns in groups.items():
        for name, line in columns.items():
            values, _, meaning = line.partition(": ")
            kind, _, arguments = values.partition(" ")
            yield Column(group, name, kind, arguments, meaning, housekeeping)
