"""The user's own agent: a Python callable, or a command."""

import asyncio
import inspect
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from optimizer import usercode
from optimizer.agents.attempt_monitor import AttemptMonitor
from optimizer.agents.own_agent_report import Report, reply_in, trace_of
from optimizer.agents.processes import output_of
from optimizer.agents.protocol import AgentSetup, prompt_for
from optimizer.agents.tool_objects import as_tools
from optimizer.errors import InputError, Outage, one_line
from optimizer.evals.cases import Case
from optimizer.files import digest
from optimizer.models.provider_errors import Role
from optimizer.models.providers.registry import checked_price
from optimizer.models.spending_meter import Meter
from optimizer.servers.proxy import Proxy
from optimizer.servers.rollout_endpoints import Loopback
from optimizer.shaping.tool_result import ToolResult
from optimizer.task import TASK_ENDED, Task
from optimizer.templates import Prompts
from optimizer.trace import Trace, Usage
from optimizer.validation import explain

_FORM = '{"answer": "…", "usage": {"input_tokens": 1200, "output_tokens": 80}}'


class OwnAgent:
    def __init__(self, role: Role, meter: Meter, prompts: Prompts, loopback: Loopback) -> None:
        """Finds the function or the command. Neither is run."""
        self._role, self._meter, self._prompts, self._loopback = role, meter, prompts, loopback
        self._settings = settings = role.agent
        self._price = checked_price(role, meter)
        self._key = "python" if settings.python else "command"
        self._dearest: float | None = None
        self._tried = False
        self._refusal: InputError | None = None
        self._alone = asyncio.Lock()
        self._function: Callable[[Task], Any] | None = None
        self._command: list[str] = []
        self.fingerprint = self._load(settings.python) if settings.python else self._find()

    async def attempt(self, setup: AgentSetup, case: Case) -> Trace:
        async with self._alone:
            if self._refusal:
                raise self._refusal
            # A reply in the wrong form then costs one task, and a budget learns what one costs.
            if not self._tried or (self._meter.limit is not None and self._dearest is None):
                return await self._metered(setup, case)
        return await self._metered(setup, case)

    async def _metered(self, setup: AgentSetup, case: Case) -> Trace:
        """Its requests are out of our sight, so the dearest task so far is what is reserved."""
        reserved, billed = self._dearest or self._price.usd(Usage(1, 1)), None
        await self._meter.reserve(reserved)
        try:
            trace = await self._attempt(setup, case)
            billed = sum(self._price.usd(turn.usage) for turn in trace.turns)
        finally:
            self._tried = True
            self._meter.settle(reserved, billed)
        self._dearest = max(billed, self._dearest or 0.0)
        return trace

    async def _attempt(self, setup: AgentSetup, case: Case) -> Trace:
        settings, monitor, loop = (
            self._settings,
            AttemptMonitor(setup.edited_tools),
            asyncio.get_running_loop(),
        )
        over = False

        async def send(name: str, arguments: dict[str, Any]) -> ToolResult:
            if over:  # A thread that timed out lives on, and must not write into a later rollout.
                raise RuntimeError(TASK_ENDED)
            try:
                return await monitor.send(name, arguments)
            except Outage as outage:
                raise RuntimeError(str(outage)) from None

        # The servers' instructions are in the prompt, so the proxy does not repeat them.
        server = await Proxy(setup.edited_tools, send=monitor.send).server("")
        async with self._loopback.host_mcp(server) as url:
            task = Task(
                question=case.as_one_message,
                prompt=prompt_for(setup.surface, self._prompts, settings),
                tools=as_tools(setup.provider_tools, send, loop),
                mcp_url=url,
                model=settings.name,
                base_url=self._role.base_url,
                max_turns=settings.max_turns,
            )
            started = time.perf_counter()
            job = self._call(task) if self._function else self._run(task)
            try:
                said = await monitor.run(job, settings.task_timeout, self._role.table)
            finally:
                over = True
            seconds = time.perf_counter() - started
        try:
            report = Report.model_validate(said)
        except ValidationError as error:
            raise self._bad_reply(f"the agent's reply: {explain(error, Report)}") from None
        return trace_of(report, [[call for *_, call in b] for b in monitor.batches], seconds)

    def _bad_reply(self, problem: str) -> Exception:
        """An agent that has replied well before has had a passing fault."""
        if self._dearest is not None:
            return Outage(problem.rstrip("."))
        self._refusal = self._role.error(f"{problem} Have it end with {_FORM}.", self._key)
        return self._refusal

    async def _call(self, task: Task) -> Any:
        assert self._function
        try:
            return await usercode.call(self._function, task)
        except Exception as error:
            raise Outage(f"the agent raised {type(error).__name__}: {one_line(error)}") from None

    async def _run(self, task: Task) -> Any:
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in task.tools
        ]
        given = json.dumps(vars(task) | {"tools": tools}) + "\n"
        try:
            status, out, err = await output_of(self._command, given, self._role.config.folder)
        except OSError as error:
            problem = f"it cannot be started ({error.strerror}). Correct the command."
            raise self._role.error(problem, "command") from None
        if status:
            # Node ends a traceback with its own version.
            lines = err.strip().splitlines() or ["no message"]
            last = next((line for line in reversed(lines) if "rror" in line), lines[-1])
            raise Outage(f"the agent's command exited with {status}: {one_line(last)}")
        if (reply := reply_in(out)) is None:
            said = f'"{one_line(out[-60:])}"' if out.strip() else "nothing"
            raise self._bad_reply(f"the agent printed {said}, and no reply.")
        return reply

    def _load(self, name: str) -> str:
        try:
            function, code = usercode.load(name, self._role.config.folder)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {one_line(error)}"
            problem = f'cannot load "{name}" ({cause}). Correct that.'
            raise self._role.error(problem, "python") from None
        try:
            inspect.signature(function).bind(None)
        except (TypeError, ValueError) as error:
            problem = f'cannot use "{name}" ({one_line(error, 80)}). Name a function of (task).'
            raise self._role.error(problem, "python") from None
        self._function = function
        return code

    def _find(self) -> str:
        config = self._role.config
        place = f"{self._role.table}.command"
        program, *words = (config.expand(word, place) for word in self._settings.command or ())
        path = os.pathsep.join(
            [os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)]
        )
        found = shutil.which(
            config.folder.resolve() / program if os.sep in program else program, path=path
        )
        if not found:
            raise config.error(
                place,
                f'there is no command "{program}". Install it, or give its path, '
                "with each argument as an item of its own.",
            )
        self._command = [str(found), *words]
        files = (config.folder / word for word in (program, *words))
        return digest([file.read_bytes() for file in files if os.path.isfile(file)])  # noqa: PTH113
