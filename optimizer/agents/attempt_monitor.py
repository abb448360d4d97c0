"""One attempt of an agent that runs its own loop: what it calls, and when it has to stop."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from optimizer.errors import TaskTimeout
from optimizer.servers.edited_tools import EditedTools
from optimizer.shaping.action import Arguments
from optimizer.shaping.tool_result import ToolResult
from optimizer.trace import Call, Ending

T = TypeVar("T")


class Stop(Exception):
    """More turns could not change the score, or the agent may have no more."""

    def __init__(self, ending: Ending) -> None:
        self.ending: Ending = ending


class AttemptMonitor:
    def __init__(self, edited_tools: EditedTools) -> None:
        self._edited_tools = edited_tools
        self._fault: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self._under_way = 0
        self.batches: list[list[tuple[str, Arguments, Call]]] = []
        """Each call, after the name and arguments that the agent gave. Those of a batch overlap."""

    @property
    def calls(self) -> list[Call]:
        return [call for batch in self.batches for *_, call in batch]

    def was_sent(self, name: str, arguments: Arguments) -> bool:
        return any(sent[:2] == (name, arguments) for batch in self.batches for sent in batch)

    async def send(self, name: str, arguments: Arguments) -> ToolResult:
        if not self._under_way:
            self.batches.append([])
        batch = self.batches[-1]
        self._under_way += 1
        try:
            output = await self._edited_tools.send(name, arguments)
        except Exception as error:
            # The agent would take a dead server for the tool's answer, and fail the case.
            self.end(error)
            raise
        finally:
            self._under_way -= 1
        batch.append((name, arguments, self._edited_tools.noted(name, arguments, output)))
        return output

    @property
    def has_ended(self) -> bool:
        return self._fault.done()

    def end(self, fault: Exception) -> None:
        if not self.has_ended:
            self._fault.set_result(fault)

    async def run(self, job: Coroutine[Any, Any, T], seconds: float, table: str) -> T:
        """The job's result. It is cancelled, and waited for, at the first fault."""
        task = asyncio.create_task(job)
        either: list[asyncio.Future[Any]] = [task, self._fault]
        try:
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                self.end(TaskTimeout(f"a task took over {seconds:g} s ({table}.task_timeout)"))
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        if self._fault.done():
            raise self._fault.result()
        return task.result()
