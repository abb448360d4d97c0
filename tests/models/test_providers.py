"""The built-in agent on the real SDKs, through each wire API, against a model on loopback."""

import asyncio
import json

import pytest

from optimizer.agents.builtin import BuiltinAgent
from optimizer.agents.protocol import AgentSetup
from optimizer.config import ModelConfig, load_config
from optimizer.errors import Incomplete, InputError, Outage
from optimizer.evals.cases import Case
from optimizer.models.prices import price_of
from optimizer.models.provider_errors import Role
from optimizer.models.provider_tools import ProviderTools
from optimizer.models.providers.registry import open_model
from optimizer.models.spending_meter import Meter
from optimizer.runtime.project import open_project
from optimizer.servers.edited_tools import EditedTools
from optimizer.servers.toolbox import NOT_RUN
from optimizer.surface.edits import Candidate
from optimizer.templates import Prompts
from optimizer.trace import Trace, Turn, Usage
from tests.support.loopback_model import PROVIDERS, Fail, Raw, Say
from tests.support.projects import KEYS, tool, write_project

CASE = Case(id="1", question="How many?", answer=7)
TOOLS = [tool("count", "Counts.", what="Of what."), tool("other")]
each_api = pytest.mark.parametrize("provider", PROVIDERS)


@pytest.fixture
def attempt(tmp_path, serve, monkeypatch):
    """Runs one case. `attempt.requests` are what the model saw, `attempt.meter` what it cost."""
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)

    def run(provider, brain, tools=TOOLS, case=CASE, usd=None, **settings):
        server = serve(brain)
        run.requests, run.meter = server.requests, Meter(usd, 0, lambda *_: None)
        (tmp_path / "tools.json").write_text(json.dumps(tools))
        servers, table = {"main": {"tools": "tools.json"}}, server.table(provider) | settings
        config = load_config(write_project(tmp_path, servers=servers, agent=table))

        async def rollout():
            model = open_model(Role("agent", config.agent, config), run.meter, Prompts(), print)
            try:
                async with open_project(config) as project:
                    surface, toolbox = project.outline.surface, project.toolbox
                    briefing = AgentSetup(Candidate(), surface, EditedTools(toolbox, surface.tools))
                    agent = BuiltinAgent(model, config.agent, Prompts())
                    return await agent.attempt(briefing, case)
            finally:
                await model.close()

        return asyncio.run(rollout())

    return run


def script(*replies):
    """A brain that says these in turn, and then the last one for ever."""
    left = list(replies)
    return lambda _seen: left.pop(0) if len(left) > 1 else left[0]


@each_api
def test_parallel_calls_and_later_turns_get_their_results_under_their_ids(attempt, provider):
    first = Say("Let me see.", [("count", {"what": None}), ("cuont", {})])
    trace = attempt(provider, script(first, Say(calls=[("other", {})]), Say("7")))

    assert [[call.tool for call in turn.calls] for turn in trace.turns] == [
        ["count", "cuont"],
        ["other"],
        [],
    ]
    assert (trace.answer, trace.calls[0].arguments) == ("7", {"what": None})
    last = attempt.requests[-1]
    assert last.results == [NOT_RUN, 'There is no tool "cuont". Did you mean "count"?', NOT_RUN]
    sent = json.dumps(last.body)
    assert [sent.count(f'"call_{n}"') for n in range(3)] == [2, 2, 2]
    assert "Let me see." in sent and "null" in sent
    assert last.key == KEYS["ANTHROPIC_API_KEY" if provider == "anthropic" else "OPENAI_API_KEY"]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_reasoning_is_sent_back_with_each_later_turn(attempt, provider):
    call = Say(calls=[("other", {})])
    attempt(provider, script(call, call, Say("7")))
    assert [json.dumps(seen.body).count("sealed") for seen in attempt.requests] == [0, 1, 2]


