"""Wraps a model so that its requests are timed, metered and retried."""

import json
import time
from dataclasses import replace

from optimizer.models.prices import Price
from optimizer.models.protocol import Model, Reply, Request
from optimizer.models.retrying_client import RetryingClient
from optimizer.models.spending_meter import Meter, max_cost


class MeteredModel:
    def __init__(self, model: Model, price: Price, max_output: int, meter: Meter) -> None:
        self.price = price
        self._model = model
        self._max_output = max_output
        self._client = RetryingClient(meter)

    async def reply(self, request: Request) -> Reply:
        async def once() -> tuple[Reply, float]:
            started = time.perf_counter()
            reply = await self._model.reply(request)
            seconds = reply.seconds or time.perf_counter() - started
            return replace(reply, seconds=seconds), self.price.usd(reply.usage)

        return await self._client.send(self._max_cost(request), once)

    async def close(self) -> None:
        await self._model.close()

    def _max_cost(self, request: Request) -> float:
        if self._client.meter.limit is None:
            return 0.0
        if not request.steps:
            first = [
                request.system,
                request.first_messages(),
                [f.fields() for f in request.functions],
            ]
            return max_cost(self.price, json.dumps(first), self._max_output)
        last = request.steps[-1]
        known = last.reply.usage.input + last.reply.usage.output
        new = json.dumps([call.result for call in last.outcomes])
        return max_cost(self.price, new, self._max_output, known)
