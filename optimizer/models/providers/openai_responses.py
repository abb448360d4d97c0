"""`openai:` models, through the Responses API."""

from collections.abc import Sequence
from typing import Any

import openai
from openai.types.responses import Response

from optimizer.errors import Outage
from optimizer.files import digest
from optimizer.models.protocol import OUT_OF_CONTEXT, CallRequest, Reply, Request, parse_arguments
from optimizer.models.providers.hosted_base import RelayableModel
from optimizer.trace import Usage

_ENDS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesModel(RelayableModel):
    sdk_client, sdk_error = openai.AsyncOpenAI, openai.APIError
    path = "/responses"
    output_limit_key = "max_output_tokens"

    async def _send(self, request: Request) -> Reply:
        settings = self.role.settings
        items = request.first_messages()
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
        given = {key: value for key, value in body.items() if value is not None}
        return _read(await self.client.responses.create(**given))

    def read_events(self, events: Sequence[dict[str, Any]]) -> Reply:
        last = events[-1]  # It holds the whole response.
        response = last.get("response", last)
        if (response.get("error") or last).get("code") == "context_length_exceeded":
            return OUT_OF_CONTEXT
        if last.get("type", "response.completed") not in _ENDS:
            raise Outage(f"the reply was cut off ({last.get('message') or 'before its end'})")
        done = [one["item"] for one in events if one.get("type") == "response.output_item.done"]
        return _read(Response.construct(**response | {"output": response.get("output") or done}))


def _read(response: Response) -> Reply:
    if response.error:
        raise Outage(f"{response.model}: {response.error.message}")
    if response.incomplete_details and response.incomplete_details.reason == "content_filter":
        raise Outage(f"{response.model}: the reply was cut off (content_filter)")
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
        stopped_early="out_of_output" if response.status == "incomplete" else None,
        raw=[
            item.to_dict(mode="json", exclude_none=True, warnings=False) for item in response.output
        ],
    )
