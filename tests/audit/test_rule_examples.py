"""Each audit rule, on results that it must flag and on similar ones that it must not."""

import json

import pytest

from optimizer.audit.findings import audit
from optimizer.audit.rule import Context, Sample
from optimizer.shaping.tool_result import ToolResult
from tests.support.shaping import ROWS


@pytest.mark.parametrize(
    ("rule", "is_error", "flagged", "clean"),
    [
        (
            "unhelpful-error",
            True,
            ["User not found", "Checkout failed"],
            ["Run `gh auth login` first."],
        ),
        (
            "error-not-flagged",
            False,
            ["Error reading file: ENOENT", "[ERROR] down", "404 Not Found", '{"status": "failed"}'],
            ['{"status": "ok", "errors": 3}', "Last error: none", "class ParseError:\n  pass"],
        ),
        (
            "wrong-next-step",
            True,
            ["Invalid id. Try again later.", "Version conflict. Ask a human."],
            [
                "Unknown status. Do not retry with the same arguments.",
                "Quota exceeded. Try again in 60 s.",
            ],
        ),
        (
            "unclear-unit",
            False,
            ['{"unit_price": 1999}', '{"mtime": 1756137600}'],
            ['{"usd_amount": 4}', '{"at": 1' + "0" * 400 + "}"],
        ),
        ("bare-empty", False, ['{"data": {"users": []}}'], ["{}", ""]),
        ("blob", False, ["QUJD" * 19 + ("\n" + "QUJD" * 19) * 20], ["word " * 400]),
        ("repeated-keys", False, ["\n".join(map(json.dumps, ROWS))], [json.dumps(list(range(99)))]),
        (
            "prose-data",
            False,
            ["\n".join(f"Order {n} was paid on day {n}." for n in range(30))],
            ["The first release was in 2019. The last one came later."],
        ),
        (
            "self-echo",
            False,
            ['[{"action": "t"}, {"action": "t"}]'],
            ['[{"source": "t"}, {"source": "t"}]'],
        ),
        (
            "silent-truncation",
            False,
            [json.dumps({"account": 1, "rows": ROWS[:100]})],
            [json.dumps(ROWS)],
        ),
    ],
)
def test_a_rule_flags_faulty_results_and_not_similar_clean_ones(rule, is_error, flagged, clean):
    def finds(text):
        findings = audit(Context([Sample("t", {}, ToolResult.from_text(text, is_error))]))
        return rule in [finding.rule.name for finding in findings]

    assert list(filter(finds, [*flagged, *clean])) == flagged
