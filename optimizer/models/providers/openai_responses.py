"""`openai:` models, through the Responses API."""

from collections.abc import Sequence
from typing import Any

import openai
from openai.types.responses import Response

from optimizer.errors import Outage
from optimizer.files import digest
from optimizer.models.protocol import OUT_OF_CONTEXT, CallRequest, Reply, Request, parse_arguments
from optimizer.models.provider_errors import Role
from optimizer.models.providers.hosted_base import HostedModel
from optimizer.trace import Usage

KEY = "OPENAI_API_KEY"
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def openai_client(role: Role) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        api_key=role.key(KEY),
        base_url=role.base_url,
        timeout=role.settings.timeout,
        max_retries=0,
    )


class ResponsesModel(HostedModel):
    def __init__(self, role: Role) -> None:
        super().__init__(role, openai_client(role), openai.APIError, KEY)

    async def _ask(self, request: Request) -> Reply:
        return _read(await self._client.responses.create(**self._body(request)))

    def _body(self, request: Request) -> dict[str, Any]:
        settings = self._role.settings
        items = request.opening()
        for step in request.steps:
            items += step.reply.raw
            items += [
                {"type": "function_call_output", "call_id": call_id, "output": call.result}
                for call_id, call in step.results()
            ]
        # Strict mode takes only part of JSON Schema, and would change what is measured.
        tools = [{"type": "function", **f.fields(), "strict": False} for f in request.functions]
        body = {
            "model": settings.name,
            "instructions": request.system or None,
            "max_output_tokens": settings.max_output_tokens,
            "reasoning": settings.reasoning_effort and {"effort": settings.reasoning_effort},
            "temperature": settings.temperature,
            "prompt_cache_key": digest([request.system, tools]),
            # Nothing is left with the provider, so reasoning has to travel with each request.
            "store": False,
            "include": ["reasoning.encrypted_content"],
            # The SDK walks typed parameters in Python, which is slow for large schemas.
            "extra_body": {"input": items, **({"tools": tools} if tools else {})},
        }
        return {key: value for key, value in body.items() if value is not None}


def read_events(events: Sequence[dict[str, Any]]) -> Reply:
    """A stream's last event holds the whole response."""
    last = events[-1]
    response = last.get("response", last)
    if (response.get("error") or last).get("code") == "context_length_exceeded":
        return OUT_OF_CONTEXT
    if last.get("type", "response.completed") not in _ENDS:
        raise Outage(f"the reply was broken off ({last.get('message') or 'before its end'})")
    done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return _read(Response.construct(**response | {"output": response.get("output") or done}))


def _read(response: Response) -> Reply:
    if response.error:
        raise Outage(f"{response.model}: {response.error.message}")
    if response.incomplete_details and response.incomplete_details.reason == "content_filter":
        raise Outage(f"{response.model}: the reply was broken off (content_filter)")
    if response.usage is None:
        raise ValueError("it reports no usage")
    details = response.usage.input_tokens_details
    return Reply(
        text=response.output_text,
        calls=tuple(
            CallRequest(item.call_id, item.name, parse_arguments(item.arguments))
            for item in response.output
            if item.type == "function_call"
        ),
        usage=Usage(
            int(response.usage.input_tokens),
            int(response.usage.output_tokens),
            cache_read=getattr(details, "cached_tokens", 0) or 0,
            cache_write=getattr(details, "cache_write_tokens", 0) or 0,
        ),
        cut="out_of_output" if response.status == "incomplete" else None,
        raw=[
            item.to_dict(mode="json", exclude_none=True, warnings=False) for item in response.output
        ],
    )
