"""The spending meter. Every request of the agent, the proposer and the judge passes through it."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import replace

from optimizer.errors import Incomplete
from optimizer.models.prices import Price
from optimizer.models.protocol import Model, Reply, Request
from optimizer.trace import Usage

# Dense JSON comes to about three bytes a token, and providers add a preamble for tools.
_BYTES_A_TOKEN_AT_LEAST = 2
_PREAMBLE_TOKENS = 600


class Meter:
    def __init__(self, limit: float | None, spent: float, record: Callable[[float], None]) -> None:
        self.limit = limit
        self.spent = spent
        self._record = record
        self._reserved: list[float] = []
        self._settled = asyncio.Event()

    async def reserve(self, usd: float) -> None:
        """Wait until the most that a request could cost fits beside those in flight."""
        while self.limit is not None and self.spent + sum(self._reserved) + usd > self.limit:
            if not self._reserved:
                raise Incomplete(
                    f"The budget of ${self.limit:g} is used up: ${self.spent:.4f} is spent, and "
                    f"the next request could cost ${usd:.4f}. Raise budget.usd."
                )
            await self._settled.wait()
        self._reserved.append(usd)

    def settle(self, reserved: float, billed: float) -> None:
        self._reserved.remove(reserved)
        self.spent += billed
        self._settled.set()
        self._settled = asyncio.Event()
        if billed:
            self._record(billed)


class MeteredModel:
    def __init__(self, model: Model, price: Price, max_output: int, meter: Meter) -> None:
        self.price = price
        self._model = model
        self._max_output = max_output
        self._meter = meter

    async def reply(self, request: Request) -> Reply:
        most, billed = self._most(request), 0.0
        await self._meter.reserve(most)
        started = time.perf_counter()
        try:
            reply = await self._model.reply(request)
            billed = self.price.usd(reply.usage)
        finally:
            self._meter.settle(most, billed)
        return replace(reply, seconds=reply.seconds or time.perf_counter() - started)

    async def close(self) -> None:
        await self._model.close()

    def _most(self, request: Request) -> float:
        if self._meter.limit is None:
            return 0.0
        if request.steps:
            last = request.steps[-1]
            known = last.reply.usage.input + last.reply.usage.output
            new: object = [call.result for call in last.outcomes]
        else:
            known, new = (
                0,
                [request.system, request.question, [f.fields() for f in request.functions]],
            )
        return most_for(self.price, json.dumps(new), self._max_output, known)


def most_for(price: Price, sent: str, max_output: int, known_tokens: int = 0) -> float:
    """The most that a request could cost, in USD. `sent` is its JSON, less what is known."""
    size = known_tokens + _PREAMBLE_TOKENS + len(sent) // _BYTES_A_TOKEN_AT_LEAST
    return max(price.usd(Usage(size, max_output, cache_write=written)) for written in (0, size))
