"""`Task` and `Tool`, the public classes that the user's own agent receives."""

import asyncio
import contextvars
import json
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

NOT_JSON = "The arguments were not a JSON object. Send the call again with valid JSON."
TASK_ENDED = "this task is over, so its tools take no more calls"


@dataclass(frozen=True)
class Tool:
    """A tool in a form that every provider accepts."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    _send: Callable[[dict[str, Any]], Awaitable[str]] = field(repr=False)
    _loop: asyncio.AbstractEventLoop | None = field(default=None, repr=False)
    """The event loop that must run the call, whichever thread makes it."""

    async def call(self, arguments: dict[str, Any] | str) -> str:
        """Returns the result or error as text for the model. `arguments` may be a JSON string.

        In a task, raises RuntimeError when the task is over or its server is down.
        """
        try:
            given = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            return NOT_JSON
        if self._loop is None or self._loop is _running_loop():
            return await self._send(given)
        if self._loop.is_closed():
            raise RuntimeError(TASK_ENDED)
        return await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(self.call(given), self._loop)
        )

    def call_sync(self, arguments: dict[str, Any] | str) -> str:
        """Works like `call`, for code that is not async."""
        if (running := _running_loop()) is None:
            return asyncio.run(self.call(arguments))
        if running is self._loop:
            raise RuntimeError("call_sync would block an async agent. Use await tool.call(…)")
        with ThreadPoolExecutor(1) as pool:  # A notebook's cells run inside an event loop.
            return pool.submit(contextvars.copy_context().run, self.call_sync, arguments).result()


@dataclass(frozen=True)
class Task:
    question: str
    prompt: str
    """The system prompt, with the servers' instructions and the skills. It may be empty."""
    tools: Sequence[Tool]
    mcp_url: str
    """The same tools over streamable HTTP, for as long as this task lasts."""
    model: str
    """The config's model name, without the provider prefix."""
    base_url: str | None
    max_turns: int


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
