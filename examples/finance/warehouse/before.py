"""The server as it grew: six overlapping tools that dump their internal objects as JSON.

Its faults are on purpose. Its words are in `before.toml`.
"""

import json
import sqlite3
import tomllib
import uuid
from functools import cache
from pathlib import Path
from typing import Any

from .query import select
from .schema import DATABASES, Column, Table, model
from .serving import ToolError, serve


@cache
def get_atlas(realm: str) -> str:
    entities = [_entity(table) | {"facets": _facets(table)} for table in _tables(realm).values()]
    return _dump(realm=realm, description=model(realm).about, entities=entities)


def list_entities(realm: str) -> str:
    return _dump(realm=realm, entities=[_entity(table) for table in _tables(realm).values()])


def describe_entity(realm: str, entity: str) -> str:
    table = _table(realm, entity)
    facets = [_facet(table, group) for group in table.groups]
    return _dump(entity=_entity(table), facets=facets)


def describe_facet(realm: str, entity: str, facet: str) -> str:
    table = _table(realm, entity)
    if facet not in table.groups:
        raise _failure("FACET_RESOLUTION_FAILED", facet)
    datapoints = [_datapoint(table, column) for column in table.groups[facet]]
    return _dump(facet=_facet(table, facet), datapoints=datapoints)


def find_datapoints(realm: str, term: str, limit: int = 1) -> str:
    matches = [
        {"entity": table.sql_name, "facet": column.group, "datapoint": _datapoint(table, column)}
        for table in _tables(realm).values()
        for column in table.columns
        if term.lower() in f"{column.sql_name} {column.meaning}".lower()
    ]
    return _dump(term=term, matches=matches[: int(limit)])


def run_probe(probe: str) -> str:
    try:
        found = select(probe)
    except sqlite3.Error as error:
        raise _failure("PROBE_EXECUTION_FAILED", repr(error)) from None
    # A join may give two columns one name, and an object can hold only one of them.
    keys = [f"{n}:{i}" if n in found.columns[:i] else n for i, n in enumerate(found.columns)]
    records = [dict(zip(keys, row, strict=True)) for row in found.rows]
    return _dump(probe=probe, recordCount=len(records), truncated=found.more, records=records)


def _tables(realm: str) -> dict[str, Table]:
    if realm not in DATABASES:
        raise _failure("REALM_RESOLUTION_FAILED", realm)
    return model(realm).tables


def _table(realm: str, entity: str) -> Table:
    if (table := _tables(realm).get(entity.removeprefix(f"{realm}."))) is None:
        raise _failure("ENTITY_RESOLUTION_FAILED", entity)
    return table


def _entity(table: Table) -> dict[str, Any]:
    return _node(table.sql_name, table.name) | {
        "probeName": table.sql_name,
        "description": table.about,
        "facetCount": len(table.groups),
    }


def _facets(table: Table) -> list[dict[str, Any]]:
    return [
        _facet(table, group) | {"datapoints": [_datapoint(table, column) for column in columns]}
        for group, columns in table.groups.items()
    ]


def _facet(table: Table, group: str) -> dict[str, Any]:
    count = len(table.groups[group])
    return _node(f"{table.sql_name}/{group}", group) | {"datapointCount": count}


def _datapoint(table: Table, column: Column) -> dict[str, Any]:
    return _node(f"{table.sql_name}/{column.group}/{column.name}", column.name) | {
        "probeName": column.sql_name,
        "description": column.meaning,
        "valueKind": column.kind.upper(),
        "storageType": column.sql_type,
        "allowedValues": column.choices or None,
        "tether": column.arguments if column.kind == "ref" else None,
        "isEditable": column.editable,
        "isSystemManaged": column.housekeeping,
        "displayOrder": table.columns.index(column),
    }


def _node(path: str, name: str) -> dict[str, Any]:
    node_id = str(uuid.uuid5(uuid.NAMESPACE_URL, path))
    return {"nodeId": node_id, "name": name, "displayName": name.replace("_", " ").title()}


def _dump(**data: Any) -> str:
    return json.dumps({"status": "OK", "apiVersion": "3", "data": data}, indent=2, default=repr)


def _failure(code: str, detail: str) -> ToolError:
    return ToolError(json.dumps({"status": "FAILED", "code": code, "detail": detail}, indent=2))


if __name__ == "__main__":
    words = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    tools = (get_atlas, list_entities, describe_entity, describe_facet, find_datapoints, run_probe)
    serve("atlas", words["instructions"], words["tools"], {tool.__name__: tool for tool in tools})
