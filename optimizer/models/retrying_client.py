"""One model's requests: each try is reserved, a passing fault is retried, a rate limit is obeyed.

The SDKs' own retries are off. They would send a request again with no new reservation, and each
request would learn of a rate limit for itself.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from optimizer.errors import Incomplete, InputError, Outage
from optimizer.models.provider_errors import Fault
from optimizer.models.spending_meter import Meter

T = TypeVar("T")
RETRIES = 4
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0  # Seconds, where the provider names none.
_RATE_LIMIT_TRIES = 10
_A_WINDOW = 75  # Seconds. Most limits are by the minute.


class RetryingClient:
    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self._width = float("inf")
        """How many requests may be in flight. A rate limit halves it, and replies widen it."""
        self._in_flight = 0
        self._paused_until = 0.0
        self._turned_away = 0
        """Lone requests that have met a rate limit since the last reply."""
        self._limited_since = 0.0
        self._lasting: Fault | None = None
        self._freed = asyncio.Event()

    async def send(self, most: float, request: Callable[[], Awaitable[tuple[T, float]]]) -> T:
        """`request` gives its reply and what that cost, which is `most` USD at the most."""
        failures = 0
        while True:
            await self._wait_for_a_turn()
            self._in_flight += 1
            alone = self._in_flight == 1
            try:
                reply = await self._metered(most, request)
                self._width += 1 / self._width
                self._turned_away, self._lasting = 0, None
                return reply
            except Fault as fault:
                if fault.is_rate_limit:
                    wait = self._slow_down(fault, alone)
                else:
                    wait = _backoff(failures) if fault.wait is None else fault.wait
                    failures += 1
                if failures > RETRIES or fault is self._lasting:
                    raise
            finally:
                self._in_flight -= 1
                self._freed.set()
                self._freed = asyncio.Event()
            await asyncio.sleep(wait)

    async def _metered(self, most: float, request: Callable[[], Awaitable[tuple[T, float]]]) -> T:
        await self.meter.reserve(most)
        billed = None
        try:
            reply, billed = await request()
            return reply
        except (Fault, InputError, Incomplete) as error:
            billed = None if isinstance(error, Fault) and error.may_be_billed else 0.0
            raise
        finally:
            self.meter.settle(most, billed)

    async def _wait_for_a_turn(self) -> None:
        while True:
            if (pause := self._paused_until - time.monotonic()) > 0:
                if self._lasting:
                    raise Outage(str(self._lasting))
                await asyncio.sleep(pause)
            elif self._in_flight + 1 > self._width:
                await self._freed.wait()
            else:
                return

    def _slow_down(self, fault: Fault, alone: bool) -> float:
        """Returns the wait. Only a limit that our other requests cannot have caused may last."""
        now = time.monotonic()
        wait = _backoff(self._turned_away) if fault.wait is None else fault.wait
        if now >= self._paused_until:  # Requests that are turned away together count once.
            self._width = max(1.0, min(self._width, self._in_flight) / 2)
        self._paused_until = max(self._paused_until, now + wait)
        if alone:
            self._limited_since = self._limited_since if self._turned_away else now
            self._turned_away += 1
            # A provider that asks for no real wait is not counting down a window.
            is_over = now - self._limited_since > _A_WINDOW or (
                fault.wait is not None and wait < _FIRST_WAIT
            )
            if is_over and self._turned_away >= _RATE_LIMIT_TRIES:
                self._lasting = fault
        return wait


def _backoff(failures: int) -> float:
    return min(_LONGEST_WAIT, _FIRST_WAIT * 2.0**failures) * random.uniform(0.75, 1)
