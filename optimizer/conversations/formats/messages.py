"""Reads the messages and tools of Chat Completions, Responses and Anthropic's Messages API.

The three are told apart message by message, as gateways and frameworks mix them.
"""

import json
from typing import Any

from optimizer.conversations.conversation import RecordedCall, RecordedMessage, Role
from optimizer.conversations.formats.base import Unreadable, load_json
from optimizer.surface.surface import Tool
from optimizer.trace import without_thinking

NO_RESULT = "\0no result"
"""The result of a call for which none was recorded."""
UNPARSED = "_unparsed"
"""The only argument of a call whose arguments are not a JSON object. It holds their text."""

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
}
_CALLS = ("function_call", "custom_tool_call", "mcp_call", "tool_use", "mcp_tool_use")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_result", "mcp_tool_result")
_LANGCHAIN_TYPES = ("system", "human", "ai", "tool")
# How Bedrock's Converse, Gemini and the Vercel AI SDK mark a call. Skipping it would misread a log.
_OTHER_CALLS = frozenset(("toolUse", "functionCall", "toolCallId"))
_PLACEHOLDERS = {
    **dict.fromkeys(("image", "image_url", "input_image"), "[image]"),
    **dict.fromkeys(("audio", "input_audio"), "[audio]"),
    **dict.fromkeys(("file", "input_file", "document"), "[file]"),
}


def is_message(value: Any) -> bool:
    """Whether it is a message, or an item of Responses that stands among messages."""
    return isinstance(value, dict) and (
        "role" in value or value.get("type") in (*_CALLS, *_RESULTS, "reasoning")
    )


def request_items(request: Any) -> list[Any]:
    """The messages of a request's body, with its system prompt as the first."""
    if not isinstance(request, dict):
        request = {"messages": request}
    items = request.get("messages") or request.get("input") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    if not isinstance(items, list):
        raise Unreadable("its messages are not a list")
    system = request.get("system") or request.get("instructions")
    return [{"role": "system", "content": system}, *items] if system else items


def response_items(response: Any) -> list[Any]:
    """The messages of a response's body. It may also be a message, a list of them or a text."""
    if isinstance(response, str):
        return [{"role": "assistant", "content": response}]
    if isinstance(response, list):
        return response
    if not isinstance(response, dict):
        return []
    if choices := response.get("choices"):
        if not isinstance(choices, list) or not isinstance(choices[0], dict):
            raise Unreadable("its choices are not a list of objects")
        return response_items(choices[0].get("message"))
    if "output" in response:
        return response_items(response["output"])
    if response.get("content") or response.get("tool_calls") or response.get("function_call"):
        return [{**response, "role": "assistant"}]
    return []


def read_messages(items: list[Any]) -> list[RecordedMessage]:
    """Gives each call its result, or `NO_RESULT`, and drops thinking and empty messages.

    Raises `Unreadable`, as all functions here do.
    """
    reader = _Reader()
    for item in items:
        reader.add(item)
    return reader.messages


def read_tools(definitions: Any) -> tuple[Tool, ...]:
    """Gives function definitions the shape of MCP's. A provider's own tools are not among them."""
    tools: list[Tool] = []
    for entry in definitions if isinstance(definitions, list) else ():
        if not isinstance(entry, dict):
            continue
        if entry.get("type") == "namespace":
            inner = read_tools(entry.get("tools"))
            tools += ({**t, "name": _qualified(entry.get("name"), t["name"])} for t in inner)
            continue
        body = entry["function"] if isinstance(entry.get("function"), dict) else entry
        schema = body.get("parameters") or body.get("input_schema") or body.get("inputSchema")
        is_function = schema or entry.get("type") in (None, "function")
        if is_function and isinstance(body.get("name"), str):
            tool = {"name": body["name"]}
            if isinstance(body.get("description"), str):
                tool["description"] = body["description"]
            empty = {"type": "object", "properties": {}}
            tools.append({**tool, "inputSchema": schema if isinstance(schema, dict) else empty})
    return tuple(tools)


def text_of(content: Any) -> str:
    """The text of a message or result: a string, a list of parts, or other JSON."""
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    parts = content if isinstance(content, list) else [content]
    if parts and all(map(_is_part, parts)):
        return "\n".join(filter(None, map(_text_of_part, parts)))
    return json.dumps(content, ensure_ascii=False, default=str)


def _is_part(value: Any) -> bool:
    """Tells a part from a result's own data, which may have a `type` too."""
    kind = value.get("type") if isinstance(value, dict) else None
    is_text = kind in ("text", "input_text", "output_text") and "text" in value
    return is_text or (isinstance(kind, str) and kind in _PLACEHOLDERS and "name" not in value)


def _text_of_part(part: dict[str, Any]) -> str:
    kind = str(part.get("type"))
    if kind in _PLACEHOLDERS:
        return _PLACEHOLDERS[kind]
    is_thinking = "reasoning" in kind or "thinking" in kind or part.get("thought")
    text = None if is_thinking else part.get("text") or part.get("refusal")
    return text if isinstance(text, str) else ""


