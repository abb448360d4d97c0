import asyncio
import json
import re

import pytest

from optimizer.conversations.conversation import RecordedStep
from optimizer.evals.scorers.registry import Scorers
from optimizer.evals.steps.building import cases_of
from optimizer.evals.steps.step_case import coverage_of
from optimizer.rollouts.agent_mix import AgentMix
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from optimizer.trace import Call, Message, Trace, Turn, Usage

PROPERTIES = {name: {} for name in ("id", "query", "sql", "address", "tags", "count")}
PROPERTIES |= {"sort": {"enum": ["new", "old"], "default": "new"}}
TOOLS = tuple(
    {"name": name, "inputSchema": {"type": "object", "properties": PROPERTIES}}
    for name in ("get_user", "get_plan", "cancel")
)
ASKED = Message("user", "I am u1 of 12 Long Mill Road, on plan p2.")


def step(calls, later=(), system="", group="g"):
    action = Message("assistant", "", tuple(Call(*call) for call in calls))
    return RecordedStep(
        group, "1", "log", system, (ASKED,), action, tuple(Call(*c) for c in later), True
    )


def passes(recorded, replayed, shared):
    [case] = cases_of([recorded], Outline(Surface(TOOLS)), (), shared)
    calls = tuple(case.replay.mask.call(Call(*call)) for call in replayed)
    trace = Trace((Turn("", calls, Usage()),), "decided" if calls else "answered")
    return asyncio.run(Scorers().score(case, trace)).value == 1


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("recorded", "replayed", "expected"),
    [
        ({"id": "u1"}, {"id": "u1", "count": 3}, True),
        ({"id": "u1"}, {"id": "U1"}, False),
        ({"id": "u1"}, {}, False),
        ({"count": 3}, {"count": 3.0}, True),
        ({"count": 3}, {"count": "3"}, False),
        ({"count": 1}, {"count": True}, False),
        ({"sort": "new", "tags": None}, {}, True),
        ({"sort": "old"}, {}, False),
        ({"query": "shoes"}, {"query": "red running shoes"}, True),
        ({"query": "is:open label:bug"}, {"query": "open bugs"}, False),
        (
            {"sql": "SELECT a, b FROM t WHERE c = 'X';"},
            {"sql": "select a,b\nfrom t where c='X'"},
            True,
        ),
        ({"sql": "SELECT a FROM t WHERE c = 'X'"}, {"sql": "SELECT a FROM t WHERE c = 'x'"}, False),
        ({"address": "12 Long Mill Road"}, {"address": "13 Long Mill Road"}, False),
        ({"tags": {"u1": ["a"]}}, {"tags": {"u1": ["a"]}}, True),
        ({"tags": {"u1": ["a"]}}, {"tags": {"u2": ["a"]}}, False),
    ],
)
def test_arguments_are_compared_alike_masked_or_not(recorded, replayed, expected, shared):
    assert passes(step([("get_user", recorded)]), [("get_user", replayed)], shared) == expected


USER, PLAN, CANCEL = (
    ("get_user", {"id": "u1"}),
    ("get_plan", {"id": "p2"}),
    ("cancel", {"id": "p2"}),
)
LOOKED_UP = ("get_plan", {"id": "p9"})


@pytest.mark.parametrize(
    ("recorded", "replayed", "expected"),
    [
        (step([USER, PLAN]), [PLAN, USER], True),
        (step([USER, PLAN]), [USER], True),
        (step([USER, PLAN]), [USER, LOOKED_UP], False),
        (step([USER], [PLAN]), [PLAN], True),
        (step([USER], [LOOKED_UP]), [LOOKED_UP], False),
        (step([USER], [CANCEL]), [CANCEL], False),
        (step([USER]), [], False),
        (step([]), [USER], False),
        (step([]), [], True),
    ],
)
def test_only_an_independent_read_may_come_earlier(recorded, replayed, expected):
    assert passes(recorded, replayed, shared=False) == expected


def test_the_recorded_system_prompt_does_not_repeat_the_text_under_test():
    said = "Old policy.\nUse ids. Be quick.\nToday is day {}."
    steps = [step([USER], system=said.format(n), group=str(n)) for n in range(3)]

    def kept(**surface):
        return cases_of(steps, Outline(Surface(TOOLS, **surface)), (), False)[0].replay.system

    assert kept(system_prompt="New policy.") == "Today is day 0."
    assert (
        kept(server_instructions={"main": "Use ids."}) == "Old policy.\n Be quick.\nToday is day 0."
    )


