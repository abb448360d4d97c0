"""What a hosted provider's error means for the run. Both official SDKs raise the same shapes."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx2

from optimizer.config import AgentConfig, Config, ModelConfig
from optimizer.config.secrets import Secrets
from optimizer.errors import Incomplete, InputError, Outage, one_line
from optimizer.models.protocol import OUT_OF_CONTEXT, Reply

_LONGEST_RETRY_AFTER = 900  # Seconds. A longer wait is a quota for the hour or the day.
_TOO_LONG = re.compile(
    r"context.(?:length|window|size|limit)|prompt is too long|string_above_max_length", re.I
)
_IN_A_TOOL = re.compile(r"\btools[.\[]\d")
# Not "billing" alone: a passing rate limit may link to that page, and a tool may be named so.
_NO_QUOTA = re.compile(r"insufficient_quota|credit balance|billing.hard.limit|usage limits", re.I)
_FILTERED = re.compile(r"content.(?:filter|policy)|invalid_prompt", re.I)


@dataclass
class Fault(Outage):
    """A request that is worth sending again."""

    said: str
    wait: float | None = None
    """Seconds, if the provider named any."""
    is_rate_limit: bool = False
    may_be_billed: bool = False

    def __str__(self) -> str:
        return self.said


def is_passing(status: int | None) -> bool:
    return status is None or status in (408, 409, 429) or status >= 500


@dataclass(frozen=True)
class Role:
    """A model as the config names it: `[agent]`, `[proposer]` or `[judge]`."""

    table: str
    settings: ModelConfig
    config: Config

    @property
    def agent(self) -> AgentConfig:
        assert isinstance(self.settings, AgentConfig)
        return self.settings

    @property
    def base_url(self) -> str | None:
        if not (written := self.settings.base_url):
            return None
        url = self.config.expand(written, f"{self.table}.base_url").strip()
        with suppress(httpx2.InvalidURL):
            parts = httpx2.URL(url)
            if parts.scheme in ("http", "https") and parts.host and (parts.port or 0) < 2**16:
                return url
        raise self.error(
            f'"{written}" is not an address. Write it as "http://host:8000/v1".', "base_url"
        )

    def error(self, problem: str, key: str = "model") -> InputError:
        return self.config.error(f"{self.table}.{key}", problem)

    def key(self, variable: str) -> str:
        key = os.environ.get(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise self.error(f"{variable} has a character that no key has. Copy the key again.")
        if key:
            return key
        hint = " (any value, if that server takes no key)" if self.settings.base_url else ""
        raise self.error(f"{self.settings.model} needs a key. Export {variable}{hint}.")

    def outcome(self, error: Exception, variable: str) -> Reply:
        """Running out of context is the agent's own failure. Every other error is raised."""
        status = getattr(error, "status_code", None)
        said = self._said(error)
        if status in (401, 403):
            # A 401 quotes part of the key. A 403 says what the key may not do.
            why = f"HTTP {status}" if status == 401 else said
            raise self.error(f"the provider refused the key ({why}). Check {variable}.")
        if status == 402 or (status in (400, 429) and _NO_QUOTA.search(str(error))):
            raise Incomplete(f"The quota for {self.settings.model} is used up: {said}. Top it up.")
        too_long = _TOO_LONG.search(str(error)) and not _IN_A_TOOL.search(str(error))
        if status == 413 or (status == 400 and too_long):
            return OUT_OF_CONTEXT
        if status in (400, 404, 405, 422) and not _FILTERED.search(str(error)):
            raise self.error(f"the provider refused the request: {said}. Check [{self.table}].")
        said = f"{self.settings.model}: {said}"
        if not is_passing(status):
            raise Outage(said)
        if (wait := _retry_after(error)) and wait > _LONGEST_RETRY_AFTER:
            raise Incomplete(f"{said}. It asks for a wait of {wait / 60:,.0f} minutes.")
        unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        raise Fault(said, wait, status == 429, status in (None, 408, 504) and not unsent)

    def _said(self, error: Exception) -> str:
        status, body = getattr(error, "status_code", None), getattr(error, "body", None)
        if status is None:
            where = Secrets.credentials_of(self.config).in_text(self.settings.base_url or "")
            return f"{one_line(error)} at {where or 'the provider'}"
        body = body.get("error", body) if isinstance(body, dict) else body
        text = str((body.get("message") if isinstance(body, dict) else None) or body or error)
        return f"HTTP {status}, {one_line(Secrets.of(self.config).in_text(text))}"

    def malformed(self, error: Exception) -> Outage:
        return Outage(
            f"{self.settings.model}: the reply is not in that API's form ({one_line(error, 80)}); "
            f"check {self.table}.base_url and the model's prefix"
        )


def _retry_after(error: Exception) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", {})
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(
            0.0, float(parsedate_to_datetime(headers["retry-after"]).timestamp()) - time.time()
        )
    return None


MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError)
"""What reading a reply raises when a server sent something else. The SDKs do not validate."""
