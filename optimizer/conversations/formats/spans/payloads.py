"""Reads a span's input and output, in the form of a provider, LangChain or the GenAI conventions.

A platform stores whichever form it was sent, so each may turn up in any export.
"""

from typing import Any

from optimizer.conversations.formats.base import Record, Unreadable
from optimizer.conversations.formats.messages import request_items, response_items
from optimizer.conversations.formats.spans.span_format import Exchange
from optimizer.conversations.formats.spans.values import Truncated, parsed

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant"}
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_LANGCHAIN_CALLS = frozenset(("invalid_tool_calls", "additional_kwargs"))
_MEDIA = {"image": "image", "audio": "audio"}
_SIZE_LIMIT = (
    "<truncated due to size exceeding limit>"  # Langfuse's SDKs put it in a value's place.
)


def read_payloads(given: Any, returned: Any, settings: Record) -> Exchange:
    """`settings` has what was recorded apart from the input, such as `tools`."""
    request, response = parsed(given), parsed(returned)
    if _SIZE_LIMIT in (request, response):
        raise Truncated
    request = request if isinstance(request, dict) else {"messages": request}
    request = {**settings, **request}
    items = request_items(request)
    if items and isinstance(items[-1], list):  # LangChain has a batch, with a run for each entry.
        items = [*items[:-1], *items[-1]]
    if not items:
        raise Unreadable("its input is not a list of messages")
    listed = [item["content"] for item in items if _is_definition(item)]
    messages = [item for item in items if not _is_definition(item)] if listed else items
    return Exchange(
        provider_items(messages),
        provider_items(_replies(response)),
        request.get("tools") or request.get("functions") or listed or settings.get("tools"),
        previous_response(request),
        response.get("id") if isinstance(response, dict) else None,
    )


def previous_response(request: Record) -> Any:
    # Exports are in no fixed order, so only a response's id can tell what came before.
    if request.get("conversation") and "input" in request:
        raise Truncated("its earlier messages are in a conversation that the provider keeps")
    return request.get("previous_response_id")


def provider_items(messages: Any) -> list[Record]:
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        raise Unreadable("its messages are not a list of objects")
    return [*map(_provider_item, messages)]


def _is_definition(item: Any) -> bool:
    """Langfuse's handler for LangChain appends each tool to the messages."""
    if not isinstance(item, dict) or item.get("role") != "tool" or "tool_call_id" in item:
        return False
    body = item.get("content")
    return isinstance(body, dict) and not {"function", "input_schema", "parameters"}.isdisjoint(
        body
    )


def _replies(response: Any) -> list[Any]:
    if not isinstance(response, dict):
        return response_items(response or None)
    if generations := response.get("generations"):
        first = generations[0][0] if isinstance(generations[0], list) else generations[0]
        return _replies(first.get("message") or first.get("text"))
    if "parts" in response or "kwargs" in response or response.get("type") == "function_call":
        return [response]
    return response_items(response.get("messages") or response.get("message") or response)


def _provider_item(message: Record) -> Record:
    if "parts" in message:
        return {"role": message.get("role"), "content": list(map(_block, message["parts"] or ()))}
    if "lc" in message:
        kind = message["id"][-1].removesuffix("Chunk").removesuffix("Message").lower()
        message = {"role": _LANGCHAIN_ROLES.get(kind, kind), **message["kwargs"]}
    elif isinstance(message.get("data"), dict) and "content" in message["data"]:
        message = {"type": message.get("type"), **message["data"]}
    return _with_calls_once(message)


def _with_calls_once(message: Record) -> Record:
    """LangChain has a call in up to three places: the content, `tool_calls` and the raw reply."""
    if _LANGCHAIN_CALLS.isdisjoint(message) and not isinstance(message.get("content"), list):
        return message
    calls = [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())]
    calls = calls or (message.get("additional_kwargs") or {}).get("tool_calls") or []
    content = message.get("content")
    if isinstance(content, list):
        blocks = [b for b in content if isinstance(b, dict) and b.get("type") in _CALL_BLOCKS]
        calls = calls or blocks
        content = [block for block in content if block not in blocks]
    return {**message, "content": content, "tool_calls": calls} if calls else message


def _block(part: Record) -> Record:
    """Gives a part of the GenAI conventions the form of one of Anthropic's blocks."""
    match part.get("type"):
        case "text" | "refusal":
            return {"type": "text", "text": part.get("content", part.get("text"))}
        case "tool_call":
            return {**part, "type": "tool_use"}
        case "tool_call_response":
            result = part.get("response", part.get("result"))
            return {"type": "tool_result", "tool_use_id": part.get("id"), "content": result}
        case "blob" | "uri" | "file":
            return {"type": _MEDIA.get(part.get("modality", ""), "file")}
        case None:
            raise Unreadable("its messages are in the form of another API")
    return {}  # Reasoning, or the use of a tool that the provider runs itself.
