"""The spending meter. Every request of the agent, the proposer and the judge passes through it."""

import asyncio
from collections.abc import Callable

from optimizer.errors import Incomplete
from optimizer.models.prices import Price
from optimizer.trace import Usage

# Dense JSON comes to about three bytes a token, and providers add a preamble for tools.
_BYTES_A_TOKEN_AT_LEAST = 2
_PREAMBLE_TOKENS = 600

Record = Callable[[float, float], None]
"""Takes a new charge, and the sum of all reservations for which no bill is known."""


class Meter:
    def __init__(
        self, limit: float | None, spent: float, record: Record, unanswered: float = 0.0
    ) -> None:
        self.limit = limit
        self.spent = spent
        self.unanswered = unanswered
        """The most that requests could have cost whose reply never came. The limit counts it."""
        self.largest = 0.0
        """Of the reservations so far."""
        self._record = record
        self._reserved: list[float] = []
        self._settled = asyncio.Event()

    @property
    def used(self) -> float:
        return self.spent + self.unanswered

    async def reserve(self, usd: float) -> None:
        """Wait until the most that a request could cost fits beside those in flight."""
        if self.limit is None:
            return
        while self.used + sum(self._reserved) + usd > self.limit:
            if not self._reserved:
                lost = (
                    f", ${self.unanswered:.4f} may be for lost replies" if self.unanswered else ""
                )
                raise Incomplete(
                    f"The budget of ${self.limit:g} is used up: ${self.spent:.4f} is spent{lost}, "
                    f"and the next request could cost ${usd:.4f}. Raise budget.usd."
                )
            await self._settled.wait()
        # Stored before the request is sent, as a killed process is billed for it all the same.
        self._record(0.0, self.unanswered + sum(self._reserved) + usd)
        self._reserved.append(usd)
        self.largest = max(self.largest, usd)

    def settle(self, reserved: float, billed: float | None) -> None:
        """`billed` is None for a request that may have been billed, and left no usage."""
        self.spent += billed or 0.0
        if self.limit is not None:
            self._reserved.remove(reserved)
            self.unanswered += reserved if billed is None else 0.0
            self._settled.set()
            self._settled = asyncio.Event()
        self._record(billed or 0.0, self.unanswered + sum(self._reserved))


def most_for(price: Price, sent: str, max_output: int, known_tokens: int = 0) -> float:
    """The most that a request could cost, in USD. `sent` is its JSON, less what is known."""
    size = known_tokens + _PREAMBLE_TOKENS + len(sent) // _BYTES_A_TOKEN_AT_LEAST
    return max(price.usd(Usage(size, max_output, cache_write=written)) for written in (0, size))
