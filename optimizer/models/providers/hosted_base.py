"""What the adapters of the official SDKs share."""

from abc import ABC, abstractmethod
from typing import Any

from optimizer.models.protocol import Reply, Request
from optimizer.models.provider_errors import MALFORMED, Role


class HostedModel(ABC):
    def __init__(self, role: Role, client: Any, error: type[Exception], key_variable: str) -> None:
        """`error` is the SDK's own."""
        self._role, self._client, self._error, self._key_variable = (
            role,
            client,
            error,
            key_variable,
        )

    async def reply(self, request: Request) -> Reply:
        try:
            return await self._ask(request)
        except self._error as error:
            return self._role.outcome(error, self._key_variable)
        except MALFORMED as error:
            raise self._role.malformed(error) from None

    async def close(self) -> None:
        await self._client.close()

    @abstractmethod
    async def _ask(self, request: Request) -> Reply: ...
