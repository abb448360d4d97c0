"""A tool that the original's searches found must still be found in what ships."""

import asyncio
import json
from dataclasses import replace

import pytest

from benchmarks import ours
from benchmarks.findability import found_only, github_tools, shipped_by_a_run
from optimizer.evals.cases import Case
from optimizer.evaluation.findability import Wanted, offer_of, queries_of
from optimizer.models.prices import Price
from optimizer.rollouts.rollout import Rollout
from optimizer.runs.folder import RunFolder
from optimizer.search.findable_text import restore
from optimizer.search.holdout import split_cases
from optimizer.search.problem import Problem
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from optimizer.tool_search.index import ALWAYS_LOAD
from optimizer.tool_search.queries import Query
from optimizer.tool_search.registry import CLIENTS, harness_client
from optimizer.trace import Call, Search, Trace, Turn
from tests.support import scripted_search
from tests.support.loopback_model import Say
from tests.support.projects import json_of, public_data, stripback, tool, write_project
from tests.support.real_searches import MODELS, searching
from tests.support.scripted_search import FILLER

CODEX, CLAUDE = harness_client("codex", "main"), harness_client("claude-agent-sdk", "main")
PARCELS = "Parcels are tracked."


def outline_of(*tools):
    return Outline(Surface(tools, server_instructions={"main": ""}))


def lost(client, outline, candidate, *queries):
    wanted = Wanted.of(client, offer_of(outline, outline.original), queries)
    return [
        (m.tool, m.query) for m in wanted.compared_with(offer_of(outline, candidate), True).lost
    ]


def restored(client, outline, start, *queries):
    wanted = Wanted.of(client, offer_of(outline, outline.original), queries)
    spare = [edit for edit in outline.instructions if edit not in start.edits]
    found = restore([wanted], spare, lambda edits: offer_of(outline, start.plus(edits)))
    assert not found.lost and not lost(client, outline, start.plus(found.edits), *queries)
    return sorted(edit.text for edit in found.edits)


def test_only_the_shortest_sentence_with_the_word_is_restored():
    text = f"{FILLER} All of the many parcels of a depot are in its reach. {PARCELS}"
    outline, query = outline_of(tool("look", text)), Query("parcels", "look", "recorded")

    for client in (CODEX, CLAUDE, CLIENTS["local"]):
        assert lost(client, outline, Candidate(), query) == [("look", "parcels")]
        assert restored(client, outline, Candidate(), query) == [PARCELS]


def test_text_that_is_restored_for_one_query_may_not_cost_another():
    """An emptied description is the name in words, and Codex does not split the name itself."""
    outline = outline_of(tool("list_orders", f"{FILLER} Orders are listed. {PARCELS}"))

    texts = restored(CODEX, outline, Candidate(), Query("parcel", "list_orders", "recorded"))

    assert texts == ["Orders are listed.", PARCELS]


def test_other_tools_get_text_back_where_they_would_crowd_a_tool_out():
    rivals = (tool(f"parcel_{letter}", "It is old.") for letter in "bcefghjkl")
    outline = outline_of(tool("look", f"{PARCELS} {FILLER}"), *rivals)
    start = Candidate(frozenset(e for e in outline.instructions if e.target == "tool:look"))

    texts = restored(CODEX, outline, start, Query("parcel", "look", "recorded"))

    assert texts == ["It is old."] * 2


def test_an_always_loaded_tool_is_found_where_the_client_obeys_that():
    outline = outline_of(tool("look", PARCELS) | {"_meta": {ALWAYS_LOAD: True}})
    query = Query("parcels", "look", "recorded")

    assert not lost(CLAUDE, outline, Candidate(), query)
    assert lost(CODEX, outline, Candidate(), query)


def test_a_renamed_tool_is_asked_for_by_its_new_name():
    outline = outline_of(tool("look", PARCELS))
    action = json.dumps({"kind": "rename", "to": "find_box"})
    rename = Edit("", outline.instructions[0].places, "idea:x", "structure", action=action)
    queries = [Query(text, "look", "recorded") for text in ("select:look", "parcels")]

    assert lost(CLAUDE, outline, Candidate(frozenset([rename])), *queries) == [("look", "parcels")]


def test_a_search_counts_for_the_tools_that_its_case_needed_and_not_for_other_hits():
    turn = Turn("", (Call("look", {}),), None, (Search("parcels", ("other", "look")),))
    cases = [Case(id=name, question=f"Task {name}?", answer="x") for name in "ab"]
    trials = [Rollout("a", Trace((turn,)), 1.0), Rollout("b", Trace((turn,)), 0.0)]

    found = [(one.text, one.tool, one.source) for one in queries_of(cases, trials)]

    assert found == [("parcels", "look", "recorded"), ("Task a?", "look", "question")]


def run_asking_for_parcels(is_held_out, **search):
    cases = [Case(id=str(n), question=f"Task {n}?", answer=f"reply{n}") for n in range(20)]
    for number, case in enumerate(cases):
        asking = case.changed(question="Where are my parcels?")
        tried = [*cases[:number], asking, *cases[number + 1 :]]
        if (asking in split_cases(tried, 0.3, 0, set())[1]) == is_held_out:
            break
    outline = outline_of(tool("look", f"{FILLER} {PARCELS}", what=None))
    problem = Problem(outline, tried, clients={"": CODEX}, **search)
    return asking, asyncio.run(ours.search(problem, scripted_search.Agent(lambda *_: 1), Price()))


def test_a_run_holds_the_sentence_with_its_query_and_ships_what_it_checked():
    _, run = run_asking_for_parcels(is_held_out=False)

    [(checked, _)] = run.outcome.checks
    assert run.result.verdict == "improved" and run.outcome.ships == checked
    assert [(one.text, one.reason, one.why) for one in run.result.held] == [
        (PARCELS, "findable", 'Codex needs it to find look for "Where are my parcels?"')
    ]


