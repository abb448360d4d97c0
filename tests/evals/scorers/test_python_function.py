"""The user's own function as a scorer."""

import sys

import pytest

from optimizer.errors import InputError, ScorerError
from optimizer.evals.scorers.python_function import FunctionScorer
from optimizer.trace import Call
from tests.support.scoring import case, score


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