@pytest.mark.parametrize(
    ("provider", "expected"),
    [
        ("openai", {"reasoning": {"effort": "high"}}),
        ("openai-chat", {"reasoning_effort": "high"}),
        ("anthropic", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
    ],
)
def test_reasoning_effort_is_sent_only_when_it_is_set(attempt, provider, expected):
    attempt(provider, script(Say("7")))
    plain = attempt.requests[0].body
    attempt(provider, script(Say("7")), reasoning_effort="high")
    assert attempt.requests[0].body == plain | expected
    assert not plain.keys() & expected.keys()


def test_anthropic_gets_cache_marks_on_the_tools_the_system_prompt_and_the_end(attempt):
    attempt("anthropic", script(Say("7")), fixed_prompt="Hello.")
    body = attempt.requests[0].body
    marked = ["cache_control" in part for part in (*body["tools"], *body["system"], body)]
    assert marked == [False, True, True, True]


def test_openai_gets_one_cache_key_for_each_surface(attempt):
    def key(question, **settings):
        attempt(
            "openai", script(Say("7")), case=Case(id=1, question=question, answer=7), **settings
        )
        return attempt.requests[0].body["prompt_cache_key"]

    assert key("One?") == key("Two?") != key("One?", fixed_prompt="Hello.")


@each_api
def test_usage_counts_cached_tokens_once_and_is_billed_at_the_configured_price(attempt, provider):
    price = {"input": 10, "output": 100, "cache_read": 1}
    trace = attempt(provider, script(Say("It is 7.", cached=20)), price=price)
    size = len(attempt.requests[0].told + CASE.question) // 4
    assert trace.turns[0].usage == Usage(size, 3, cache_read=20)
    assert attempt.meter.spent == pytest.approx(((size - 20) * 10 + 20 + 300) / 1e6)
    assert trace.seconds > 0


@pytest.mark.parametrize(
    ("model", "usage", "usd"),
    [
        ("openai:gpt-4o", Usage(3000, 100, cache_read=2000), 0.0025 + 0.0025 + 0.001),
        ("openai-chat:gpt-4o", Usage(1000, 100), 0.0025 + 0.001),
        ("anthropic:claude-haiku-4-5", Usage(4000, 100, 2000, 1000), 0.001 + 0.0002 + 0.00175),
    ],
)
def test_a_listed_model_is_priced_from_the_table(model, usage, usd):
    assert price_of(ModelConfig(model=model)).usd(usage) == pytest.approx(usd)


def test_a_model_without_a_price_is_costed_in_tokens_and_cannot_have_a_budget(attempt):
    price = price_of(ModelConfig(model="openai:simulated"))
    assert (price.of(Usage(30, 4)), price.usd(Usage(30, 4))) == (34, 0)
    with pytest.raises(InputError, match=r"no price is known .* Add price"):
        attempt("openai", script(Say("7")), usd=5)


def test_the_cost_that_decides_ignores_what_the_cache_happened_to_hold():
    rates = {"input": 10, "output": 0, "cache_read": 1}
    price = price_of(ModelConfig(model="openai:gpt-4o", price=rates))
    for cached in (0, 100):
        trace = Trace(tuple(Turn("", (), Usage(size, 5, cached)) for size in (100, 150)))
        assert price.cost(trace) == pytest.approx((1000 + 100 + 500) / 1e6)


def test_a_request_that_could_break_the_budget_is_not_sent(attempt):
    price = {"input": 0, "output": 1_000_000}
    with pytest.raises(Incomplete, match=r"Raise budget\.usd"):
        calling = script(Say(calls=[("other", {})]))
        attempt("openai-chat", calling, usd=30, price=price, max_output_tokens=10)
    assert 20 < attempt.meter.spent <= 30


@each_api
def test_names_and_schemas_that_a_provider_refuses_are_adapted_and_mapped_back(attempt, provider):
    either = [{"properties": {"$filter": {}}, "required": ["$filter"]}, {"properties": {"id": {}}}]
    names = ["files.read", "files_read", "files/read", "x" * 70, "x" * 71, "読む"]
    tools = [{"name": name, "inputSchema": {"anyOf": either}} for name in names]

    def brain(seen):
        calls = [(t["name"], dict.fromkeys(t["parameters"]["properties"], 1)) for t in seen.tools]
        return Say("7") if seen.results else Say(calls=calls)

    trace = attempt(provider, brain, tools)

    assert [(c.tool, c.arguments) for c in trace.calls] == [
        (name, {"$filter": 1, "id": 1}) for name in names
    ]
    sent = attempt.requests[0].tools[1]
    assert (sent["name"], list(sent["parameters"]["properties"])) == (
        "files_read",
        ["_filter", "id"],
    )


@pytest.mark.parametrize(
    ("schema", "properties", "required"),
    [
        ({}, {}, None),
        ({"properties": {"a": {"type": "array"}}}, {"a": {"type": "array", "items": {}}}, None),
        (
            {"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": {}}, "required": ["a"]}}},
            {"a": {}},
            ["a"],
        ),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"$ref": "#/$defs/A"}}}, {}, None),
        (
            {"allOf": [{"properties": {k: {}}, "required": [k]} for k in "ab"]},
            {"a": {}, "b": {}},
            ["a", "b"],
        ),
        (
            {"oneOf": [{"properties": {"k": {"const": k}}, "required": ["k", k]} for k in "ab"]},
            {"k": {"anyOf": [{"const": "a"}, {"const": "b"}]}},
            ["k"],
        ),
        ({"properties": None, "required": None, "allOf": None}, {}, None),
    ],
)
def test_a_root_becomes_one_object_that_takes_all_that_it_took(schema, properties, required):
    sent = ProviderTools([{"name": "t", "inputSchema": schema}]).functions[0].parameters
    assert (sent["type"], sent["properties"]) == ("object", properties)
    assert sent.get("required") == required
    assert not sent.keys() & {"$ref", "allOf", "oneOf"}


