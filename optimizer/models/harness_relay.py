"""Relays a harness's requests to its provider, so that each is metered, retried and recorded."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import httpx2
from starlette.requests import Request
from starlette.responses import Response

from optimizer.models.prices import Price
from optimizer.models.protocol import Reply
from optimizer.models.provider_errors import (
    MALFORMED,
    is_transient,
    malformed_reply,
    reply_or_raise,
)
from optimizer.models.providers.hosted_base import RelayableModel
from optimizer.models.retrying_client import RetryingClient
from optimizer.models.spending_meter import max_cost

Json = dict[str, Any]

# The SDK sets these headers itself, as it holds the real key and encodes the body again.
_NOT_PASSED = ("host", "authorization", "x-api-key", "connection", "content-", "accept-encoding")
_KEY_OR_QUOTA_ERRORS = (401, 402, 403)


class Relay:
    """Serves one rollout. A streamed reply is passed on once it is complete."""

    def __init__(self, model: RelayableModel, price: Price, client: RetryingClient) -> None:
        self.model, self._price, self._client = model, price, client
        self._refusal: Exception | None = None

    async def send(self, request: Request, body: Json) -> tuple[Response, Reply | None]:
        """The reply is None if the provider refused. The harness may know how to recover."""
        model, limit = self.model, self.model.role.settings.max_output_tokens
        asked = body.get(model.output_limit_key) or limit
        body = body | {model.output_limit_key: min(asked, limit)}

        async def once() -> tuple[tuple[Response, Reply | None], float]:
            started = time.perf_counter()
            response = await self.forward(request, body)
            if response.status_code >= 400:
                return (response, None), 0.0
            self._refusal = None
            try:
                reply = model.read_events(list(_events(bytes(response.body).decode())))
            except MALFORMED as error:
                raise malformed_reply(model.role, error) from None
            timed = replace(reply, seconds=time.perf_counter() - started)
            return (response, timed), self._price.usd(reply.usage)

        return await self._client.send(max_cost(self._price, json.dumps(body), limit), once)

    async def forward(self, request: Request, body: Json) -> Response:
        """Sends the request once, with the real key and without metering."""
        model, path = self.model, request.scope["path"]
        headers = {k: v for k, v in request.headers.items() if not k.startswith(_NOT_PASSED)}
        options = {"headers": headers, "params": dict(request.query_params)}
        try:
            answer = await model.client.post(
                path, cast_to=httpx2.Response, content=json.dumps(body).encode(), options=options
            )
        except model.sdk_error as error:
            answer = getattr(error, "response", None)
            status, is_billed = getattr(answer, "status_code", None), path == model.path
            if status in _KEY_OR_QUOTA_ERRORS or not status or (is_billed and is_transient(status)):
                reply_or_raise(model.role, error)
            self._refusal = error if is_billed else self._refusal
        kind = answer.headers.get("content-type")
        return Response(answer.content, answer.status_code, media_type=kind)

    def last_refusal(self) -> Reply | None:
        """Treats the refusal that a failed harness last got as any other agent's would be."""
        return reply_or_raise(self.model.role, self._refusal) if self._refusal else None


def _events(text: str) -> Iterator[Json]:
    if text.lstrip().startswith("{"):
        yield json.loads(text)
        return
    for line in text.split("\n"):
        field, _, value = line.partition(":")
        if field == "data" and value.strip() != "[DONE]":
            yield json.loads(value)
