"""Stands between a harness and its provider, so that every request is metered and seen."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import httpx2
from starlette.requests import Request
from starlette.responses import Response

from optimizer.models.prices import Price
from optimizer.models.protocol import Reply
from optimizer.models.provider_errors import MALFORMED, Role, is_passing
from optimizer.models.retrying_client import RetryingClient
from optimizer.models.spending_meter import most_for

Json = dict[str, Any]

# Ours to set: the SDK brings the real key, and writes the body anew.
_NOT_PASSED = ("host", "authorization", "x-api-key", "connection", "content-", "accept-encoding")
_LASTING = (401, 402, 403)


@dataclass(frozen=True)
class Wire:
    """A provider's API, as a harness speaks it."""

    client: Any
    """The official SDK's, which holds the key."""
    key_variable: str
    error: type[Exception]
    path: str
    output_limit: str
    """The key of a request that holds it."""
    read: Callable[[Sequence[Json]], Reply]
    """From the events of a stream, or from a whole reply as the only one."""
    free_paths: tuple[str, ...] = ()


class Relay:
    """For one rollout. A reply is passed on when it is whole."""

    def __init__(self, wire: Wire, role: Role, price: Price, line: RetryingClient) -> None:
        self.wire, self._role, self._price, self._line = wire, role, price, line
        self._refusal: Exception | None = None

    async def send(self, request: Request, body: Json) -> tuple[Response, Reply | None]:
        """With no reply when the provider refused, which the harness may know how to mend."""
        wire, most = self.wire, self._role.settings.max_output_tokens
        body[wire.output_limit] = min(body.get(wire.output_limit) or most, most)

        async def once() -> tuple[tuple[Response, Reply | None], float]:
            started = time.perf_counter()
            response = await self.forward(request, body)
            if response.status_code >= 400:
                return (response, None), 0.0
            self._refusal = None
            try:
                reply = wire.read(list(_events(bytes(response.body).decode())))
            except MALFORMED as error:
                raise self._role.malformed(error) from None
            timed = replace(reply, seconds=time.perf_counter() - started)
            return (response, timed), self._price.usd(reply.usage)

        return await self._line.send(most_for(self._price, json.dumps(body), most), once)

    async def forward(self, request: Request, body: Json) -> Response:
        wire, path = self.wire, request.scope["path"]
        headers = {k: v for k, v in request.headers.items() if not k.startswith(_NOT_PASSED)}
        options = {"headers": headers, "params": dict(request.query_params)}
        try:
            answer = await wire.client.post(
                path, cast_to=httpx2.Response, content=json.dumps(body).encode(), options=options
            )
        except wire.error as error:
            answer = getattr(error, "response", None)
            status = getattr(answer, "status_code", None)
            if status in _LASTING or (is_passing(status) and (path == wire.path or not status)):
                self._role.outcome(error, wire.key_variable)
            self._refusal = error if path == wire.path else self._refusal
        kind = answer.headers.get("content-type")
        return Response(answer.content, answer.status_code, media_type=kind)

    def last_refusal(self) -> Reply | None:
        """For when the harness has failed. Raises what the refusal means, as for any agent."""
        if self._refusal is None:
            return None
        return self._role.outcome(self._refusal, self.wire.key_variable)


def _events(text: str) -> Iterator[Json]:
    if text.lstrip().startswith("{"):
        yield json.loads(text)
        return
    for line in text.split("\n"):
        field, _, value = line.partition(":")
        if field == "data" and value.strip() != "[DONE]":
            yield json.loads(value)
