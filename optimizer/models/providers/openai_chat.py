"""`openai-chat:` models, through Chat Completions: OpenAI's own, or any compatible server."""

from typing import Any

import openai
from openai.types.chat import ChatCompletion

from optimizer.errors import Outage
from optimizer.models.protocol import CallRequest, Reply, Request, parse_arguments
from optimizer.models.providers.hosted_base import HostedModel
from optimizer.trace import Usage

_CUT_OFF = ("content_filter", "error")  # Gateways report an upstream failure as "error".


class ChatModel(HostedModel):
    sdk_client, sdk_error = openai.AsyncOpenAI, openai.APIError

    async def _send(self, request: Request) -> Reply:
        settings = self.role.settings
        body = {
            "model": settings.name,
            "messages": [],
            "max_completion_tokens": settings.max_output_tokens,
            "reasoning_effort": settings.reasoning_effort,
            "temperature": settings.temperature,
            # The SDK walks typed parameters in Python, which is slow for large schemas.
            "extra_body": request.as_chat(),
        }
        given = {key: value for key, value in body.items() if value is not None}
        return _read(await self.client.chat.completions.create(**given))


def _read(completion: ChatCompletion) -> Reply:
    if completion.usage is None:
        raise ValueError("it reports no usage")
    choice, details = completion.choices[0], completion.usage.prompt_tokens_details
    if choice.finish_reason in _CUT_OFF:
        raise Outage(f"{completion.model}: the reply was cut off ({choice.finish_reason})")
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
        stopped_early="out_of_output" if choice.finish_reason == "length" else None,
        raw=choice.message.to_dict(mode="json", exclude_none=True, warnings=False),
    )
