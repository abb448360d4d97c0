"""Replays a recorded step: one request to the agent's model, and no tool is run."""

from dataclasses import replace

from optimizer.agents.protocol import AgentSetup, prompt_for
from optimizer.config import AgentConfig
from optimizer.errors import InputError
from optimizer.evals.steps.step_case import StepCase
from optimizer.models.protocol import Model, Request
from optimizer.templates import Prompts
from optimizer.trace import Call, Trace, Turn, without_thinking

TEXT_ONLY = "Recorded steps run no tool, so they can test only edits of text."
ALL_LOADED = (
    "recorded steps are replayed with all tools loaded, so they cannot show whether a tool is "
    "found, or what deferral saves. Only eval.cases can."
)


class StepReplayer:
    def __init__(self, model: Model, settings: AgentConfig, prompts: Prompts) -> None:
        self._model, self._settings, self._prompts = model, settings, prompts

    async def attempt(self, setup: AgentSetup, case: StepCase) -> Trace:
        """Returns the trace with its data masked."""
        if not setup.candidate.is_text_only:
            raise InputError(f"{TEXT_ONLY} Set eval.cases.")
        tools, replay = setup.provider_tools, case.replay
        prompt = prompt_for(setup.surface, self._prompts, self._settings)
        history = tuple(
            replace(message, calls=tuple(map(tools.as_shown, message.calls or ())))
            for message in replay.prefix
        )
        system = "\n\n".join(filter(None, [prompt, replay.system]))
        is_private = bool(replay.mask.key)
        request = Request("", system, tools.functions, history=history, is_private=is_private)
        reply = await self._model.reply(request)
        asked = () if reply.stopped_early else reply.calls
        calls = (Call(*tools.real_call(one.name, one.arguments or {})) for one in asked)
        text = replay.mask.reply(without_thinking(reply.text))
        turn = Turn(text, tuple(map(replay.mask.call, calls)), reply.usage)
        ending = reply.stopped_early or ("decided" if asked else "answered")
        return Trace((turn,), ending, reply.seconds)
