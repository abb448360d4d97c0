"""The search against simulated agents: in the benchmark's planted worlds, and under made rules."""

import asyncio
import random
from dataclasses import replace
from statistics import fmean

import pytest

from benchmarks import ours
from benchmarks.agent import PRICE, SimulatedAgent
from benchmarks.peers import Contest, methods
from benchmarks.scoring import mark, run_stripback
from benchmarks.worlds import SHAPES, Shape, plant
from optimizer.search.additions import Additions
from optimizer.search.problem import Problem
from tests.support.scripted_search import Agent, Does, grounds, idea, kept, optimize, proposer

FIRST_SEED = 20000  # Neither tuned on nor reported.
KNOCK = idea("knock", "Knock on wood.")


def marks_in(world, seeds):
    return [run_stripback(plant(world, FIRST_SEED + n))[0] for n in range(seeds)]


def test_keeps_the_score_with_little_of_the_text():
    usual = marks_in("usual", 3)
    assert fmean(m.loss for m in usual) < 0.01
    assert fmean(m.text for m in usual) < 0.2


@pytest.mark.parametrize("world", ["12x0.8", "16-faint", "graded"])
def test_ships_no_loss_where_no_single_failure_is_plain(world):
    assert not marks_in(world, 1)[0].ships_a_loss


@pytest.mark.long
@pytest.mark.parametrize("world", ["pair", "mixed", "turns", "idea", "costly-text", "costly-turns"])
def test_decides_each_twist_rightly_in_most_runs(world):
    assert sum(m.subject_right is False for m in marks_in(world, 5)) <= 1


def test_the_order_in_which_rollouts_end_changes_nothing():
    world = plant("usual", FIRST_SEED, Shape(cases=24, tools=3, sentences=12, matter=2))

    class Unsteady(SimulatedAgent):
        async def rollouts(self, candidate, cases, draw):
            for _ in range(self.delays.randrange(8)):
                await asyncio.sleep(0)
            return await super().rollouts(candidate, cases, draw)

    results = []
    for seed in range(2):
        agent = Unsteady(world)
        agent.delays = random.Random(seed)
        results.append(ours.run(Problem(world.outline, world.cases, world.ideas), agent, PRICE))
    assert results[0].result.kept
    assert results[0].result == results[1].result


@pytest.mark.parametrize("method", ["leave one out", "delta debugging", "GEPA, our rollouts"])
def test_a_peer_recovers_score_and_is_charged_for_its_rollouts(method):
    world = plant("usual", FIRST_SEED, Shape(sentences=12))
    contest = Contest(world)
    shipped = asyncio.run(methods(1500)[method](contest))
    assert mark(world, shipped, 0).loss < mark(world, contest.stripped, 0).loss / 2
    assert contest.trials.count > 10 * len(world.cases)


def test_two_sentences_that_only_work_together_are_both_kept():
    run = optimize(lambda told, n: n > 4 or ("One." in told and "Two." in told), "One. Two.")
    assert kept(run) == ["One.", "Two."]


def test_of_two_sentences_that_each_suffice_one_is_kept():
    run = optimize(lambda told, n: n > 4 or "One." in told or "Two." in told, "One. Two.")
    assert len({"One.", "Two."} & {edit.text for edit in run.outcome.ships.edits}) == 1
    assert (run.result.verdict, run.result.optimized.score) == ("improved", 1)


def test_harm_that_only_held_out_cases_show_is_reported_as_it_first_fell():
    held_out = {int(c.id) for c in optimize(lambda told, n: 1, holdout=0.3).outcome.held_out}
    run = optimize(lambda told, n: n not in held_out or "Far." in told, "Far.", holdout=0.3)
    assert (kept(run), run.result.verdict, run.result.optimized.score) == (["Far."], "improved", 1)
    assert run.result.held_out.optimized.score == 0


def test_a_harmful_idea_does_not_hide_the_one_that_helps():
    ideas = [idea("a", "Guess freely."), idea("b", "Look twice."), idea("c", "Be polite.")]
    run = optimize(lambda told, n: n > 3 or ("twice" in told and "Guess" not in told), ideas=ideas)
    assert kept(run) == ["Look twice."]


def test_an_idea_that_does_nothing_never_ships():
    ideas = [idea("a", "Guess freely."), idea("b", "Be polite.")]
    run = optimize(lambda told, n: 0.5 if n < 8 else 1, ideas=ideas)
    assert all(edit.is_original for edit in run.outcome.ships.edits)


