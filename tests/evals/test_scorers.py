"""Expected calls, a model as judge, and the user's own function."""

import asyncio
import sys

import pytest

from optimizer.errors import InputError, ScorerError
from optimizer.evals.cases import Case
from optimizer.evals.scorers.expected_calls import decided
from optimizer.evals.scorers.model_judge import Judge
from optimizer.evals.scorers.python_function import FunctionScorer
from optimizer.evals.scorers.registry import Scorers
from optimizer.models.protocol import Reply
from optimizer.templates import Prompts
from optimizer.trace import Call, Trace, Turn, Usage


def case(**fields):
    return Case(id="1", question="Where is the café?", **fields)


def score(one, reply="", calls=(), ending="answered", **scorers):
    trace = Trace((Turn("", tuple(calls), Usage()), Turn(reply, (), Usage())), ending)
    return asyncio.run(Scorers(**scorers).score(one, trace))


def expecting(*calls, **fields):
    return case(calls=[{"tool": name, "arguments": given} for name, given in calls], **fields)


@pytest.mark.parametrize(
    ("expected", "made", "passes"),
    [
        ([("a", {"x": 1})], [("a", {"x": 1.0, "more": 2})], True),
        ([("a", {}), ("b", {})], [("b", {}), ("other", {}), ("a", {})], True),
        ([("a", {}), ("a", {"x": 1})], [("a", {"x": 1}), ("a", {"x": 2})], True),
        ([("a", {"f": {"x": [1, 2]}})], [("a", {"f": {"x": [1, 2], "y": 3}})], True),
        ([], [], True),
        ([], [("a", {})], False),
        ([("a", {})], [], False),
        ([("a", {})], [("b", {})], False),
        ([("a", {}), ("b", {})], [("a", {})], False),
        ([("a", {"x": 1, "y": 2})], [("a", {"x": 1}), ("a", {"y": 2})], False),
        ([("a", {"x": 1})], [("a", {"x": "1"})], False),
        ([("a", {"x": 1})], [("a", {"x": True})], False),
        ([("a", {"x": "Rome"})], [("a", {"x": "rome"})], False),
        ([("a", {"x": [1, 2]})], [("a", {"x": [1, 2, 3]})], False),
    ],
)
def test_each_expected_call_must_be_attempted_with_at_least_its_arguments(expected, made, passes):
    assert score(expecting(*expected), calls=[Call(*call) for call in made]) == passes


def test_a_blocked_call_counts_as_attempted():
    assert score(expecting(("a", {})), calls=[Call("a", {}, is_error=True, blocked=True)]) == 1


def test_a_case_with_calls_and_an_answer_needs_both():
    both, call = expecting(("a", {}), answer=7), Call("a", {})
    assert [score(both, "7", [call]), score(both, "8", [call]), score(both, "7")] == [1, 0, 0]


def test_only_a_case_without_an_answer_is_decided_by_its_calls():
    call = Call("a", {})
    assert decided(expecting(("a", {})), [call])
    assert decided(expecting(), [call])
    assert not decided(expecting(("b", {})), [call])
    assert not decided(expecting(("a", {}), answer=7), [call])


@pytest.mark.parametrize("ending", ["out_of_turns", "out_of_context", "out_of_output"])
def test_an_agent_that_ran_out_fails_whatever_it_had_said(ending):
    assert score(case(answer=7), "7", ending=ending) == 0
    assert score(expecting(), ending=ending) == 0


class Saying:
    def __init__(self, text):
        self.text, self.asked = text, []

    async def reply(self, request):
        self.asked.append(request.question)
        return Reply(self.text, (), Usage())


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("It does not fail the rubric.\nPASS", 1),
        ("It would pass, but for the name.\n\n**FAIL**\n", 0),
        ("Fine.\nVerdict: pass.", 1),
        ("The name is wrong. FAIL", 0),
    ],
)
def test_the_judge_decides_by_its_last_line(said, expected):
    judge = Judge(Saying(said), Prompts())
    assert score(case(judge="Names it.", answer="elsewhere"), "Here.", judge=judge) == expected


@pytest.mark.parametrize("said", ["", "I cannot say.", "PASS or FAIL", "It does not pass"])
def test_a_judge_without_a_verdict_is_an_error_and_no_score(said):
    with pytest.raises(ScorerError, match="PASS or FAIL"):
        score(case(judge="Names it."), "Here.", judge=Judge(Saying(said), Prompts()))


def test_the_judge_reads_the_case_and_the_reply_as_they_were_written():
    model = Saying("PASS")
    score(case(judge="Is < 5 km.", answer="東京"), "It's near.", judge=Judge(model, Prompts()))
    for text in ("Where is the café?", "Is < 5 km.", "東京", "It's near."):
        assert text in model.asked[0]


@pytest.fixture
def scored_by(tmp_path):
    """Scores one fixed trace with the function `f` of this source."""
    search_path = list(sys.path)

    def run(source, file="score.py", name=None):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(source)
        name = name or f"{file}:f"
        functions = {name: FunctionScorer(name, tmp_path, "cases.jsonl")}
        one = case(scorer=name, answer="other", floor=3)
        return score(one, "Here.", [Call("a", {"x": 1}, "found")], functions=functions)

    yield run
    sys.path[:] = search_path


def test_a_function_gets_the_case_with_its_own_keys_and_the_trace(scored_by):
    source = """
def f(case, trace):
    [call] = trace["calls"]
    assert (call["tool"], call["arguments"], call["result"]) == ("a", {"x": 1}, "found")
    assert (case["answer"], trace["answer"], trace["turns"]) == ("other", "Here.", 2)
    return case["floor"] / 4
"""
    assert scored_by(source) == 0.75


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(case, trace): return False", 0),
        ("async def f(case, trace): return True", 1),
        ("import numpy\ndef f(case, trace): return numpy.isclose(1, 1)", 1),
    ],
)
def test_a_function_may_give_a_bool_and_may_be_async(scored_by, source, expected):
    assert scored_by(source) == expected


@pytest.mark.parametrize(
    "body", ["return None", "return 2", "return '1'", "return float('nan')", "1 / 0", "exit(1)"]
)
def test_a_function_that_fails_or_gives_no_score_is_an_error(scored_by, body):
    with pytest.raises(ScorerError, match=r"score\.py:f"):
        scored_by(f"from sys import exit\ndef f(case, trace): {body}")


def test_a_scorer_is_found_whatever_its_file_is_called(scored_by):
    files = ["a/score.py", "b/score.py", "types.py", "score.v2.py"]
    found = [scored_by(f"def f(c, t): return {n} / 4", file) for n, file in enumerate(files)]
    assert found == [0, 0.25, 0.5, 0.75]


def test_a_scorer_may_import_its_neighbours_or_be_named_as_a_module(scored_by):
    assert scored_by("def f(c, t): return 0.5", "shop_marks.py", "shop_marks:f") == 0.5
    assert scored_by("from shop_marks import f") == 0.5


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("", "score.py"),
        ("", "score.py:f"),
        ("", "absent.py:f"),
        ("def f(reply): ...", "score.py:f"),
        ("def f(:", "score.py:f"),
        ("raise SystemExit(1)", "score.py:f"),
    ],
)
def test_a_scorer_that_cannot_be_used_is_refused_before_any_rollout(scored_by, source, name):
    with pytest.raises(InputError, match=f'cases.jsonl: .*"{name}"'):
        scored_by(source, name=name)
