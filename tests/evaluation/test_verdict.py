"""The one verdict, on made trials. Nothing here may be called `improved` that loses."""

import asyncio
import random
from dataclasses import replace

import pytest

from optimizer.evals.cases import Case
from optimizer.evaluation.check import Check
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import Rules
from optimizer.rollouts.rollout import Rollout
from optimizer.surface.edits import Candidate, Edit
from optimizer.trace import Trace, Turn, Usage

LONG, SHORT = Candidate(frozenset([Edit("Much text.", ())])), Candidate()


class Scores:
    """Each side is a function of a case's number and a random one. None is an error."""

    def __init__(self, original, candidate, seed):
        self.sides, self.luck = {LONG: original, SHORT: candidate}, random.Random(seed)

    async def rollouts(self, candidate, cases, draw):
        trace = Trace((Turn("", (), Usage(1000 if candidate == LONG else 700, 10)),))
        scores = [self.sides[candidate](int(case.id), self.luck.random()) for case in cases]
        return [
            Rollout(case.id, trace, float(score or 0), error="timeout" if score is None else None)
            for case, score in zip(cases, scores, strict=True)
        ]


def check(original, candidate, seed=0, cases=40, **rules):
    rules = replace(Rules(), **rules)
    trials = Trials(Scores(original, candidate, seed), rules.deterministic)
    made = [Case(id=str(n), question="q", answer="a") for n in range(cases)]
    return asyncio.run(Check(trials, LONG, made).run(SHORT, rules))


def passes(rate):
    return lambda n, luck: luck < rate


def test_a_loss_just_over_the_margin_is_seldom_improved():
    found = [check(passes(0.9), passes(0.84), seed).verdict for seed in range(40)]
    assert found.count("improved") <= 1


def test_an_equal_score_for_less_is_mostly_improved():
    found = [check(passes(0.97), passes(0.97), seed).verdict for seed in range(20)]
    assert found.count("improved") >= 18 and "regressed" not in found


def test_a_score_that_falls_without_failing_is_regressed():
    assert check(lambda n, luck: 1, lambda n, luck: 0.55).verdict == "regressed"


def test_too_much_noise_leaves_the_original_and_says_what_would_settle_it():
    found = check(passes(0.5), passes(0.5), cases=6, max_rounds=4, seed=2)
    assert found.verdict == "unchanged"
    assert "eval.trials" in found.why and "search.margin" in found.why


def test_errors_that_follow_the_candidate_are_its_failures():
    found = check(lambda n, luck: 1, lambda n, luck: None if n < 8 else 1)
    assert (found.verdict, found.loss.loss) == ("regressed", pytest.approx(0.2))


def test_an_outage_of_both_sides_is_no_loss():
    def flaky(n, luck):
        return None if luck < 0.03 else 1

    found = check(flaky, flaky)
    assert (found.verdict, found.loss.loss) == ("improved", 0)


def test_an_original_that_never_passes_proves_nothing():
    found = check(passes(0), passes(0))
    assert (found.verdict, "hardly passes" in found.why) == ("unchanged", True)


@pytest.mark.parametrize(
    ("lost", "held_out", "verdict"),
    [(0, [], "improved"), (1, ["0"], "improved"), (3, [], "regressed"), (2, "01", "regressed")],
)
def test_a_deterministic_agent_is_judged_by_its_counts(lost, held_out, verdict):
    sides = passes(1), lambda n, luck: n >= lost
    assert check(*sides, deterministic=True, held_out=[*held_out]).verdict == verdict


def test_errors_of_the_original_do_not_excuse_those_of_the_candidate():
    found = check(lambda n, luck: None if n < 4 else 1, lambda n, luck: None if 4 <= n < 8 else 1)
    assert (found.verdict, "errors" in found.why) == ("unchanged", True)
