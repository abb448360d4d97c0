"""A provider's errors, and settings that are refused before any request."""

import pytest

from optimizer.errors import Incomplete, InputError, Outage
from tests.support.builtin_agent import each_api, script
from tests.support.loopback_model import Fail, Raw, Say


@each_api
def test_a_transient_error_is_retried(attempt, provider):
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
def test_a_provider_error_is_never_an_answer(attempt, provider, said, raised, words):
    with pytest.raises(raised, match=words):
        attempt(provider, script(said))


@each_api
@pytest.mark.parametrize("status", [400, 401, 403, 500])
def test_no_message_repeats_the_key(attempt, provider, status):
    with pytest.raises((InputError, Outage)) as raised:
        attempt(provider, lambda seen: Fail(status, f"You sent {seen.key}"))
    assert "dummy" not in str(raised.value)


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
