"""A vendor's agent, between our proxy and our relay: one process for each rollout."""

import asyncio
import re
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from optimizer.agents.attempt_monitor import AttemptMonitor, Stop
from optimizer.agents.protocol import AgentSetup, prompt_for
from optimizer.agents.temp_home import Home
from optimizer.agents.trace_recorder import TraceRecorder
from optimizer.errors import Outage
from optimizer.evals.cases import Case
from optimizer.models.harness_relay import Relay, Wire
from optimizer.models.provider_errors import Role
from optimizer.models.providers.registry import checked_price
from optimizer.models.retrying_client import RetryingClient
from optimizer.models.spending_meter import Meter
from optimizer.servers.proxy import Proxy
from optimizer.servers.rollout_endpoints import Loopback
from optimizer.shaping.action import Arguments
from optimizer.surface.surface import Surface
from optimizer.templates import Prompts
from optimizer.trace import Trace

DUMMY_KEY = "the-relay-holds-the-key"


@dataclass(frozen=True)
class Launch:
    question: str
    prompt: str
    surface: Surface
    server: str
    """The name under which the harness shows the tools."""
    mcp_url: str
    model_url: str
    home: Home


@dataclass(frozen=True)
class FailedCall:
    """One that has no result. Unless it reached the proxy, the harness refused it."""

    tool: str
    arguments: Arguments
    reason: str


@dataclass(frozen=True)
class Finish:
    answer: str = ""
    failed_calls: Sequence[FailedCall] = ()
    failure: str | None = None


class Harness(Protocol):
    wire: Wire
    version: str

    async def run(self, launch: Launch) -> Finish:
        """Starts its binary through `launch.home`, and returns when that ends or is killed."""


class HarnessAgent:
    def __init__(
        self, harness: Harness, role: Role, meter: Meter, prompts: Prompts, loopback: Loopback
    ) -> None:
        self._harness, self._role, self._line = harness, role, RetryingClient(meter)
        self._prompts, self._loopback = prompts, loopback
        self._price = checked_price(role, meter)
        first, *others = role.config.servers
        self._server = "tools" if others else re.sub(r"[^A-Za-z0-9_-]", "_", first)
        self.fingerprint = harness.version

    async def attempt(self, setup: AgentSetup, case: Case) -> Trace:
        settings, surface, monitor = (
            self._role.agent,
            setup.surface,
            AttemptMonitor(setup.edited_tools),
        )
        relay = Relay(self._harness.wire, self._role, self._price, self._line)
        recorder = TraceRecorder(relay, monitor, setup.candidate, case, settings.max_turns)
        proxy = await Proxy(setup.edited_tools, send=monitor.send).server(surface.instructions)
        # What the harness has its own way to show stays out of the prompt.
        inline = replace(
            surface, server_instructions={}, skills={} if settings.defer_skills else surface.skills
        )
        async with AsyncExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="stripback-", ignore_cleanup_errors=True)
            stack.push_async_callback(recorder.close)
            launch = Launch(
                question=case.as_one_message,
                prompt=prompt_for(inline, self._prompts, settings),
                surface=surface,
                server=self._server,
                mcp_url=await stack.enter_async_context(self._loopback.host_mcp(proxy)),
                model_url=stack.enter_context(self._loopback.host(recorder)),
                home=Home(Path(stack.enter_context(folder))),
            )
            try:
                finish = await monitor.run(
                    self._run(launch), settings.task_timeout, self._role.table
                )
            except Stop as stop:
                return recorder.trace(stop.ending)
        for call in finish.failed_calls:
            if not monitor.was_sent(call.tool, call.arguments):
                raise Outage(f"{settings.harness} refused a call to {call.tool} ({call.reason})")
        if finish.failure is None:
            return recorder.trace("answered", finish.answer)
        if ending := recorder.cut():
            return recorder.trace(ending)
        raise Outage(f"{settings.harness} failed: {finish.failure}")

    async def close(self) -> None:
        await self._harness.wire.client.close()

    async def _run(self, launch: Launch) -> Finish:
        """The SDK is not cancelled, as it would end the binary and leave that one's children."""
        running = asyncio.create_task(self._harness.run(launch))
        try:
            return await asyncio.shield(running)
        finally:
            launch.home.end_processes()
            await asyncio.gather(running, return_exceptions=True)
