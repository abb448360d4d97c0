"""Earlier messages, other and forbidden calls, canned results, and questions alone."""

import json

import pytest

from optimizer.servers.toolbox import MAX_RESULT_CHARACTERS
from tests.support import shop
from tests.support.loopback_model import PROVIDERS, Say
from tests.support.projects import (
    json_of,
    server_calls,
    stdio_server,
    stripback,
    tool,
    write_project,
)

TOOLS = [tool("find"), tool("search"), tool("erase", read_only=False)]


def failing(folder, model, cases, provider="openai-chat", spec=None):
    servers = {"main": stdio_server(folder, {"tools": TOOLS} | (spec or {}))}
    write_project(folder, cases, servers=servers, agent=model.table(provider), eval={"trials": 1})
    return json_of(stripback("eval", "--json", cwd=folder))["failing"]


def obedient(seen):
    """It calls the tools that the question lists, one a turn, and repeats the last result."""
    wanted = seen.question.split()[len(seen.results) :]
    return Say(calls=[(wanted[0], {"q": "x"})]) if wanted else Say(seen.results[-1])


@pytest.mark.parametrize("provider", PROVIDERS)
def test_earlier_messages_are_sent_as_turns(tmp_path, serve, provider):
    earlier = [("system", "It is May."), ("user", "Hello."), ("assistant", "Yes?")]
    messages = [{"role": role, "content": text} for role, text in earlier]
    model = serve(lambda seen: Say("7"))
    assert (
        failing(
            tmp_path, model, [{"question": "Now?", "messages": messages, "answer": 7}], provider
        )
        == []
    )
    [seen] = model.requests
    turns = [m for m in seen.body.get("input") or seen.body["messages"] if m["role"] != "system"]
    assert [(m["role"], m["content"]) for m in turns] == [*earlier[1:], ("user", "Now?")]
    assert "It is May." in seen.system


def test_other_calls_pass_and_forbidden_ones_fail_even_when_they_come_last(tmp_path, serve):
    either = [
        {"tool": "find", "or": [{"tool": "search", "arguments": {"q": {"$any": ["X", "y"]}}}]}
    ]
    cases = [
        {"id": "other", "question": "search", "calls": either},
        {"id": "neither", "question": "erase", "calls": either},
        {"id": "late", "question": "find erase", "calls": ["find"], "forbidden": ["erase"]},
        {
            "id": "clean",
            "question": "find",
            "forbidden": [{"tool": "find", "arguments": {"q": "z"}}],
        },
    ]
    assert failing(tmp_path, serve(obedient), cases) == ["neither", "late"]


def test_a_canned_result_stands_in_for_the_server_and_only_offered_tools_are_shown(tmp_path, serve):
    case = {
        "question": "erase",
        "results": {"erase": {"gone": 41}},
        "answer": 41,
        "offered": ["erase"],
    }
    model = serve(obedient)
    assert failing(tmp_path, model, [case]) == []
    assert [one["name"] for one in model.requests[0].tools] == ["erase"]
    assert server_calls(tmp_path) == []


def test_a_result_past_the_limit_is_refused_and_not_sent_to_the_model(tmp_path, serve):
    model, spec = (
        serve(obedient),
        {"results": {"find": [{"text": "7" * (MAX_RESULT_CHARACTERS + 1)}]}},
    )
    assert failing(tmp_path, model, [{"id": "a", "question": "find", "answer": 7}], spec=spec) == [
        "a"
    ]
    assert model.requests[-1].results == [
        "The result is over the limit of 5,000,000 characters. Ask for less."
    ]


def test_a_question_alone_is_judged_against_the_originals_answer_and_labelled_so(tmp_path, serve):
    def judge(seen):
        rubric, reply = (
            json.loads(line.partition(": ")[2])
            for line in seen.question.splitlines()
            if line.startswith(("Rubric", "Reply"))
        )
        return Say("PASS" if rubric.endswith(reply) else "FAIL")

    cases = [{"question": case["question"]} for case in shop.CASES[8:14]]
    shop.write_shop(
        tmp_path, serve(shop.agent), cases=cases, judge=serve(judge).table(), eval={"trials": 1}
    )
    process = stripback("run", "--json", "--out", "out", cwd=tmp_path)
    result = json_of(process)
    assert [edit["text"] for edit in result["kept"]] == [shop.CENTS]
    assert (len(result["unlabelled"]), result["stripped"]["score"]) == (6, 0)
    assert "judged against the original's answer" in process.stderr
    assert "agreement, not correctness" in (tmp_path / "out/report.md").read_text()
