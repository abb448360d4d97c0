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
from optimizer.agents.own_report import Report, trace_of
from optimizer.agents.processes import output_of
from optimizer.agents.protocol import Briefing, prompt_for
from optimizer.agents.tools import as_tools
from optimizer.agents.watch import Watch
from optimizer.errors import Outage, one_line
from optimizer.evals.cases import Case
from optimizer.files import digest
from optimizer.models.faults import Role
from optimizer.models.meter import Meter
from optimizer.models.providers import checked_price
from optimizer.servers.loopback import Loopback
from optimizer.servers.proxy import Proxy
from optimizer.task import Task
from optimizer.templates import Prompts
from optimizer.trace import Trace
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
        self._first = asyncio.Lock()
        self._function: Callable[[Task], Any] | None = None
        self._command: list[str] = []
        self.fingerprint = self._load(settings.python) if settings.python else self._find()

    async def attempt(self, briefing: Briefing, case: Case) -> Trace:
        """Its requests are out of our sight, so the dearest task so far is what is reserved."""
        if self._meter.limit is not None and self._dearest is None:
            async with self._first:
                if self._dearest is None:
                    return await self._metered(briefing, case)
        return await self._metered(briefing, case)

    async def _metered(self, briefing: Briefing, case: Case) -> Trace:
        reserved, billed = self._dearest or 0.0, 0.0
        await self._meter.reserve(reserved)
        try:
            trace = await self._attempt(briefing, case)
            billed = sum(self._price.usd(turn.usage) for turn in trace.turns)
        finally:
            self._meter.settle(reserved, billed)
        self._dearest = max(billed, self._dearest or 0.0)
        return trace

    async def _attempt(self, briefing: Briefing, case: Case) -> Trace:
        settings, watch, loop = self._settings, Watch(briefing.front), asyncio.get_running_loop()

        async def send(name: str, arguments: dict[str, Any]) -> Any:
            """The agent may have a thread and an event loop of its own."""
            return await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(watch.send(name, arguments), loop)
            )

        # The servers' instructions are in the prompt, so the proxy does not repeat them.
        server = await Proxy(briefing.front, send=watch.send).server("")
        async with self._loopback.host_mcp(server) as url:
            task = Task(
                question=case.question,
                prompt=prompt_for(briefing.surface, self._prompts, settings),
                tools=as_tools(briefing.dialect, send),
                mcp_url=url,
                model=settings.name,
                base_url=self._role.base_url,
                max_turns=settings.max_turns,
            )
            started = time.perf_counter()
            job = self._call(task) if self._function else self._run(task)
            said = await watch.run(job, settings.task_timeout, self._role.table)
            seconds = time.perf_counter() - started
        try:
            report = Report.model_validate(said)
        except ValidationError as error:
            problem = f"the agent's reply: {explain(error, Report)} Have it give {_FORM}."
            raise self._role.error(problem, self._key) from None
        return trace_of(report, [[call for *_, call in b] for b in watch.batches], seconds)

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
            last = "".join(err.strip().splitlines()[-1:]) or "no message"
            raise Outage(f"the agent's command exited with {status}: {one_line(last)}")
        # Whatever it logs before its reply is passed over. The reply may take several lines.
        start = out.rfind("\n{") + 1
        try:
            return json.JSONDecoder().raw_decode(out[start:].lstrip())[0]
        except ValueError:
            problem = f'it printed "{one_line(out[start:], 60)}". Have it end with {_FORM}.'
            raise self._role.error(problem, "command") from None

    def _load(self, name: str) -> str:
        try:
            function, code = usercode.load(name, self._role.config.folder)
            inspect.signature(function).bind(None)
        except (Exception, SystemExit) as error:
            raise self._role.error(
                f'cannot use "{name}" ({one_line(error)}). It must be a function of (task).',
                "python",
            ) from None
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
