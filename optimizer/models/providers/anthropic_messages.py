"""`anthropic:` models, through the Messages API."""

from collections.abc import Sequence
from typing import Any

import anthropic
from anthropic.types import Message

from optimizer.errors import Outage, one_line
from optimizer.models.protocol import CallRequest, Reply, Request, parse_arguments
from optimizer.models.providers.hosted_base import RelayableModel
from optimizer.models.role import Role
from optimizer.trace import Usage

_CACHE = {"cache_control": {"type": "ephemeral"}}


class MessagesModel(RelayableModel):
    sdk_client, sdk_error = anthropic.AsyncAnthropic, anthropic.APIError
    path, unbilled_paths = "/v1/messages", ("/v1/messages/count_tokens",)
    output_limit_key = "max_tokens"

    def __init__(self, role: Role, *_for_local_models: object) -> None:
        if role.settings.temperature is not None:
            raise role.error("Anthropic's API takes no temperature. Remove it.", "temperature")
        if role.settings.reasoning_effort == "minimal":
            raise role.error('Anthropic has no "minimal". Use "low" or "none".', "reasoning_effort")
        super().__init__(role)

    async def _send(self, request: Request) -> Reply:
        settings = self.role.settings
        messages = request.first_messages()
        for step in request.steps:
            results = [
                {
                    "type": "tool_result",
                    "tool_use_id": call_id,
                    "content": call.result or "(no output)",
                    "is_error": call.is_error,
                }
                for call_id, call in step.results()
            ]
            messages += [
                {"role": "assistant", "content": step.reply.raw},
                {"role": "user", "content": results},
            ]
        # The SDK walks typed parameters in Python, which is slow for large schemas.
        extra: dict[str, Any] = {"messages": messages}
        # Cache marks: after the tools and the system prompt, which all rollouts of a candidate
        # share, and at the end of the conversation, which the next turn repeats.
        if tools := [function.fields("input_schema") for function in request.functions]:
            extra |= {"tools": [*tools[:-1], tools[-1] | _CACHE], **_CACHE}
        if request.system.strip():
            extra["system"] = [{"type": "text", "text": request.system, **_CACHE}]
        body = {"model": settings.name, "max_tokens": settings.max_output_tokens, "messages": []}
        if settings.reasoning_effort not in (None, "none"):
            body["thinking"] = {"type": "adaptive"}
            body["output_config"] = {"effort": settings.reasoning_effort}
        return _read(await self.client.messages.create(**body, extra_body=extra))

    def read_events(self, events: Sequence[dict[str, Any]]) -> Reply:
        """Leaves out a stream's tool calls, which the harness reads for itself."""
        message: dict[str, Any] = {"content": [], "usage": {}}
        for event in events:
            match event["type"]:
                case "error":
                    raise Outage(f"the reply was cut off ({one_line(event['error']['message'])})")
                case "message" | "message_start":
                    message = event.get("message", event)
                case "content_block_delta" if event["delta"]["type"] == "text_delta":
                    message["content"].append({"type": "text", "text": event["delta"]["text"]})
                case "message_delta":
                    counts = {key: n for key, n in event["usage"].items() if n is not None}
                    message |= event["delta"] | {"usage": message["usage"] | counts}
        if not message.get("stop_reason"):
            raise Outage("the reply was cut off before its end")
        return _read(Message.construct(**message))


def _read(message: Message) -> Reply:
    usage = message.usage
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    early_stops: dict[str | None, Any] = {
        "max_tokens": "out_of_output",
        "model_context_window_exceeded": "out_of_context",
    }
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        calls=tuple(
            CallRequest(block.id, block.name, parse_arguments(block.input))
            for block in message.content
            if block.type == "tool_use"
        ),
        # Anthropic counts cached tokens beside its input tokens, not inside them.
        usage=Usage(usage.input_tokens + read + written, usage.output_tokens, read, written),
        stopped_early=early_stops.get(message.stop_reason),
        raw=[
            block.to_dict(mode="json", exclude_none=True, warnings=False)
            for block in message.content
            # The API may write an empty text block, and refuses to be sent one.
            if block.type != "text" or block.text.strip()
        ],
    )