def test_a_conversation_is_one_value_in_an_interval_and_the_mean_stays():
    mix = AgentMix(clusters={"a1": "a", "a2": "a", "a3": "a", "b1": "b"})
    assert mix.by_case({"a1": 1, "a2": 1, "a3": 1, "b1": 0}) == [1.125, 0.375]


def recorded(*messages, system="", group="g"):
    return RecordedStep(group, "1", "log", system, messages[:-1], messages[-1], (), True)


def looked_up(result):
    return Message("assistant", "", (Call("get_user", {"id": "u1"}, result),))


def test_earlier_wordings_of_the_prompt_go_and_a_conversations_own_facts_stay():
    prompts = ["Write each id in capital letters."] * 2 + ["An id never has small letters."] * 2
    prompts += ["Give ids in upper case, in 2 parts."]
    steps = [
        step([USER], system=f"{prompt} The user is u{n}.", group=str(n))
        for n, prompt in enumerate(prompts)
    ]
    outline = Outline(Surface(TOOLS, system_prompt="Give ids in upper case, in 3 parts."))
    kept = [case.replay.system for case in cases_of(steps, outline, (), False)]
    assert kept == [f"The user is u{n}." for n in range(5)]


def test_text_under_test_goes_wherever_a_harness_recorded_it():
    told, skill = (
        "Looks a user up by their id",
        "Write each id in capitals. Count days in UTC time.",
    )
    tools = ({**TOOLS[0], "description": f"{told}."},)
    outline = Outline(Surface(tools, skills={"ids": skill}))
    asked = Message("user", f"{told}.")
    loaded = Message("user", "# Ids\nWrite each id\n  in **capitals**. Count days in UTC time.")
    read = looked_up(json.dumps({"file": "Ids\n" + skill.replace(". ", ".\n")}))
    one = recorded(asked, loaded, read, looked_up(""), system=f"get_user: {told}\nBe kind.")
    [case] = cases_of([one], outline, (), False)
    assert case.replay.system == "get_user: \nBe kind."
    assert case.replay.prefix[0] == asked
    assert not re.search("capitals|UTC", str(case.replay.prefix))


def unscored(surface, steps):
    outline = Outline(surface)
    found = coverage_of(cases_of(steps, outline, (), False), ()).about_unscored(outline)
    return {text for text, _ in found}


def described(text):
    return ({**TOOLS[0], "description": text},)


def test_a_tools_text_is_held_if_only_a_reply_or_free_text_shows_its_use():
    needed = ["Status 3 is cancelled.", "Parcels lie downstairs.", "The query has a plan's name."]
    reply = Message("assistant", "That popular plan is cancelled. Parcels wait downstairs.")
    steps = [recorded(ASKED, looked_up('{"status": 3}'), reply)]
    steps.append(step([("get_user", {"query": "shoes"})]))
    tools = described(" ".join([*needed, "It is a popular tool."]))
    assert unscored(Surface(tools), steps) == {*needed}


def test_all_text_outside_the_tools_is_held_though_no_reply_uses_it():
    texts = "We are a relaxed firm.", "Our guests are Dutch.", "Parcels lie downstairs."
    surface = Surface(TOOLS, texts[0], {"main": texts[1]}, {"parcels": texts[2]})
    assert unscored(surface, [step([USER])]) == {*texts}


@pytest.mark.parametrize(
    ("text", "is_held"),
    [
        ("Show the result as a table.", True),
        ("Mention the tracking link.", True),
        ("Render as Markdown.", True),
        ("Prices should be displayed in euros.", True),
        ("End with a friendly greeting.", True),
        ("Status 3 means cancelled.", True),
        ("Zeige das Ergebnis als Tabelle.", True),
        ("结果用表格显示。", True),
        ("Shows the commit logs.", False),
        ("Returns a list of orders.", False),
        ("The code is written in capitals.", False),
    ],
)
def test_a_tools_sentence_about_the_reply_is_held_though_no_reply_uses_it(text, is_held):
    assert bool(unscored(Surface(described(text)), [step([USER])])) == is_held


def test_an_argument_that_only_a_replay_gives_is_not_tested():
    [case] = cases_of([step([USER])], Outline(Surface(TOOLS)), (), True)
    trace = Trace((Turn("", (Call("get_user", {"id": "u1", "count": 3}),), Usage()),), "decided")
    assert case.tested_by(trace) == [Call(*USER)]
