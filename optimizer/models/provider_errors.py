"""Sorts a hosted provider's errors into: retry, this request's fault, stop, or bad input."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from optimizer.errors import Incomplete, Outage, Refused, one_line
from optimizer.models.protocol import OUT_OF_CONTEXT, Reply
from optimizer.models.role import Role
from optimizer.trace import Usage

MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError)
"""Raised while parsing a reply that is not in the API's format. The SDKs do not validate."""
WITHHELD = "its message may quote the conversation, and only eval.share_traces = true shows it"
_LONGEST_RETRY_AFTER = 900  # Seconds. A longer wait is a quota for the hour or the day.
_LONGEST_OVERSIZED_WAIT = 20  # Seconds. The retries then span a minute's window, and no more.
_TOO_LONG = re.compile(
    r"context.(?:length|window|size|limit)|(?:prompt|input) is too long|string_above_max_length"
    r"|maximum prompt length|input token count|\+ .?max_new_tokens",
    re.I,
)
# These are about a tool, and about the output limit alone, in the same words.
_NOT_THE_PROMPT = re.compile(r"\btools[.\[]\d|_tokens. must be less than")
# Not "billing" alone: a temporary rate limit may link to that page, and a tool may be named so.
_NO_QUOTA = re.compile(r"insufficient_quota|credit balance|billing.hard.limit|usage limits", re.I)
_FILTERED = re.compile(r"content.(?:filter|policy)|invalid_prompt|requires moderation", re.I)
_RATE = re.compile(r"rate.?limit|per (?:min|hour|day)|\b[TR]P[MD]\b", re.I)
_LIMIT_AND_REQUESTED = re.compile(r"Limit:? (\d+),.*?Requested:? ~?(\d+)", re.I)
# An error inside a reply may have a name in place of a status.
_STATUS_BY_NAME = {
    r"rate_limit|too_many_requests|insufficient_quota|resource_exhausted": 429,
    r"server_error|api_error|overloaded|unavailable|timeout": 503,
    r"authentication|invalid_api_key": 401,
    r"billing|payment": 402,
    r"permission": 403,
    r"model_not_found|not_found_error": 404,
    r"invalid|context_length|content_filter|policy|image": 400,
}


@dataclass
class ProviderError(Exception):
    """What a provider answered in place of a reply."""

    status: int | None
    """None if no answer came, and 200 for an error inside a reply that has no known code."""
    message: str
    text: str = ""
    """The whole error, with its code and the parameter that it names."""
    headers: Mapping[str, str] = field(default_factory=dict)
    usage: Usage | None = field(default_factory=Usage)
    """What it was billed for, or None if that is unknown."""
    may_quote: bool = True
    """False if the message is the SDK's own, as for a timeout."""
    is_withheld: bool = False
    """The message still says what to correct or retry, but is never shown."""

    @classmethod
    def from_sdk(cls, error: Exception) -> "ProviderError":
        """Both SDKs raise their errors alike."""
        status, body = getattr(error, "status_code", None), getattr(error, "body", None)
        headers = getattr(getattr(error, "response", None), "headers", {})
        unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        usage = None if status in (None, 408, 504) and not unsent else Usage()
        message, may_quote = _message(body) or one_line(error), bool(status or body)
        return cls(status, message, f"{error} {body}", headers, usage, may_quote)

    @classmethod
    def in_reply(
        cls, error: Any, usage: Usage | None = None, was_answered: bool = False
    ) -> "ProviderError":
        """For an error that came with status 200, as a gateway's or a stream's does."""
        fields = error if isinstance(error, dict) else {}
        code, name = str(fields.get("code")), f"{fields.get('code')} {fields.get('type')}"
        named = (status for key, status in _STATUS_BY_NAME.items() if re.search(key, name, re.I))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else next(named, 200)
        if not (usage and usage.input):
            is_free = 400 <= status < 500 and status != 408 and not was_answered
            usage = Usage() if is_free else None
        return cls(status, _message(error), str(error), usage=usage)

    @property
    def is_rate_limit(self) -> bool:
        is_temporary = bool(_RATE.search(self.text)) or "retry-after" in self.headers
        return self.status == 429 or (self.status == 413 and is_temporary)

    @property
    def over_the_rate(self) -> tuple[int, int] | None:
        """A rate limit and the request's size, if the request alone is over it."""
        found = _LIMIT_AND_REQUESTED.search(self.text) if self.is_rate_limit else None
        return (int(found[1]), int(found[2])) if found and int(found[2]) > int(found[1]) else None

    @property
    def is_too_long(self) -> bool:
        if self.status == 413:
            return not self.is_rate_limit
        says_so = _TOO_LONG.search(self.text) and not _NOT_THE_PROMPT.search(self.text)
        return self.status in (400, 422) and bool(says_so)


