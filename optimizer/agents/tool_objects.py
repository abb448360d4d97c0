"""Builds the `Tool` objects that the user's own code calls, in rollouts and in production."""

from asyncio import AbstractEventLoop
from copy import deepcopy
from functools import partial

from optimizer.models.provider_tools import ProviderTools
from optimizer.shaping.action import Arguments
from optimizer.shaping.shaper import Upstream
from optimizer.task import Tool


def as_tools(
    provider_tools: ProviderTools, send: Upstream, loop: AbstractEventLoop | None = None
) -> list[Tool]:
    """With `loop`, `send` runs there, though the agent may have threads and loops of its own."""

    async def shown(name: str, arguments: Arguments) -> str:
        return (await send(*provider_tools.real_call(name, arguments))).shown

    return [
        Tool(f.name, f.description or "", f.parameters, partial(shown, f.name), loop)
        for f in deepcopy(provider_tools.functions)  # A framework may rewrite a schema in place.
    ]