def _qualified(namespace: Any, name: str) -> str:
    return f"{str(namespace).removesuffix('__')}__{name}" if namespace else name


def _arguments(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if not value:
        return {}
    try:
        parsed = load_json(value) if isinstance(value, str) else value
    except ValueError:
        parsed = value
    return parsed if isinstance(parsed, dict) else {UNPARSED: text_of(value)}


class _Reader:
    def __init__(self) -> None:
        self.messages: list[RecordedMessage] = []
        self._reply: RecordedMessage | None = None
        """The reply that the next text or call belongs to: one reply may be several items."""
        self._waiting: list[tuple[RecordedCall, Any, RecordedMessage]] = []
        """Each call that has no result yet, with its id and its reply."""

    def add(self, item: Any) -> None:
        if not isinstance(item, dict):
            raise Unreadable("a message is not an object")
        kind, role = item.get("type"), item.get("role") or None
        if kind is not None:
            if kind in _CALLS or kind in _RESULTS:
                self._add_call_or_result(item)
                return
            role = role or (kind if kind in _LANGCHAIN_TYPES else None)
        if role in ("tool", "function") and not _has_results(item.get("content")):
            self._add_result(item, item.get("tool_call_id"), item.get("content"))
        elif role is not None:
            self._add_message(
                "user" if role == "tool" else _ROLES.get(str(role).strip().lower()), item
            )
        elif kind is None:
            raise Unreadable("a message has no role")
        # What remains is reasoning, or the use of a tool that the provider runs itself.

    def _add_message(self, role: Role | None, item: dict[str, Any]) -> None:
        if role is None:
            raise Unreadable("a message has an unknown role")
        content = item.get("content") or item.get("refusal")
        if isinstance(content, list):
            texts: list[str] = []
            for part in content:
                if not isinstance(part, dict):
                    texts.append(text_of(part))
                elif part.get("type") in _CALLS or part.get("type") in _RESULTS:
                    if role == "assistant":
                        self._add_text(role, "\n".join(texts))
                        texts = []
                    self._add_call_or_result(part)
                elif text := _text_of_part(part):
                    texts.append(text)
                elif not _OTHER_CALLS.isdisjoint(part):
                    raise Unreadable("its calls are in the form of another API")
            content = "\n".join(texts)
        if content:
            self._add_text(role, content if isinstance(content, str) else text_of(content))
        if calls := item.get("tool_calls") or item.get("function_call"):
            for call in calls if isinstance(calls, list) else [calls]:
                self._add_call(call)

    def _add_text(self, role: Role, text: str) -> None:
        if role == "assistant" and ("<" in text or "[THINK]" in text):
            text = without_thinking(text)
        if not text or text.isspace():
            return
        if role == "assistant":
            reply = self._open_reply()
            reply.content = f"{reply.content}\n{text}" if reply.content else text
        else:
            self.messages.append(RecordedMessage(role, text, []))
            self._reply = None

    def _open_reply(self) -> RecordedMessage:
        if self._reply is None:
            self._reply = RecordedMessage("assistant", "", [])
            self.messages.append(self._reply)
        return self._reply

    def _add_call_or_result(self, item: dict[str, Any]) -> None:
        if item["type"] in _RESULTS:
            call_id = item.get("call_id") or item.get("tool_use_id")
            self._add_result(item, call_id, item.get("output", item.get("content")))
            return
        self._add_call(item)
        if item["type"] == "mcp_call":
            self._add_result(item, item.get("id"), item.get("output") or item.get("error"))

    def _add_call(self, item: Any) -> None:
        body = item.get("function") or item.get("custom") or item if isinstance(item, dict) else 0
        if not isinstance(body, dict) or not isinstance(body.get("name"), str) or not body["name"]:
            raise Unreadable("a call has no name")
        given = body.get("arguments") or body.get("input") or body.get("args")
        is_free_text = item.get("type") in ("custom", "custom_tool_call")
        tool = _qualified(item.get("namespace"), body["name"])
        arguments = {"input": given} if is_free_text else _arguments(given)
        reply, call = self._open_reply(), RecordedCall(tool, arguments, NO_RESULT, False)
        reply.calls.append(call)
        self._waiting.append((call, item.get("call_id") or item.get("id"), reply))

    def _add_result(self, item: dict[str, Any], call_id: Any, content: Any) -> None:
        self._reply, waiting = None, self._waiting
        # Ids are repeated in real logs, so only a call that has no result yet can take this one.
        fits = [
            n for n, (_, own, _) in enumerate(waiting) if own == call_id or not (call_id and own)
        ]
        if len(fits) > 1:
            fits = [n for n in fits if waiting[n][2] is waiting[fits[-1]][2]]
            fits = [n for n in fits if waiting[n][0].tool == item.get("name")] or fits
        if fits:
            call = waiting.pop(fits[0])[0]
            call.result = text_of(content)
            call.is_error = bool(
                item.get("is_error") or item.get("error") or item.get("status") == "error"
            )


def _has_results(content: Any) -> bool:
    return isinstance(content, list) and any(
        isinstance(part, dict) and part.get("type") in _RESULTS for part in content
    )
