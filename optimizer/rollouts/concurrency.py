"""Runs coroutines concurrently, without losing paid work when one of them stops."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from optimizer.errors import Incomplete
from optimizer.rollouts.rollout import SearchBudgetUsed

T = TypeVar("T")


async def gather_all(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Returns the results in the order of the jobs.

    When one job runs out of budget, the others go on until they do too: what is in flight is paid
    for, and has to reach the store. Any other fault cancels them.
    """
    waiting = list(jobs)
    if len(waiting) == 1:
        return [await waiting[0]]
    tasks = [asyncio.ensure_future(job) for job in waiting]
    try:
        return await asyncio.gather(*tasks)
    except BaseException as error:
        if not isinstance(error, Incomplete):
            for task in tasks:
                task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        # A run goes on after its search is over, so that must not hide a real fault.
        faults = (
            e for e in ends if isinstance(e, Exception) and not isinstance(e, SearchBudgetUsed)
        )
        if isinstance(error, SearchBudgetUsed) and (fault := next(faults, None)):
            raise fault from None
        raise