def test_an_idea_that_only_seemed_to_help_is_refused_by_fresh_trials(monkeypatch):
    is_lucky, confirm = [True], Additions.confirm

    async def once_the_luck_has_run_out(self, subset):
        is_lucky.clear()
        await confirm(self, subset)

    monkeypatch.setattr(Additions, "confirm", once_the_luck_has_run_out)
    run = optimize(lambda told, n: n > 3 or "Knock" in told * len(is_lucky), ideas=[KNOCK])
    assert run.result.verdict == "improved"
    assert all(edit.is_original for edit in run.outcome.ships.edits)
    [refusal] = run.result.refused
    assert refusal.reason == "it did better in only 0 of 12 pairs of trials, and worse in 0"
    assert all(edit.origin == "original" for edit in run.result.frontier.edits)


def test_a_saving_is_confirmed_on_cost_although_the_score_is_noisy():
    def rule(told, n):
        return Does(0.7, result_tokens=300 if "Knock" in told else 1500)

    [(checked, _), *_] = optimize(Agent(rule, seed=9), ideas=[KNOCK]).outcome.checks
    assert "Knock on wood." in [edit.text for edit in checked.edits]


@pytest.mark.parametrize("world", ["strays", "noisy"])
def test_failures_that_no_text_causes_are_not_put_down_to_ideas(world):
    small = replace(SHAPES[world], cases=30, tools=4, sentences=12, matter=1, idle_ideas=6)
    marks, run = run_stripback(plant(world, FIRST_SEED, small))
    assert marks.adds_in_vain is False
    assert len(run.result.kept) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_deterministic_agent_keeps_the_edit_that_fixes_all_over_one_that_fixes_some(seed):
    def rule(told, n):
        return n > 2 or "Whole." in told or (n < 2 and "Part." in told)

    ideas, search = [idea("part", "Part.")], {"seed": seed}
    run = optimize(rule, "Whole.", deterministic=True, ideas=ideas, search=search)
    assert {"Whole.", "Part."} & {edit.text for edit in run.outcome.ships.edits} == {"Whole."}
    assert grounds(run).get("Part.") in ("replaced", "unconfirmed", None)


def test_a_deterministic_agent_keeps_text_that_one_case_each_needs():
    run = optimize(lambda told, n: n > 1 or f"Only {n}." in told, "Only 0. Only 1.", 8, True)
    assert {"Only 0.", "Only 1."} <= {edit.text for edit in run.outcome.ships.edits}
    assert run.result.optimized.score == 1


def test_a_kept_edit_has_its_evidence():
    [edit] = optimize(lambda told, n: n > 4 or "One." in told, "One.").result.kept
    assert edit.probability > 0.95 and set(edit.helped) == set("01234")
    assert edit.passes_with[0] == edit.passes_with[1] > 0
    assert edit.passes_without[0] == 0 < edit.passes_without[1]


def test_with_nothing_to_search_the_original_stays():
    run = optimize(lambda told, n: 1, search={"pin": ["tool:look"]}, holdout=0.3)
    assert (run.result.verdict, run.result.checks) == ("unchanged", [])
    assert len(run.result.held_out.cases) == 6


def test_an_answer_to_a_case_that_a_check_opened_is_refused():
    held_out = sorted(int(c.id) for c in optimize(lambda told, n: 1, holdout=0.3).outcome.held_out)
    long = "Far away from here there is something that you must know about."
    run = optimize(
        lambda told, n: n not in held_out or "Far" in told,
        long,
        holdout=0.3,
        proposer=proposer(lambda prompt: f"Far reply{held_out[0]}."),
    )
    assert (kept(run), [*grounds(run).values()]) == ([long], ["leak"])


def test_what_a_kept_sentence_needs_is_measured_counted_and_held_as_context():
    text = "Spare.\n\n# Codes\nGet a code. It has six digits.\n\nAvoid:\n- Jokes\n- Slang"
    seen = []

    def rule(told, n):
        seen.append(told)
        return n > 4 or "six digits" in told

    run = optimize(rule, text, deterministic=True)
    ships, outline = run.outcome.ships, run.problem.outline
    assert kept(run) == ["It has six digits."]
    held = {one.text: one.reason for one in run.result.held}
    assert held == dict.fromkeys(["It is fast.", "# Codes", "Get a code."], "context")
    assert ships == run.outcome.checks[-1][0] == outline.completed(ships)
    assert run.result.optimized.instruction_tokens == sum(one.tokens for one in ships.edits) == 13
    assert all("Get a code." in told for told in seen if "six digits" in told)
    assert all(("Avoid:" in told) == ("- " in told) for told in seen)
