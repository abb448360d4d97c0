"""Deferral beside stripping, with a simulated agent that reads the listed tools and searches."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks import ours
from optimizer.config import PriceConfig, SearchConfig
from optimizer.errors import Incomplete, InputError
from optimizer.evals.cases import Case
from optimizer.models.prices import Price
from optimizer.models.prompt_cache import CacheRule
from optimizer.rollouts.rollout import Rollout
from optimizer.search.deferral_cost import DeferralCost
from optimizer.search.deferral_plans import WAYS, measuring_rollouts
from optimizer.search.problem import Problem
from optimizer.shaping.json_data import size
from optimizer.shaping.registry import actions_of
from optimizer.shaping.shaper import Shaper
from optimizer.surface.edits import DEFERRAL
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from optimizer.tool_search.registry import CLIENTS
from optimizer.trace import Call, Search, Trace, Turn, Usage
from tests.support.projects import tool

WORDY = "It is fast and old, and many people on the platform team have come to like it. " * 3
USES = ["get_common"] * 20 + ["get_rare"]


def tools(count=30, **descriptions):
    texts = {f"get_thing{n}": WORDY for n in range(count - 2)}
    texts |= {"get_common": WORDY, "get_rare": WORDY} | descriptions
    return [tool(name, text, what=None) for name, text in texts.items()]


class Agent:
    def __init__(self, outline, can_search=True, tries=1, stops_at=None):
        self.tries = tries
        self.outline, self.can_search, self.stops_at = outline, can_search, stops_at
        self.purposes, self.paid, self.shapers = Counter(), set(), {}

    async def rollouts(self, candidate, cases, draw):
        if draw.purpose == self.stops_at:
            raise Incomplete("The budget is used up.")
        self.purposes[draw.purpose] += len(cases)
        self.paid |= {(candidate.id, case.id, draw) for case in cases}
        if candidate not in self.shapers:
            shaper = Shaper(self.outline.render(candidate).tools, actions_of(candidate.edits), ())
            self.shapers[candidate] = shaper, 50 + size(shaper.tools)
        return [self.rollout(*self.shapers[candidate], case) for case in cases]

    def rollout(self, shaper, tokens, case):
        wanted, turns = USES[int(case.id)], []
        if wanted in [one["name"] for one in shaper.deferred]:
            if not self.can_search:
                searches = (Search("zebra", ()),) * self.tries
                return Rollout(case.id, Trace((Turn("no", (), Usage(tokens, 9), searches),)), 0.0)
            search = shaper.as_search("search_tools", {"query": wanted})
            turns.append(Turn("", (), Usage(tokens, 20), (search,)))
            tokens += 120
        turns.append(Turn("", (Call(wanted, {"what": "x"}, "rows"),), Usage(tokens, 20)))
        return Rollout(case.id, Trace((*turns, Turn("done", (), Usage(tokens + 50, 9)))), 1.0)


def optimize(listed=None, search=None, agent=None, is_deterministic=True, **problem):
    outline = Outline(Surface(tuple(listed or tools())))
    cases = [
        Case(id=str(n), question=f"Task {n} {name}?", answer="a") for n, name in enumerate(USES)
    ]
    source, given = Agent(outline, **agent or {}), Problem(outline, cases, holdout=0, **problem)
    return asyncio.run(
        ours.search(given, source, Price(), is_deterministic, **search or {})
    ), source


def deferring(result):
    points = (point for point in result.frontier.points if point.deferral)
    return {(point.deferral.is_stripped, way_of(point.deferral)): point for point in points}


def way_of(deferral):
    listing = deferral.shown.listing
    listing = {"name": "", "none": " unlisted"}.get(listing, f" {listing}")
    return deferral.level + listing + " brief" * deferral.shown.is_brief


def ships_deferral(run):
    return any(edit.origin == DEFERRAL for edit in run.outcome.ships.edits)


@pytest.fixture(scope="module")
def usual():
    return optimize()


def test_the_diff_stays_recommended_and_deferral_is_offered_with_and_without_it(usual):
    run, _ = usual
    frontier, points = run.result.frontier, deferring(run.result)
    assert run.result.verdict == "improved" and run.outcome.ships.is_text_only
    assert frontier.points[frontier.recommended - 1].deferral is None
    assert {way for is_stripped, way in points if is_stripped} == {"paying", "none description"}
    assert len(points) == len(WAYS) + 2
    best = frontier.points[frontier.deferring - 1]
    assert best.cost_tokens < run.result.optimized.cost_tokens / 2 and best.score == 1
    assert points[True, "paying"].cost_tokens < points[False, "paying"].cost_tokens
    assert [point.number for point in frontier.points] == [*range(1, len(frontier.points) + 1)]


def test_the_forecast_allows_for_the_rollouts_that_measure_it(usual):
    run, _ = usual
    assert measuring_rollouts(run.problem, len(USES)) == len(USES) * len(deferring(run.result))
    assert measuring_rollouts(replace(run.problem, config=SearchConfig(defer="off")), 9) == 0


def test_deferring_a_tool_does_not_count_as_changing_it(usual):
    run, _ = optimize(point=deferring(usual[0].result)[False, "none"].number)
    assert ships_deferral(run) and not run.problem.outline.changed_tools(run.outcome.ships)


def test_a_tool_stays_loaded_only_if_its_use_pays_for_its_tokens(usual):
    points = deferring(usual[0].result)
    assert points[False, "paying"].deferral.loaded == {"get_common": "used"}
    assert points[False, "paying"].cost_tokens < points[False, "none"].cost_tokens


def test_a_warm_cache_keeps_more_tools_loaded():
    surface = Surface(tuple(tools()))
    turns = [Turn("", (Call(name, {}),), Usage(size(surface.tools), 20)) for name in USES]
    traces, names = [Trace((turn,)) for turn in turns], [one["name"] for one in surface.tools]
    rates = PriceConfig(input=1, output=5, cache_read=0.02)
    cold, warm = (
        DeferralCost(traces, surface, surface.tools, Price(rates, None, {}, CacheRule(), cache))
        for cache in ("cold", "warm")
    )
    assert cold.worth_loading(names) == {"get_common"}
    assert warm.worth_loading(names) == {"get_common", "get_rare"}


@pytest.mark.parametrize("is_stripped", [True, False])
def test_a_chosen_point_ships_as_one_edit_after_its_check(usual, is_stripped):
    point = deferring(usual[0].result)[is_stripped, "paying"]
    run, _ = optimize(point=point.number)
    result = run.result
    [edit] = [one for one in result.kept if one.origin == DEFERRAL]
    assert (result.verdict, result.frontier.chosen) == ("improved", point.number)
    assert len(edit.targets) == point.deferral.deferred and edit.cost_share < -0.5
    assert result.optimized.cost_tokens == pytest.approx(point.cost_tokens)
    assert (result.optimized.instruction_tokens < result.original.instruction_tokens) == is_stripped
    assert run.outcome.checks[-1][0] == run.outcome.ships
    assert not any(e.action for one in run.outcome.saved_state().needed for e in one.edits)


@pytest.mark.long
def test_a_point_without_deferral_keeps_the_others_and_pays_for_none_of_them_again():
    first, before = optimize(is_deterministic=False)
    run, after = optimize(is_deterministic=False, point=1)
    assert run.result.frontier.points == first.result.frontier.points and not ships_deferral(run)
    assert {draw.purpose for *_, draw in after.paid - before.paid} <= {"final"}
    with pytest.raises(InputError, match=f"Choose from 1 to {len(first.result.frontier.points)}"):
        optimize(point=99)


def test_ships_it_when_the_config_opts_in():
    run, _ = optimize(search={"defer": "ship"})
    frontier = run.result.frontier
    assert run.result.verdict == "improved" and ships_deferral(run)
    assert frontier.chosen == frontier.recommended == frontier.deferring


def test_an_agent_that_cannot_search_gets_none_though_the_cases_would_pass():
    run, _ = optimize(search={"defer": "ship"}, agent={"can_search": False})
    points = deferring(run.result)
    assert points[False, "paying"].score > 0.95
    assert not ships_deferral(run) and run.result.frontier.deferring is None
    chosen, _ = optimize(agent={"can_search": False}, point=points[False, "none"].number)
    assert chosen.result.verdict == "regressed"


@pytest.mark.long
def test_measures_only_ways_that_need_no_search_once_the_agent_has_never_searched():
    run, _ = optimize(agent={"can_search": False, "tries": 0})
    assert {way for _, way in deferring(run.result)} == {"none", "none description"}


def test_keeps_loaded_what_is_pinned_or_cannot_be_found_and_lists_when_to_call_a_tool():
    listed = tools(sign_in="Always call this tool first.", **{"__": ""})
    listed[0]["_meta"] = {"anthropic/alwaysLoad": True}
    listed += [tool(f"a{'_' * n}b", "A b a b.") for n in range(1, 8)]
    run, _ = optimize(listed, search={"pin": ["tool:get_thing1"]})
    unlisted = deferring(run.result)[False, "none unlisted"].deferral
    loaded = unlisted.loaded
    assert unlisted.with_rules == ["sign_in"]
    assert {name: why for name, why in loaded.items() if name[0] in "gs"} == {
        "get_thing0": "pinned",
        "get_thing1": "pinned",
    }
    assert [loaded.get(f"a{'_' * n}b") for n in range(1, 8)].count("not_found") == 2


@pytest.mark.long
def test_is_offered_where_all_text_is_held():
    listed = tools(get_common=None, get_rare=None)
    run, _ = optimize(listed)
    assert run.result.verdict == "unchanged" and run.result.frontier.deferring
    run, _ = optimize(listed, point=run.result.frontier.deferring)
    assert run.result.verdict == "improved" and ships_deferral(run)
    assert run.result.optimized.instruction_tokens == run.result.original.instruction_tokens


@pytest.mark.parametrize(
    "given",
    [
        {"listed": tools(8)},
        {"clients": {"": CLIENTS["local"]}},
        {"search": {"channels": ["text", "data"]}},
        {"search": {"defer": "off"}},
        {"search": {"tools": ["get_rare"]}},
    ],
)
def test_spends_nothing_where_it_cannot_pay_or_apply(given):
    run, source = optimize(is_deterministic=False, **given)
    assert not source.purposes["deferral"] and not deferring(run.result)


@pytest.mark.long
def test_a_budget_that_ends_during_the_offer_leaves_the_checked_diff():
    stopping = {"agent": {"stops_at": "deferral"}, "is_deterministic": False}
    assert optimize(**stopping)[0].result.verdict == "improved"
    assert optimize(search={"defer": "ship"}, **stopping)[0].result.verdict == "incomplete"
