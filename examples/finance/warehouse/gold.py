"""`python -m warehouse.gold`: writes each case's answer anew from its `gold_sql`."""

import json
from pathlib import Path
from typing import Any

from .query import select

CASES = Path(__file__).parents[1] / "cases.jsonl"


def read_cases() -> list[dict[str, Any]]:
    return [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]


def answer_of(sql: str) -> Any:
    """One value as it is, and anything else as rows."""
    found = select(sql)
    if len(found.rows) == len(found.columns) == 1:
        return found.rows[0][0]
    return [list(row) for row in found.rows]


if __name__ == "__main__":
    cases = [case | {"answer": answer_of(case["gold_sql"])} for case in read_cases()]
    CASES.write_text("".join(json.dumps(case) + "\n" for case in cases), encoding="utf-8")
