"""`openai-chat:` models, through Chat Completions: OpenAI's own, or any compatible server."""

from typing import Any

import openai
from openai.types.chat import ChatCompletion

from optimizer.errors import Outage
from optimizer.models.protocol import CallRequest, Reply, Request, parse_arguments
from optimizer.models.provider_errors import Role
from optimizer.models.providers.hosted_base import HostedModel
from optimizer.models.providers.openai_responses import KEY, openai_client
from optimizer.trace import Usage

_BROKEN_OFF = ("content_filter", "error")  # Gateways report an upstream failure as "error".


class ChatModel(HostedModel):
    def __init__(self, role: Role) -> None:
        super().__init__(role, openai_client(role), openai.APIError, KEY)

    async def _ask(self, request: Request) -> Reply:
        return _read(await self._client.chat.completions.create(**self._body(request)))

    def _body(self, request: Request) -> dict[str, Any]:
        settings = self._role.settings
        messages: list[dict[str, Any]] = []
        if request.system:
            messages.append({"role": "system", "content": request.system})
        messages += request.opening()
        for step in request.steps:
            messages.append(step.reply.raw)
            messages += [
                {"role": "tool", "tool_call_id": call_id, "content": call.result}
                for call_id, call in step.results()
            ]
        tools = [{"type": "function", "function": f.fields()} for f in request.functions]
        body = {
            "model": settings.name,
            "messages": [],
            "max_completion_tokens": settings.max_output_tokens,
            "reasoning_effort": settings.reasoning_effort,
            "temperature": settings.temperature,
            # The SDK walks typed parameters in Python, which is slow for large schemas.
            "extra_body": {"messages": messages, **({"tools": tools} if tools else {})},
        }
        return {key: value for key, value in body.items() if value is not None}


def _read(completion: ChatCompletion) -> Reply:
    if completion.usage is None:
        raise ValueError("it reports no usage")
    choice, details = completion.choices[0], completion.usage.prompt_tokens_details
    if choice.finish_reason in _BROKEN_OFF:
        raise Outage(f"{completion.model}: the reply was broken off ({choice.finish_reason})")
    content: Any = choice.message.content or choice.message.refusal or ""
    return Reply(
        # Some compatible servers send a list of parts, with the reasoning among them.
        text=content if isinstance(content, str) else "".join(p.get("text", "") for p in content),
        calls=tuple(
            CallRequest(call.id, call.function.name, parse_arguments(call.function.arguments))
            for call in choice.message.tool_calls or ()
            if call.type != "custom"
        ),
        usage=Usage(
            int(completion.usage.prompt_tokens),
            int(completion.usage.completion_tokens),
            cache_read=getattr(details, "cached_tokens", 0) or 0,
            cache_write=getattr(details, "cache_write_tokens", 0) or 0,
        ),
        cut="out_of_output" if choice.finish_reason == "length" else None,
        raw=choice.message.to_dict(mode="json", exclude_none=True, warnings=False),
    )
