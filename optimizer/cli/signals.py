"""Running a job so that a signal stops it in good order."""

import asyncio
import signal
from collections.abc import Awaitable
from typing import TypeVar

from optimizer.errors import Incomplete

T = TypeVar("T")


def until_signalled(job: Awaitable[T]) -> T:
    """SIGINT or SIGTERM cancels the job, which then ends its servers. A second does not wait."""

    async def watched() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(job)

        def stop(number: int, _frame: object) -> None:
            signal.signal(number, signal.default_int_handler)
            loop.call_soon_threadsafe(task.cancel)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        return await task

    try:
        return asyncio.run(watched())
    except (asyncio.CancelledError, KeyboardInterrupt):
        raise Incomplete("Interrupted.") from None