@dataclass
class RetryableError(Outage):
    message: str
    wait: float | None = None
    """The seconds that the provider asked us to wait."""
    is_rate_limit: bool = False
    """All requests to this model must slow down."""

    def __str__(self) -> str:
        return self.message


class BadRequest(Refused):
    """A refusal that may be of this request's content, or of every request."""


def reply_or_raise(role: Role, error: ProviderError) -> Reply:
    """Returns a reply for a full context, which is the agent's own failure. Raises all else."""
    status, model, cause = error.status, role.settings.model, describe(role, error)
    if status in (400, 403, 422) and _FILTERED.search(error.text):
        raise Refused(model, cause)
    if status in (401, 403):
        # A 401 quotes part of the key. A 403 says what the key may not do.
        why = f"HTTP {status}" if status == 401 else cause
        raise role.error(f"the provider refused the key ({why}). Check {role.credentials}.")
    if status == 402 or (status in (400, 429) and _NO_QUOTA.search(error.text)):
        raise Incomplete(f"The quota for {model} is used up: {cause}. Top it up.")
    if error.is_too_long:
        return OUT_OF_CONTEXT
    if status in (400, 422):
        raise BadRequest(model, cause)
    if status in (404, 405):
        raise role.refused(cause)
    message, wait = f"{model}: {cause}", _retry_after(error.headers)
    if error.over_the_rate:
        # Waiting is unlikely to help, so this one gets a few tries and holds up no other.
        raise RetryableError(message, wait and min(wait, _LONGEST_OVERSIZED_WAIT))
    if not (status is None or status in (408, 409) or status >= 500 or error.is_rate_limit):
        raise Outage(message)
    if wait and wait > _LONGEST_RETRY_AFTER:
        raise Incomplete(f"{message}. It asks for a wait of {wait / 60:,.0f} minutes.")
    raise RetryableError(message, wait, error.is_rate_limit)


def malformed_reply(role: Role, error: Exception) -> Outage:
    return Outage(
        f"{role.settings.model}: the reply is not in that API's format ({one_line(error, 80)}); "
        f"check {role.table}.base_url and the model's prefix"
    )


def describe(role: Role, error: ProviderError) -> str:
    if error.is_withheld:
        return f"HTTP {error.status}; {WITHHELD}" if error.status else f"an error; {WITHHELD}"
    message = one_line(role.without_secrets(error.message))
    if error.status is None:
        return f"{message} at {role.shown_url or 'the provider'}"
    return f"HTTP {error.status}, {message}"


def _message(body: Any) -> str:
    if isinstance(body, list) and body:  # Google's form.
        return _message(body[0])
    if not isinstance(body, dict):
        return str(body or "")
    if body.get("error") and not body.get("message"):
        return _message(body["error"])
    # OpenRouter's own message is only "Provider returned error".
    upstream = body["metadata"].get("raw") if isinstance(body.get("metadata"), dict) else None
    return ": ".join(str(part) for part in (body.get("message") or body, upstream) if part)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
