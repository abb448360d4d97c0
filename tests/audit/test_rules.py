"""The audit's rules: on a real MCP server, where each has a tool that breaks it and a clean one."""

import json
from types import SimpleNamespace

import pytest

from optimizer.audit.rules.registry import RULES
from optimizer.ideas.idea import edits_in, read_idea
from optimizer.shaping.registry import actions_of
from tests.support.projects import (
    json_of,
    server_calls,
    stdio_server,
    stripback,
    tool,
    write_project,
)


def data(value, **more):
    return {"text": json.dumps(value), **more}


def error(text):
    return {"text": text, "error": True}


NOTE = {"note": "word " * 60}

ROWS = [{"order": n, "customer_country": "FR" * (n % 2), "is_delivered": n > 9} for n in range(30)]

EVENTS = [{"type": kind, "n": n} for n, kind in enumerate(["tool_call", "sale", "tool_call"])]

# By rule: a result that breaks it, and one much like it that does not.
PLANTED = {
    "too-large": ({"text": "line of a log\n" * 4000}, {"text": "line of a log\n" * 2000}),
    "blob": (
        data({f"field_{n}": n for n in range(40)}),
        data({f"A{n}": "an airport" for n in range(40)}),
    ),
    "unclear-unit": (
        data({"amount": 4200, "created": 1756137600}),
        data({"amount": 42, "currency": "EUR", "created": "2026-08-25", "page_size": 5}),
    ),
    "bare-empty": (data([]), data({"results": [], "reason": "no order matches the filter"})),
    "unhelpful-error": (error("Error: 500"), error('stage "x" is not valid; use one of: a, b')),
    "schema-echo": (
        error('Invalid input: {"type": "object", "properties": {"a": {"type": "string"}}}'),
        data({"type": "object", "properties": {"a": {"type": "string"}}}),
    ),
    "error-not-flagged": (
        {"text": "Database error: table is gone, try list_tables"},
        {"text": "Error handling is covered in chapter 3: read it."},
    ),
    "wrong-next-step": (
        error("Malformed id. State: human input required."),
        error("Spending needs approval. Ask a person."),
    ),
    "silent-truncation": (
        {"text": json.dumps(ROWS)[:200]},
        data({"ids": list(range(100)), "total": 340, "next": "Pass page=2."}),
    ),
    "repeated-keys": (data(ROWS), data(ROWS[:3])),
    "duplicated-content": (data(NOTE, structured=NOTE), {"text": "A note.", "structured": NOTE}),
    "self-echo": (data(EVENTS), data([{"type": "sale", "n": n} for n in range(3)])),
    "prose-data": (
        {"text": "I found three orders. The first is 201 for 412.00, and the second 202 for 88."},
        {"text": "Order 201 was cancelled on 2026-06-01."},
    ),
    "unusable-id": (
        data({"order_id": "9f1c2e7a4b8d4c21", "shard_id": 7}),
        data({"order_id": "9f1c2e7a4b8d4c21"}),
    ),
}

NO_EDIT_CAN_FIX = {"unhelpful-error", "silent-truncation", "prose-data"}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    results = {
        f"{side}_{rule}": [result]
        for rule, pair in PLANTED.items()
        for side, result in zip(["bad", "clean"], pair, strict=True)
    }
    tools = [*(tool(name, order_id=None) for name in results), tool("delete", read_only=False)]
    server = stdio_server(folder, {"tools": tools, "results": results}) | {"writes": "allow"}
    write_project(folder, servers={"main": server})
    calls = (json.dumps({"tool": name, "arguments": {}}) for name in [*results, "delete"])
    (folder / "made.jsonl").write_text("\n".join(calls))
    found = json_of(stripback("audit", ".", "--calls", "made.jsonl", "--json", cwd=folder))
    return SimpleNamespace(folder=folder, findings=found["findings"], skipped=found["skipped"])


@pytest.mark.parametrize("rule", [rule.name for rule in RULES])
def test_a_rule_flags_its_planted_result_and_no_other(audited, rule):
    [finding] = [found for found in audited.findings if found["rule"] == rule]
    assert finding["tool"] == f"bad_{rule}"
    assert PLANTED[rule][0]["text"].startswith(finding["example"]["result"])
    assert bool(finding["idea"]) == (rule not in NO_EDIT_CAN_FIX)
    if finding["idea"]:
        idea = read_idea(audited.folder / finding["idea"], rule)
        assert [name for name, _ in actions_of(edits_in(idea, [f"bad_{rule}"]))] == [f"bad_{rule}"]


def test_ranks_by_tokens_and_calls_nothing_that_may_write(audited):
    tokens = [finding["tokens"] for finding in audited.findings]
    assert tokens == sorted(tokens, reverse=True)
    assert audited.skipped == ["delete"]
    assert "delete" not in [call["tool"] for call in server_calls(audited.folder)]
