"""A case's keys in real rollouts: earlier messages, calls, canned results, a question alone."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from optimizer.servers.toolbox import MAX_RESULT_CHARACTERS
from tests.support import shop
from tests.support.loopback_model import PROVIDERS, LoopbackModel, Say
from tests.support.projects import (
    json_of,
    server_calls,
    stdio_server,
    stripback,
    tool,
    write_project,
)

TOOLS = [*map(tool, ["find", "search", "count", "dump"]), tool("erase", read_only=False)]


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
    case = {"question": "Now?", "messages": messages, "answer": 7}
    assert failing(tmp_path, model, [case], provider) == []
    [seen] = model.requests
    turns = [m for m in seen.body.get("input") or seen.body["messages"] if m["role"] != "system"]
    assert [(m["role"], m["content"]) for m in turns] == [*earlier[1:], ("user", "Now?")]
    assert "It is May." in seen.system


EITHER = [{"tool": "find", "or": [{"tool": "search", "arguments": {"q": {"$any": ["X", "y"]}}}]}]
CASES = {
    "other": {"question": "search", "calls": EITHER},
    "neither": {"question": "erase", "calls": EITHER},
    "late": {"question": "find erase", "calls": ["find"], "forbidden": ["erase"]},
    "clean": {"question": "find", "forbidden": [{"tool": "find", "arguments": {"q": "z"}}]},
    "canned": {
        "question": "count",
        "results": {"count": {"total": 41}},
        "answer": 41,
        "offered": ["count"],
    },
    "canned write": {"question": "erase erase", "results": {"erase": "41"}, "answer": 41},
    "huge": {"question": "dump", "answer": 7},
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("cases"), LoopbackModel(obedient)
    cases = [{"id": name, **case} for name, case in CASES.items()]
    spec = {"results": {"dump": [{"text": "7" * (MAX_RESULT_CHARACTERS + 1)}]}}
    with closing(model):
        failed = {*failing(folder, model, cases, spec=spec)}
    last_request = {seen.question: seen for seen in model.requests}
    return SimpleNamespace(folder=folder, failed=failed, last_request=last_request)


def test_alternative_calls_pass_and_forbidden_ones_fail_even_when_they_come_last(evaluated):
    assert evaluated.failed & {"other", "neither", "late", "clean"} == {"neither", "late"}


def test_a_canned_result_replaces_the_servers_and_only_offered_tools_are_shown(evaluated):
    assert evaluated.failed.isdisjoint({"canned", "canned write"})
    assert [one["name"] for one in evaluated.last_request["count"].tools] == ["count"]
    assert {"count", "erase"}.isdisjoint(call["tool"] for call in server_calls(evaluated.folder))


def test_a_result_past_the_limit_is_refused_and_not_sent_to_the_model(evaluated):
    assert "huge" in evaluated.failed
    assert evaluated.last_request["dump"].results == [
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
    assert (
        "against the original's answer, which may be wrong"
        in (tmp_path / "out/report.md").read_text()
    )