@pytest.mark.parametrize("provider", ["openai", "openai-chat"])
def test_arguments_that_are_not_json_go_back_to_the_model_as_an_error(attempt, provider):
    trace = attempt(provider, script(Say(calls=[("count", '{"what": '), ("other", "")]), Say("7")))
    assert [call.is_error for call in trace.calls] == [True, False]
    assert "valid JSON" in attempt.requests[1].results[0]


def test_a_case_with_only_calls_ends_as_soon_as_it_is_decided(attempt):
    case = Case(id="1", question="Count.", calls=[{"tool": "count"}])
    brain = script(Say(calls=[("other", {})]), Say(calls=[("count", {})]))
    assert attempt("openai-chat", brain, case=case).ending == "decided"
    assert len(attempt.requests) == 2


@each_api
@pytest.mark.parametrize(
    ("said", "ending", "requests"),
    [
        (Say("7", [("other", {})]), "out_of_turns", 3),
        (Say("7", [("other", {})], cut=True), "out_of_output", 1),
        (Fail(400, "This exceeds the context window of the model."), "out_of_context", 1),
        (Fail(400, "prompt is too long: 201000 tokens > 200000"), "out_of_context", 1),
    ],
)
def test_an_agent_that_runs_out_has_no_answer(attempt, provider, said, ending, requests):
    trace = attempt(provider, script(said), max_turns=3)
    assert (trace.ending, trace.answer, len(attempt.requests)) == (ending, None, requests)


@each_api
def test_a_passing_fault_is_retried(attempt, provider):
    assert attempt(provider, script(Fail(429), Fail(503), Say("7"))).answer == "7"


@each_api
@pytest.mark.parametrize(
    ("said", "raised", "words"),
    [
        (Fail(429, "Rate limit. See /account/billing"), Outage, "HTTP 429, Rate limit"),
        (Fail(500), Outage, "HTTP 500"),
        (Fail(400, "flagged by the content filter"), Outage, "content filter"),
        (Raw({"hello": "world"}), Outage, "agent.base_url"),
        (Raw("<html>"), Outage, "agent.base_url"),
        (Fail(429, "insufficient_quota"), Incomplete, "Top it up"),
        (Fail(401), InputError, "_API_KEY"),
        (Fail(403, "no access to this model"), InputError, "no access to this model"),
        (Fail(404, "no such model"), InputError, "agent.model: .*no such model"),
        (Fail(400, "Invalid schema for get_billing"), InputError, "get_billing"),
        (Fail(400, "tools[0].description: string_above_max_length"), InputError, "description"),
    ],
)
def test_a_fault_of_the_provider_is_never_an_answer(attempt, provider, said, raised, words):
    with pytest.raises(raised, match=words):
        attempt(provider, script(said))


@each_api
@pytest.mark.parametrize("status", [400, 401, 403, 500])
def test_no_message_repeats_the_key(attempt, provider, status):
    with pytest.raises((InputError, Outage)) as raised:
        attempt(provider, lambda seen: Fail(status, f"You sent {seen.key}"))
    assert "dummy" not in str(raised.value)


def chat(content, finish="stop", tokens=1):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish}
    return Raw({"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 1}})


@pytest.mark.parametrize(
    "said", [chat("", "error"), chat("", "content_filter"), chat("7", tokens=None)]
)
def test_a_reply_that_a_gateway_broke_off_or_did_not_count_is_an_outage(attempt, said):
    with pytest.raises(Outage):
        attempt("openai-chat", script(said))


def test_a_compatible_server_may_answer_in_parts(attempt):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "7"}]
    assert attempt("openai-chat", script(chat(parts))).answer == "7"


def test_anthropic_is_not_sent_back_its_empty_text(attempt):
    attempt("anthropic", script(Say("\n\n", [("other", {})]), Say("7")))
    blocks = attempt.requests[1].body["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "tool_use"]


@pytest.mark.parametrize(
    ("provider", "settings"),
    [
        ("openai", {"base_url": "http://"}),
        ("openai", {"base_url": "http://127.0.0.1:port/v1"}),
        ("openai", {"base_url": "${STRIPBACK_TEST_UNSET}"}),
        ("anthropic", {"temperature": 0}),
        ("anthropic", {"reasoning_effort": "minimal"}),
    ],
)
def test_a_setting_that_cannot_work_is_refused_before_any_request(attempt, provider, settings):
    with pytest.raises(InputError, match=f"stripback.toml: agent.{next(iter(settings))}: "):
        attempt(provider, script(Say("7")), **settings)
    assert attempt.requests == []


def test_a_key_that_was_pasted_with_an_ellipsis_is_refused(attempt, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy…key")
    with pytest.raises(InputError, match="OPENAI_API_KEY has a character"):
        attempt("openai", script(Say("7")))
