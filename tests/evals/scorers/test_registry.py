"""Combining scorers, and adding one."""

import pytest

from optimizer.config import EvalConfig
from optimizer.evals.loading import read_eval_files
from optimizer.evals.scorers.expected_calls import decided
from optimizer.evals.scorers.registry import SCORERS
from optimizer.trace import Call
from tests.support.scoring import case, expecting, score


def test_a_case_with_calls_and_an_answer_needs_both():
    both, call = expecting(("a", {}), answer=7), Call("a", {})
    assert [score(both, "7", [call]), score(both, "8", [call]), score(both, "7")] == [1, 0, 0]


@pytest.mark.parametrize("ending", ["out_of_turns", "out_of_context", "out_of_output"])
def test_an_agent_that_ran_out_fails_whatever_it_had_said(ending):
    assert score(case(answer=7), "7", ending=ending) == 0
    assert score(expecting(), ending=ending) == 0


def test_a_new_scorer_is_one_entry(tmp_path, monkeypatch):
    def score_length(case, reply, trace):
        return min(1, int(case.max_words) / len(reply.split()))

    monkeypatch.setitem(SCORERS, "max_words", score_length)
    (tmp_path / "a.csv").write_text("question,Max Words,answer,calls\nA?,2,,\nB?,2,7,\nC?,2,,find")
    reading = read_eval_files(EvalConfig(cases=tmp_path / "a.csv"))
    alone, with_answer, with_calls = reading.cases
    assert not reading.unused and not alone.is_unlabelled
    assert [score(alone, "Two words"), score(alone, "Twice as many words")] == [1, 0.5]
    assert [score(with_answer, reply) for reply in ("7", "8", "It must be 7")] == [1, 0, 0.5]
    assert not decided(with_calls, [Call("find", {})])  # The reply is still to be scored.
