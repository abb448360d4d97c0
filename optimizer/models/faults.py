"""What a hosted provider's error means for the run. Both official SDKs raise the same shapes."""

import os
import re
from dataclasses import dataclass

from optimizer.config import Config, ModelConfig
from optimizer.errors import Incomplete, InputError, Outage, one_line
from optimizer.models.protocol import OUT_OF_CONTEXT, Reply

SDK_RETRIES = 4  # The SDKs back off and honour Retry-After.
_TOO_LONG = re.compile(
    r"context.(?:length|window|size|limit)|prompt is too long|string_above_max_length", re.I
)
_NO_QUOTA = re.compile(r"insufficient_quota|credit balance|billing|usage limits", re.I)
_FILTERED = re.compile(r"content.(?:filter|policy)|invalid_prompt", re.I)


@dataclass(frozen=True)
class Role:
    """A model as the config names it: `[agent]`, `[proposer]` or `[judge]`."""

    table: str
    settings: ModelConfig
    config: Config

    @property
    def base_url(self) -> str | None:
        url = self.settings.base_url
        return self.config.expand(url, f"{self.table}.base_url") if url else None

    def error(self, problem: str, key: str = "model") -> InputError:
        return self.config.error(f"{self.table}.{key}", problem)

    def key(self, variable: str) -> str:
        if key := os.environ.get(variable, "").strip():
            return key
        hint = " (any value, if that server takes no key)" if self.settings.base_url else ""
        raise self.error(f"{self.settings.model} needs a key. Export {variable}{hint}.")

    def outcome(self, error: Exception, variable: str) -> Reply:
        """Running out of context is the agent's own failure. Every other error is raised."""
        status = getattr(error, "status_code", None)
        said = one_line(str(error).replace(self.key(variable), "…"))
        if status in (401, 403):
            raise self.error(f"the provider refused the key (HTTP {status}). Check {variable}.")
        if status == 402 or (status in (400, 429) and _NO_QUOTA.search(str(error))):
            raise Incomplete(f"The quota for {self.settings.model} is used up: {said}. Top it up.")
        if status == 413 or (status == 400 and _TOO_LONG.search(str(error))):
            return OUT_OF_CONTEXT
        if status in (400, 404, 405, 422) and not _FILTERED.search(str(error)):
            raise self.error(f"the provider refused the request: {said}. Check [{self.table}].")
        raise Outage(f"{self.settings.model}: {said}")

    def malformed(self, error: Exception) -> Outage:
        return Outage(
            f"{self.settings.model}: the reply is not in that API's form ({one_line(error, 80)}); "
            f"check {self.table}.base_url and the model's prefix"
        )


MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError)
"""What reading a reply raises when a server sent something else. The SDKs do not validate."""
