"""Reads promptfoo's tests: `vars` hold the question, and `assert` says how to score it."""

import re
from typing import Any

from optimizer.evals.readers.base import CaseFile, Record, RecordReader
from optimizer.evals.scorers.text_checks import KINDS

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


class PromptfooReader(RecordReader):
    def matches(self, record: Record) -> bool:
        return _is_test(record)

    def convert(self, test: Record) -> Record:
        if not isinstance(variables := test.get("vars", {}), dict):
            raise ValueError("vars should be a table of keys and values. Write them out")
        if "threshold" in test or "transform" in str(test.get("options")):
            raise ValueError("a transform or a threshold is not supported. Use a scorer instead")
        scoring = _scoring(test, variables, self.file.settings.ignore_assertions)
        record = {k: v for k, v in test.items() if k not in ("vars", "assert", "prompts")}
        record |= variables
        if not self.file.columns.has_question(record):
            match test.get("prompts") or [], [*variables]:
                case [prompt], _:
                    record["question"] = _filled(prompt, variables)
                case [], [only]:
                    record["question"] = record.pop(only)
        if files := [value for value in variables.values() if str(value).startswith("file://")]:
            raise ValueError(f"a variable is in {files[0]}, which is not read. Write it out")
        return record | {key: value for key, value in scoring.items() if value}


def _is_test(record: Record) -> bool:
    return "assert" in record or isinstance(record.get("vars"), dict)


def is_expectation(column: str) -> bool:
    return bool(re.fullmatch(r"__expected\d*", column.strip(), re.I))


def check_suite(suite: Record, file: CaseFile) -> None:
    if "scenarios" in suite or not isinstance(suite.get("defaultTest") or {}, dict):
        raise file.error("scenarios, and a defaultTest in another file, are not read. Inline them.")


def with_defaults(record: Any, suite: Record) -> Any:
    """Returns the test with its suite's `defaultTest` and inline prompts merged in."""
    shared = suite.get("defaultTest") or {}
    if not isinstance(record, dict) or not (shared or _is_test(record)):
        return record
    prompts = [p.get("raw") if isinstance(p, dict) else p for p in _listed(suite.get("prompts"))]
    default, own = shared.get("vars") or {}, record.get("vars") or {}
    merged = {
        "vars": default | own if isinstance(default, dict) and isinstance(own, dict) else "",
        "assert": _listed(shared.get("assert")) + _listed(record.get("assert")),
        "prompts": [prompt for prompt in prompts if "{{" in str(prompt)],
    }
    return shared | record | merged


def from_row(row: Record) -> Record:
    """Returns a CSV row as a test if it has `__expected` columns, and else unchanged."""
    cells = [cell for name, cell in row.items() if is_expectation(name)]
    if not cells:
        return row
    variables = {name: cell for name, cell in row.items() if not name.startswith("__")}
    return {"vars": variables, "assert": [*map(_assertion, cells)]}


def _scoring(test: Record, variables: Record, ignored: list[str]) -> Record:
    """Returns the test's assertions as a case's `checks` and `judge`."""
    checks, rubrics = [], []
    for written in _listed(test.get("assert")):
        assertion = written if isinstance(written, dict) else {"type": written}
        kind = str(assertion.get("type"))
        if kind in ignored or assertion.get("weight") == 0:
            continue
        value = _filled(assertion.get("value"), variables)
        is_code = "transform" in assertion or str(value).startswith("file://")
        if is_code or not (kind in KINDS or (kind in _RUBRICS and isinstance(value, str))):
            raise ValueError(
                f'the assertion "{kind}" cannot be scored. Put a scorer in its place, '
                f'or leave it out in [eval]: ignore_assertions = ["{kind}"]'
            )
        if isinstance(value, float):  # YAML has read 3.10 as 3.1.
            raise ValueError(f"{kind} compares text, and {value} is a number. Put it in quotes")
        if kind.endswith(("-any", "-all")) and isinstance(value, str):
            value = re.split(r"\s*,\s*", value)
        if kind in _RUBRICS:
            rubrics.append(_RUBRICS[kind].format(value))
        else:
            checks.append({"type": kind, "value": value})
    return {"checks": checks, "judge": "\n".join(rubrics)}


def _listed(value: Any) -> list[Any]:
    listed = value if isinstance(value, list) else [value] if value else []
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
