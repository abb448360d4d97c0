"""The cause and the next step that are read from an error."""

import json

import pytest

from optimizer.shaping import error_text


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
