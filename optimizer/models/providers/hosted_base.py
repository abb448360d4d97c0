"""Base classes for providers that are reached through an SDK like OpenAI's or Anthropic's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from optimizer.models.protocol import Reply, Request
from optimizer.models.provider_errors import MALFORMED, malformed_reply, reply_or_raise
from optimizer.models.role import Role


class HostedModel(ABC):
    sdk_client: Callable[..., Any]
    sdk_error: type[Exception]

    def __init__(self, role: Role, *_for_local_models: object) -> None:
        self.role = role
        # With a timeout of our own, Anthropic's SDK takes a large max_tokens without streaming.
        self.client = self.sdk_client(
            api_key=role.api_key(),
            base_url=role.base_url,
            timeout=role.settings.timeout,
            max_retries=0,
        )

    async def reply(self, request: Request) -> Reply:
        try:
            return await self._send(request)
        except self.sdk_error as error:
            return reply_or_raise(self.role, error)
        except MALFORMED as error:
            raise malformed_reply(self.role, error) from None

    async def close(self) -> None:
        await self.client.close()

    @abstractmethod
    async def _send(self, request: Request) -> Reply: ...


class RelayableModel(HostedModel):
    """A provider to which a harness's own requests can be relayed."""

    path: str
    unbilled_paths: tuple[str, ...] = ()
    output_limit_key: str

    @abstractmethod
    def read_events(self, events: Sequence[dict[str, Any]]) -> Reply:
        """Parses a stream's events. A reply that was not streamed comes as a single event."""
