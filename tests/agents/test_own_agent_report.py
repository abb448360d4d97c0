"""Parsing the reply of the user's own agent."""

import json

import pytest
from anthropic.types import Usage as AnthropicUsage
from openai.types import CompletionUsage

from optimizer.agents.own_agent_report import Report, reply_in
from optimizer.trace import Usage


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 100, "output_tokens": 5, "cache_read_tokens": 60},
        {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 60}},
        AnthropicUsage(input_tokens=40, output_tokens=5, cache_read_input_tokens=60),
        CompletionUsage(
            prompt_tokens=100,
            completion_tokens=5,
            total_tokens=105,
            prompt_tokens_details={"cached_tokens": 60},
        ),
    ],
)
def test_each_sdks_usage_counts_the_same(usage):
    [tokens] = Report(answer="", usage=usage).usage
    assert tokens.usage == Usage(100, 5, cache_read=60)


def test_a_structured_answer_is_scored_as_its_json():
    reply = {"answer": [{"answer": 1}], "usage": {"input_tokens": 1, "output_tokens": 1}}
    assert Report(**reply_in(f"{{log\n{json.dumps(reply)}")).answer == '[{"answer":1}]'
