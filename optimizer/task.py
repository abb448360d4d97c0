"""What the user's own agent is given. These classes are public."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

NOT_JSON = "The arguments were not a JSON object. Send the call again with valid JSON."


@dataclass(frozen=True)
class Tool:
    """A tool in a form that every provider accepts."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    _send: Callable[[dict[str, Any]], Awaitable[str]] = field(repr=False)

    async def call(self, arguments: dict[str, Any] | str) -> str:
        """The text for the model, an error's too. `arguments` may be JSON, as a model wrote it."""
        try:
            given = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        except ValueError:
            given = None
        if not isinstance(given, dict):
            return NOT_JSON
        return await self._send(given)

    def call_sync(self, arguments: dict[str, Any] | str) -> str:
        """For code that runs no event loop."""
        return asyncio.run(self.call(arguments))


@dataclass(frozen=True)
class Task:
    question: str
    prompt: str
    """The system prompt, with the servers' instructions and the skills. It may be empty."""
    tools: Sequence[Tool]
    mcp_url: str
    """The same tools over streamable HTTP, for as long as this task lasts."""
    model: str
    """From the config, without its provider."""
    base_url: str | None
    max_turns: int
