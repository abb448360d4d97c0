"""Edits and rules on results, errors and schemas as real servers write them."""

import asyncio
import json

import pytest
from jsonschema import Draft202012Validator

from optimizer.audit.findings import audit
from optimizer.audit.rule import Context, Sample
from optimizer.ideas.idea import read_idea
from optimizer.shaping import error_text
from optimizer.shaping.registry import read_action
from optimizer.shaping.shaper import Shaper
from optimizer.shaping.tool_result import ToolResult, text_block
from tests.support.projects import tool

ROWS = [{"id": n, "name": f"customer {n}"} for n in range(1, 301)]
TABLE, LIMIT = {"kind": "format", "format": "table"}, {"kind": "limit", "tokens": 100}


def shaper(edit, schema=None):
    listed = tool("t")
    listed["inputSchema"] |= {"properties": {"p": schema}, "$defs": {"Text": {"type": "string"}}}
    return Shaper([listed], [("t", read_action(edit))], ["t"])


def through(edit, output, **arguments):
    async def upstream(*_):
        return output if isinstance(output, ToolResult) else ToolResult.saying(output)

    return asyncio.run(shaper(edit).call("t", arguments, upstream)).texts


@pytest.mark.parametrize("text", ['[{"a": "cut \\ud83d"}]', "[{'a': 0.123456789012345678901234}]"])
def test_a_value_that_could_not_be_sent_again_leaves_its_result_as_it_is(text):
    assert through(TABLE, text) == [text]


def test_a_long_text_and_its_data_are_never_sent_together():
    text = "\n".join(f"- {row['name']}" for row in ROWS)
    both = ToolResult((text_block(text),), {"customers": ROWS})
    assert through({"kind": "send", "only": "text"}, both) == [text]
    assert through({"kind": "hint", "say": "No.", "when": {"contains": "?"}}, both) == [text]
    assert len("".join(through(LIMIT, both))) < 500


def test_a_summary_stays_beside_its_data():
    both = ToolResult((text_block("Two found."),), {"rows": ROWS[:2]})
    assert through({"kind": "fields", "keep": "id"}, both) == [
        '{"rows":[{"id":1},{"id":2}]}',
        "Two found.",
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"Found 300 rows:\n{json.dumps(ROWS)}",
        "\n".join(map(json.dumps, ROWS)),
        json.dumps({"entities": ROWS, "relations": ROWS}),
        json.dumps([{"n": 0.5}, *ROWS]).replace("0.5", "0.10000000000000001"),
    ],
)
def test_a_limit_finds_the_records(text):
    page, note = through(LIMIT, text, skip=290)
    assert "customer 29" in page and json.loads(page) and len(page) <= 400
    assert ("Found 300" in note) == ("Found" in text)


def test_fields_are_kept_at_the_level_that_has_them():
    issue = {"id": 1, "title": "t", "body": "b", "labels": [{"id": 1, "name": "a"}, {"id": 2}]}
    for value, kept in [(issue, {"id": 1, "title": "t"}), ([issue], [{"id": 1, "title": "t"}])]:
        assert (
            json.loads(through({"kind": "fields", "keep": "id, title"}, json.dumps(value))[0])
            == kept
        )


def test_any_branch_can_be_reached():
    disclose = {"kind": "disclose", "label": "id"}
    assert json.loads(through(disclose, json.dumps(ROWS), branch="2")[0]) == ROWS[1]
    assert through(disclose, '{"/users": {"get": [1]}}', branch="/users/get") == ["[1]"]


def test_only_what_has_nothing_is_called_empty():
    assert through({"kind": "empty"}, ToolResult(({"type": "image"},))) == []
    assert "found nothing" in through({"kind": "empty"}, '{"items": [], "total": 0}')[1]


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        (
            {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]},
            ["1"],
            ["3"],
        ),
        ({"type": ["array", "null"], "items": True}, [1], [3]),
        ({"$ref": "#/$defs/Text"}, "1", "3"),
        ({"enum": ["1", "2", "3"]}, "2", "3"),
    ],
)
def test_an_enum_narrows_the_form_that_holds_the_values(schema, right, wrong):
    [narrowed] = shaper({"kind": "enum", "parameter": "p", "values": "1, 2"}, schema).tools
    valid = Draft202012Validator(narrowed["inputSchema"]).is_valid
    assert valid({"p": right}) and not valid({"p": wrong})


@pytest.mark.parametrize(
    ("schema", "written", "sent"),
    [
        ({"type": "array", "items": {"type": "integer"}}, "[1, 2]", [1, 2]),
        (
            {"properties": {"zip": {"type": "string"}}},
            "{zip: 75001, n: 5}",
            {"zip": "75001", "n": 5},
        ),
        ({"type": "boolean"}, "True", True),
    ],
)
def test_a_value_in_an_idea_file_gets_the_type_of_its_parameter(tmp_path, schema, written, sent):
    path = tmp_path / "idea.md"
    path.write_text(
        f"---\ntools: t\nedit:\n  kind: default\n  parameter: p\n  value: {written}\n---\n"
    )
    made = shaper(read_idea(path, "idea").front.edit, schema)
    assert repr(made.real_call("t", {})) == repr(("t", {"p": sent}))


def test_prose_in_an_edit_may_wrap(tmp_path):
    (path := tmp_path / "idea.md").write_text(
        "---\ntools: t\nedit:\n  say: Note: it's\n    long.\n  kind: hint\n---\n"
    )
    assert read_idea(path, "idea").front.action({}).say == "Note: it's long."


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("no such column: billing_address", "fix"),
        ("Issue 403 does not exist", "fix"),
        ("Invalid value for timeout: must be at most 60", "fix"),
        ("Invalid API key", "ask"),
        ("HTTP 403", "ask"),
        ("Error 503", "retry"),
        ("Order 502 was shipped already", None),
    ],
)
def test_the_next_step_goes_by_the_cause(text, step):
    assert error_text.step_for_cause(text) == step


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "Invalid status.\nValid values: open, closed",
            "Invalid status. Valid values: open, closed",
        ),
        ('{"error": "bad status", "allowed": ["a", "b"]}', "bad status; allowed: a, b"),
        (json.dumps({"errors": [{"message": "bad field"}]}, indent=2), "bad field"),
        ("1 validation error\nn\n  Too big [type=x, input=9]", "1 validation error n Too big"),
        ("Traceback (most recent call last):\n  File x\nKeyError: 'a'", "KeyError: 'a'"),
    ],
)
def test_a_rewritten_error_keeps_what_helps(text, cause):
    assert error_text.cause(text) == cause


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
def test_a_rule_tells_these_apart(rule, is_error, flagged, clean):
    def finds(text):
        findings = audit(Context([Sample("t", {}, ToolResult.saying(text, is_error))]))
        return rule in [finding.rule.name for finding in findings]

    assert list(filter(finds, [*flagged, *clean])) == flagged
