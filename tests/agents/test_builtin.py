"""How the built-in agent's loop goes on and ends."""

import pytest

from optimizer.evals.cases import Case
from tests.support.builtin_agent import each_api, script
from tests.support.loopback_model import Fail, Say


@pytest.mark.parametrize("provider", ["openai", "openai-chat"])
def test_arguments_that_are_not_json_go_back_to_the_model_as_an_error(attempt, provider):
    trace = attempt(provider, script(Say(calls=[("count", '{"what": '), ("other", "")]), Say("7")))
    assert [call.is_error for call in trace.calls] == [True, False]
    assert "valid JSON" in attempt.requests[1].results[0]


def test_a_case_with_only_calls_ends_as_soon_as_it_is_decided(attempt):
    case = Case(id="1", question="Count.", calls=[{"tool": "count"}])
    brain = script(Say(calls=[("other", {})]), Say(calls=[("count", {})]))
    assert attempt("openai-chat", brain, case=case).ending == "decided"
    assert len(attempt.requests) == 2


@each_api
@pytest.mark.parametrize(
    ("said", "ending", "requests"),
    [
        (Say("7", [("other", {})]), "out_of_turns", 3),
        (Say("7", [("other", {})], cut=True), "out_of_output", 1),
        (Fail(400, "This exceeds the context window of the model."), "out_of_context", 1),
        (Fail(400, "prompt is too long: 201000 tokens > 200000"), "out_of_context", 1),
    ],
)
def test_an_agent_that_runs_out_has_no_answer(attempt, provider, said, ending, requests):
    trace = attempt(provider, script(said), max_turns=3)
    assert (trace.ending, trace.answer, len(attempt.requests)) == (ending, None, requests)
