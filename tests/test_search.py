"""The search against simulated agents: in the benchmark's planted worlds, and under made rules."""

import asyncio
import random

import pytest
from optimizer.search.gate import CONFIRM_STAKE
from optimizer.search.goals import Goal
from optimizer.search.sequential import confirm

from benchmarks import ours
from benchmarks.agent import PRICE, SimulatedAgent
from benchmarks.peers import Proposals, plain, with_gepa
from benchmarks.scoring import mark, recovered, run_stripback
from benchmarks.worlds import Shape, plant
from optimizer.evals.cases import Case
from optimizer.evaluation.trials import Trials
from optimizer.search.outcome import Problem
from optimizer.surface.edits import Candidate, Edit
from tests.scripted import Agent, grounds, idea, kept, optimize

FIRST_SEED = 20000  # Neither tuned on nor reported.


def marks_in(world, seeds):
    return [run_stripback(plant(world, FIRST_SEED + n))[0] for n in range(seeds)]


def test_recovers_the_lost_score_and_seldom_keeps_a_useless_edit():
    usual = marks_in("usual", 30)
    assert recovered(usual) >= 0.99
    for marks in (usual, marks_in("nothing", 20), marks_in("flaky", 20)):
        assert sum(m.useless_edits > 0 for m in marks) <= 0.05 * len(marks)


@pytest.mark.parametrize("world", ["pair", "mixed", "turns", "idea", "costly-text", "costly-turns"])
def test_decides_each_twist_rightly_in_most_runs(world):
    assert sum(m.subject_right is False for m in marks_in(world, 5)) <= 1


def test_the_order_in_which_rollouts_end_changes_nothing():
    world = plant("idea", FIRST_SEED)

    class Unsteady(SimulatedAgent):
        async def rollouts(self, candidate, cases, draw):
            for _ in range(self.delays.randrange(8)):
                await asyncio.sleep(0)
            return await super().rollouts(candidate, cases, draw)

    results = []
    for seed in range(3):
        agent = Unsteady(world)
        agent.delays = random.Random(seed)
        results.append(ours.run(Problem(world.outline, world.cases, world.ideas), agent, PRICE))
    assert results[0].result.kept
    assert results[0].result == results[1].result == results[2].result


def test_the_peers_get_proposals_that_mend_and_are_charged_for_their_rollouts():
    world = plant("usual", FIRST_SEED, Shape(sentences=12))
    problem = Problem(world.outline, world.cases)

    async def compete(method):
        agent = SimulatedAgent(world)
        proposals = await Proposals.of(problem, Trials(agent, False), PRICE)
        shipped, rollouts = await method(agent, proposals)
        assert rollouts == agent.purposes.total() - len(world.cases)
        return mark(world, proposals.stripped, shipped, rollouts)

    gepa = asyncio.run(compete(lambda agent, offers: with_gepa(world.cases, agent, offers, 3000)))
    recipe = asyncio.run(compete(lambda agent, offers: plain(problem, agent, offers)))
    assert gepa.rollouts >= 3000
    assert gepa.missed < gepa.lost and recipe.missed < recipe.lost


def test_an_edit_that_does_nothing_is_confirmed_no_more_than_once_in_fifty():
    goals = [Goal(Case(id=str(n), question="q", answer="a")) for n in range(4)]
    treated = Candidate(frozenset([Edit("Idle.", ())]))

    async def confirmed(seed):
        trials = Trials(Agent(lambda told, n: 0.5, seed), False)
        return (await confirm(trials, treated, Candidate(), goals, "", CONFIRM_STAKE)).confirmed

    async def count():
        return sum([await confirmed(seed) for seed in range(1000)])

    assert asyncio.run(count()) <= 20


def test_harm_that_only_held_out_cases_show_costs_an_edit_its_place():
    held_out = {int(c.id) for c in optimize(lambda told, n: 1, holdout=0.3).outcome.held_out}
    mends = sorted(set(range(20)) - held_out)[:2]

    def rule(told, n):
        return "Mixed." not in told if n in held_out else n not in mends or "Mixed." in told

    run = optimize(rule, "Mixed.", holdout=0.3)
    assert (kept(run), grounds(run)) == ([], {"Mixed.": "harm"})
    assert run.result.verdict == "improved"
    assert run.result.held_out.optimized.score == 0


def test_a_harmful_idea_does_not_hide_the_one_that_helps():
    ideas = [idea("a", "Guess freely."), idea("b", "Look twice."), idea("c", "Be polite.")]
    run = optimize(lambda told, n: n > 3 or ("twice" in told and "Guess" not in told), ideas=ideas)
    assert kept(run) == ["Look twice."]


def test_a_deterministic_agent_keeps_the_edit_that_mends_all_over_one_that_mends_some():
    def rule(told, n):
        return n > 2 or "Whole." in told or (n < 2 and "Part." in told)

    run = optimize(rule, "Whole.", deterministic=True, ideas=[idea("part", "Part.")])
    assert (kept(run), grounds(run)) == (["Whole."], {"Part.": "redundant"})


def test_a_deterministic_agent_keeps_nothing_for_one_case_and_owns_up_to_a_net_loss():
    run = optimize(lambda told, n: n > 1 or f"Only {n}." in told, "Only 0. Only 1.", 8, True)
    assert kept(run) == []
    assert (run.result.verdict, run.result.worse) == ("regressed", ["0", "1"])


def test_names_cases_that_got_a_little_worse_without_calling_it_regressed():
    def named(seed):
        agent = Agent(lambda told, n: 1 if n > 3 or "Weak." in told else 0.6, seed)
        result = optimize(agent, "Weak.", trials=8).result
        return result.doubtful if result.verdict == "improved" else []

    doubts = {name for seed in range(8) for name in named(seed)}
    assert doubts and doubts <= {"0", "1", "2", "3"}
