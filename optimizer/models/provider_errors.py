"""Sorts a hosted provider's errors into: retry, stop, or bad input. Both SDKs raise them alike."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx2

from optimizer.config.secrets import Secrets
from optimizer.errors import Incomplete, Outage, one_line
from optimizer.models.protocol import OUT_OF_CONTEXT, Reply
from optimizer.models.role import Role

MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError)
"""Raised while parsing a reply that is not in the API's format. The SDKs do not validate."""
_LONGEST_RETRY_AFTER = 900  # Seconds. A longer wait is a quota for the hour or the day.
_TOO_LONG = re.compile(
    r"context.(?:length|window|size|limit)|prompt is too long|string_above_max_length", re.I
)
_IN_A_TOOL = re.compile(r"\btools[.\[]\d")
# Not "billing" alone: a temporary rate limit may link to that page, and a tool may be named so.
_NO_QUOTA = re.compile(r"insufficient_quota|credit balance|billing.hard.limit|usage limits", re.I)
_FILTERED = re.compile(r"content.(?:filter|policy)|invalid_prompt", re.I)


@dataclass
class RetryableError(Outage):
    message: str
    wait: float | None = None
    """The seconds that the provider asked us to wait."""
    is_rate_limit: bool = False
    may_be_billed: bool = False

    def __str__(self) -> str:
        return self.message


def is_transient(status: int | None) -> bool:
    return status is None or status in (408, 409, 429) or status >= 500


def reply_or_raise(role: Role, error: Exception) -> Reply:
    """Returns a reply for a full context, which is the agent's own failure. Raises all else."""
    status, model = getattr(error, "status_code", None), role.settings.model
    cause = _describe(role, error)
    if status in (401, 403):
        # A 401 quotes part of the key. A 403 says what the key may not do.
        why = f"HTTP {status}" if status == 401 else cause
        raise role.error(f"the provider refused the key ({why}). Check {role.key_variable}.")
    if status == 402 or (status in (400, 429) and _NO_QUOTA.search(str(error))):
        raise Incomplete(f"The quota for {model} is used up: {cause}. Top it up.")
    too_long = _TOO_LONG.search(str(error)) and not _IN_A_TOOL.search(str(error))
    if status == 413 or (status == 400 and too_long):
        return OUT_OF_CONTEXT
    if status in (400, 404, 405, 422) and not _FILTERED.search(str(error)):
        raise role.error(f"the provider refused the request: {cause}. Check [{role.table}].")
    message = f"{model}: {cause}"
    if not is_transient(status):
        raise Outage(message)
    if (wait := _retry_after(error)) and wait > _LONGEST_RETRY_AFTER:
        raise Incomplete(f"{message}. It asks for a wait of {wait / 60:,.0f} minutes.")
    unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
    raise RetryableError(message, wait, status == 429, status in (None, 408, 504) and not unsent)


def malformed_reply(role: Role, error: Exception) -> Outage:
    return Outage(
        f"{role.settings.model}: the reply is not in that API's format ({one_line(error, 80)}); "
        f"check {role.table}.base_url and the model's prefix"
    )


def _describe(role: Role, error: Exception) -> str:
    status, body = getattr(error, "status_code", None), getattr(error, "body", None)
    if status is None:
        where = Secrets.credentials_of(role.config).in_text(role.settings.base_url or "")
        return f"{one_line(error)} at {where or 'the provider'}"
    body = body.get("error", body) if isinstance(body, dict) else body
    text = str((body.get("message") if isinstance(body, dict) else None) or body or error)
    return f"HTTP {status}, {one_line(Secrets.of(role.config).in_text(text))}"


def _retry_after(error: Exception) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", {})
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
