"""promptfoo's tests: `vars` hold the question, and `assert` says how to score it."""

import re
from collections.abc import Collection
from typing import Any

from optimizer.evals.checks import KINDS
from optimizer.evals.columns import Columns

_RUBRICS = {
    "llm-rubric": "{}",
    "model-graded-closedqa": "{}",
    "factuality": "The reply agrees with this: {}",
    "model-graded-factuality": "The reply agrees with this: {}",
}
# In a cell, any other word before a colon is part of a text that the reply must equal.
_IN_A_CELL = re.compile(
    r"((?:not-)?(?:equals|i?contains|starts-with|regex|is-|llm-|model-graded|factuality|grade|python"
    r"|javascript|ruby|fn|eval|similar|webhook|rouge|bleu|gleu|meteor|levenshtein|latency|cost"
    r"|perplexity|answer-relevance|context-|classifier|moderation|g-eval|select-best|tool-call)"
    r"[a-z0-9-]*)(?:\([\d.]+\))?(?::\s*(.*))?",
    re.S,
)


def is_test(record: dict[str, Any]) -> bool:
    return "assert" in record or isinstance(record.get("vars"), dict)


def is_expectation(column: str) -> bool:
    return bool(re.fullmatch(r"__expected\d*", column.strip(), re.I))


def with_defaults(record: Any, shared: Any) -> Any:
    if not (isinstance(record, dict) and isinstance(shared, dict)):
        return record
    tests = (shared, record)
    variables = {
        k: v for t in tests if isinstance(t.get("vars"), dict) for k, v in t["vars"].items()
    }
    return record | {
        "vars": variables,
        "assert": [a for t in tests for a in _listed(t.get("assert"))],
    }


def from_row(row: dict[str, Any]) -> dict[str, Any]:
    cells = [cell for name, cell in row.items() if is_expectation(name)]
    if not cells:
        return row
    variables = {name: cell for name, cell in row.items() if not name.startswith("__")}
    return {"vars": variables, "assert": [*map(_assertion, cells)]}


def as_record(test: dict[str, Any], columns: Columns, ignored: Collection[str]) -> dict[str, Any]:
    """Raises ValueError."""
    if not isinstance(variables := test.get("vars") or {}, dict):
        raise ValueError("vars should be a table of keys and values. Write them out")
    if (test.get("options") or {}) and "transform" in str(test["options"]):
        raise ValueError("its transform cannot be run. Remove it, or use a scorer")
    checks, rubrics = [], []
    for assertion in _listed(test.get("assert")):
        kind = str(assertion.get("type") if isinstance(assertion, dict) else assertion)
        if kind in ignored:
            continue
        value = _filled(assertion.get("value"), variables) if isinstance(assertion, dict) else None
        is_code = "transform" in assertion or str(value).startswith("file://")
        if is_code or not (kind in KINDS or (kind in _RUBRICS and isinstance(value, str))):
            raise ValueError(
                f'the assertion "{kind}" cannot be scored. Put a scorer in its place, '
                f'or leave it out in [eval]: ignore_assertions = ["{kind}"]'
            )
        if kind in _RUBRICS:
            rubrics.append(_RUBRICS[kind].format(value))
        else:
            split = kind.endswith(("-any", "-all")) and isinstance(value, str)
            checks.append(
                {"type": kind, "value": re.split(r"\s*,\s*", str(value)) if split else value}
            )
    record = {
        key: value for key, value in test.items() if key not in ("vars", "assert")
    } | variables
    if len(variables) == 1 and not columns.has_question(record):
        record["question"] = record.pop(next(iter(variables)))
    if files := [value for value in variables.values() if str(value).startswith("file://")]:
        raise ValueError(f"a variable is in {files[0]}, which is not read. Write it out")
    scoring = {"checks": checks, "judge": "\n".join(rubrics)}
    return record | {key: value for key, value in scoring.items() if value}


def _listed(assertions: Any) -> list[Any]:
    listed = assertions if isinstance(assertions, list) else [assertions] if assertions else []
    return [one if isinstance(one, dict) else str(one) for one in listed]


def _assertion(cell: str) -> dict[str, Any]:
    if cell.startswith("file://"):
        return {"type": "file", "value": cell}
    if not (found := _IN_A_CELL.fullmatch(cell)) or not (found[2] or "-" in found[1]):
        return {"type": "equals", "value": cell}
    return {"type": "llm-rubric" if found[1] == "grade" else found[1], "value": found[2]}


def _filled(value: Any, variables: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_filled(inner, variables) for inner in value]
    if not isinstance(value, str):
        return value

    def variable(found: re.Match[str]) -> str:
        if found[1].strip() not in variables:
            raise ValueError(f"{found[0]} is not one of its vars. Write the value out")
        return str(variables[found[1].strip()])

    return re.sub(r"\{\{(.*?)\}\}", variable, value)
