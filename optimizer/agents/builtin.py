"""The built-in agent: ask the model, run the calls that it wants, and repeat."""

import asyncio
import time
from collections.abc import Iterable

from optimizer.config import AgentConfig
from optimizer.evals.calls import decided
from optimizer.evals.cases import Case
from optimizer.models.dialect import Dialect
from optimizer.models.protocol import CallRequest, Model, Request, Step
from optimizer.servers.front import Front
from optimizer.surface.surface import Surface
from optimizer.templates import Prompts
from optimizer.trace import Call, Ending, Trace, Turn

_NOT_JSON = "The arguments were not a JSON object. Send the call again with valid JSON."


class BuiltinAgent:
    """An agent that has been told one surface."""

    def __init__(
        self,
        surface: Surface,
        model: Model,
        front: Front,
        settings: AgentConfig,
        prompts: Prompts,
    ) -> None:
        """It reads its text from `surface`, and gets its tools from `front`."""
        self._model = model
        self._front = front
        self._max_turns = settings.max_turns
        self._dialect = Dialect(front.shaper.tools)
        self._system = prompts.render(
            "agent",
            system_prompt=surface.system_prompt.strip(),
            instructions=surface.instructions.strip(),
            skills={name: text.strip() for name, text in surface.skills.items() if text.strip()},
        )
        if settings.fixed_prompt:
            self._system = "\n\n".join(filter(None, [settings.fixed_prompt, self._system]))

    async def attempt(self, case: Case) -> Trace:
        steps: list[Step] = []
        seconds = 0.0
        ending: Ending | None = None
        while ending is None:
            request = Request(case.question, self._system, self._dialect.functions, tuple(steps))
            reply = await self._model.reply(request)
            started = time.perf_counter()
            outcomes = await self._run(() if reply.cut else reply.calls)
            seconds += reply.seconds + time.perf_counter() - started
            steps.append(Step(reply, outcomes))
            if not outcomes:
                ending = reply.cut or "answered"
            elif decided(case, [call for step in steps for call in step.outcomes]):
                ending = "decided"
            elif len(steps) == self._max_turns:
                ending = "out_of_turns"
        turns = tuple(Turn(step.reply.text, step.outcomes, step.reply.usage) for step in steps)
        return Trace(turns, ending, seconds)

    async def _run(self, requests: Iterable[CallRequest]) -> tuple[Call, ...]:
        # All calls end before a fault is raised, so that none runs on into the next rollout.
        outcomes = await asyncio.gather(*map(self._call, requests), return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return tuple(outcome for outcome in outcomes if isinstance(outcome, Call))

    async def _call(self, request: CallRequest) -> Call:
        tool, arguments = self._dialect.real_call(request.name, request.arguments or {})
        if request.arguments is None:
            return Call(tool, arguments, _NOT_JSON, is_error=True)
        return await self._front.call(tool, arguments)