@pytest.mark.parametrize("point", [None, 1])
def test_a_held_out_question_steers_only_the_candidate_after_the_first(point):
    case, run = run_asking_for_parcels(is_held_out=True, point=point)

    (first, refused), (second, passed) = run.outcome.checks
    assert not first.edits and refused.verdict == "unchanged"
    assert refused.why == 'Codex would no longer find look for "Where are my parcels?".'
    assert len(refused.comparison.candidate) == 2
    assert [edit.text for edit in second.edits] == [PARCELS] and passed.verdict == "improved"
    assert run.outcome.ships == second and run.result.opened == [case.key]


def test_an_edit_that_loses_a_tool_whatever_is_restored_is_left_out():
    tools = [tool(name, f"{PARCELS} {FILLER}", what=None) for name in ("a", "b", "c", "d", "look")]
    outline = outline_of(*tools, tool("cart", FILLER))
    said = "Never for parcels."
    idea = scripted_search.idea("cart", said)
    idea = replace(idea, front_matter=idea.front_matter.model_copy(update={"tools": ("cart",)}))
    cases = [Case(id=str(n), question=f"parcels {n}", answer=f"reply{n}") for n in range(20)]
    agent = scripted_search.Agent(lambda told, number: number > 5 or said in told)

    def shipped(**clients):
        problem = Problem(outline, cases, [idea], holdout=0, **clients)
        return asyncio.run(ours.search(problem, agent, Price())).result

    assert said in [edit.text for edit in shipped().kept]
    result = shipped(clients={"": harness_client("claude-agent-sdk", "main", False)})
    assert result.verdict == "improved" and not result.kept
    [refusal] = result.refused
    assert refusal.reason.startswith('with it, Claude Code no longer finds look for "parcels')


def test_a_sentence_that_matters_only_for_being_found_is_kept():
    run, text = found_only(100)

    assert run.result.verdict == "improved"
    assert [one.reason for one in run.result.held if one.text == text] == ["findable"]


def write_shop(folder, agent):
    texts = {"tools": f"Lists orders. {FILLER} {PARCELS}", "new": "Lists orders."}
    for name, text in texts.items():
        (folder / f"{name}.json").write_text(json.dumps({"tools": [tool("list_orders", text)]}))
    asked = {"question": "Where are my parcels?", "calls": [{"tool": "list_orders"}]}
    write_project(
        folder,
        cases=[asked | {"id": str(n), "group": str(n)} for n in range(2)],
        servers={"main": {"tools": "tools.json"}},
        agent=agent | {"deterministic": True},
        eval={"holdout": 0},
    )


def test_without_deferral_a_run_and_a_comparison_say_what_would_be_lost_with_it(tmp_path, serve):
    write_shop(tmp_path, serve(lambda seen: Say(calls=[("list_orders", {})])).table())

    screen = " ".join(stripback("run", "--out", "out", cwd=tmp_path).stdout.split())
    compared = " ".join(stripback("compare", "tools.json", "new.json", cwd=tmp_path).stdout.split())

    loss = 'Codex would no longer find list_orders for "Where are my parcels?".'
    assert "Improved" in screen and loss in screen
    assert "not what a user of Claude Code or Codex saves" in screen
    stored = json.loads((tmp_path / "out/result.json").read_text())["findability"]
    assert {one["client"]: len(one["lost"]) for one in stored} == {"Claude Code": 0, "Codex": 1}
    assert "Improved" in compared and loss in compared and "Codex 2 → 1 of 2" in compared


@pytest.mark.long
def test_neither_compare_nor_measure_calls_a_version_improved_that_loses_a_tool(tmp_path, serve):
    def brain(seen):
        is_loaded = any(one["name"].endswith("list_orders") for one in seen.tools)
        return Say(calls=[("list_orders", {})]) if is_loaded else searching(seen, ["list_orders"])

    model = serve(brain)
    write_shop(tmp_path, model.table())
    json_of(stripback("run", "--json", "--out", "out", cwd=tmp_path))
    run = RunFolder(tmp_path / "out")
    run.decide(next(one.id for one in run.changes if one.edit.text == "Lists orders."), "restore")
    run.save()
    agent = model.table(*MODELS["codex"]) | {"harness": "codex", "defer_tools": True}
    write_shop(tmp_path, agent)

    compared = json_of(stripback("compare", "tools.json", "new.json", "--json", cwd=tmp_path))
    stripback("measure", "out", cwd=tmp_path)

    loss = 'Codex would no longer find list_orders for "Where are my parcels?".'
    assert (compared["verdict"], compared["why"]) == ("unchanged", loss)
    measured = RunFolder(tmp_path / "out").measurement
    assert (measured.verdict, measured.why) == ("unchanged", loss)


def test_look_counts_the_tools_that_each_harness_finds_by_name(tmp_path):
    tools = [tool("list_orders", "Lists orders."), tool("get_courier", "Says who drives.")]
    (tmp_path / "tools.json").write_text(json.dumps({"tools": tools}))

    screen = stripback("look", "--tools", "tools.json", cwd=tmp_path).stdout

    assert "Claude Code finds 2 of 2, and 2 with no text." in screen
    assert "Codex finds 1 of 2, and 0 with no text. It misses get_courier." in screen


@pytest.mark.long
def test_what_a_run_ships_is_found_by_the_real_codex(tmp_path):
    found = shipped_by_a_run("codex", github_tools(public_data("toolsets").parent), tmp_path)

    assert found["verdict"] == "improved"
    assert found["held to be found"] and found["lost with no text"]
    assert found["lost"] == []
