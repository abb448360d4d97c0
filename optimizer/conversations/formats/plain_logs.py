"""A team's own logs: a record is a conversation, or a request with its response."""

from collections.abc import Iterable, Iterator
from typing import Any

from optimizer.conversations.conversation import Conversation
from optimizer.conversations.formats.base import (
    MALFORMED,
    Damage,
    Record,
    Unreadable,
    cause_of,
    load_json,
)
from optimizer.conversations.formats.messages import (
    is_message,
    read_messages,
    read_tools,
    request_items,
    response_items,
)
from optimizer.conversations.formats.plain_fields import (
    UNKNOWN_OUTCOME,
    conversation_id,
    recorded_outcomes,
    task_id,
)
from optimizer.conversations.formats.stored_responses import StoredResponses

_MESSAGES = (
    *("messages", "traj", "trajectory", "conversation", "conversations", "input"),
    *("history", "chat_history", "transcript", "turns", "items", "prompt"),
)
_REQUESTS = ("request", "request_body", "requestBody", "req", "kwargs", "body", "inputs", "input")
_RESPONSES = ("response", "response_body", "responseBody", "res", "resp", "completion", "outputs")


class PlainLogs:
    name = "Chat Completions, Responses and Anthropic logs"

    def recognises(self, record: Record) -> bool:
        return _request(record) is not None

    def read(self, records: Iterable[tuple[str, Record]]) -> Iterator[Conversation | Damage]:
        with StoredResponses() as stored:
            for where, record in records:
                try:
                    yield from _read(where, record, stored)
                except MALFORMED as error:
                    yield Damage(where, cause_of(error))


def _read(where: str, record: Record, stored: StoredResponses) -> Iterator[Conversation | Damage]:
    request, response = _request(record) or record, _response(record)
    replies = response_items(response)
    # Beside an error, `success` is about the request, which was probably sent again.
    has_failed = not replies and "request" in record and record.get("error")
    outcomes = [] if has_failed else recorded_outcomes(record)
    succeeded = next((one for one in outcomes if one is not None), None)
    if outcomes and succeeded is None:
        yield Damage(where, UNKNOWN_OUTCOME, is_left_out=False)
    items = request_items(request)
    if _has_reply(items, response, replies):
        replies = []
    items = stored.completed(request, response, [*items, *replies])
    if not (messages := read_messages(items)):
        raise Unreadable("it has no message that can be read")
    definitions = request.get("tools") or request.get("functions") or record.get("tools")
    tools = read_tools(_parsed(definitions)) if definitions else ()
    name, task = conversation_id(record), task_id(record)
    if request is not record:
        name, task = name or conversation_id(request), task or task_id(request)
    yield Conversation(name, where, messages, tools, succeeded, task)


def _request(record: Record, depth: int = 2) -> Record | None:
    """The request's body, with its messages under `messages`."""
    for key in _MESSAGES:
        if key in record:
            items = _parsed(record[key])
            if isinstance(items, list) and items and _are_messages(key, items):
                is_as_given = items is record.get("messages")
                return record if is_as_given else {**record, "messages": items}
    for key in _REQUESTS if depth else ():
        inner = _parsed(record.get(key))
        if isinstance(inner, dict) and (request := _request(inner, depth - 1)):
            return request
    is_request = depth < 2 or "model" in record or isinstance(_response(record), dict)
    return record if is_request and isinstance(record.get("input"), str) else None


def _are_messages(key: str, items: list[Any]) -> bool:
    return key == "messages" or is_message(items[0]) or is_message(items[-1])


def _response(record: Record) -> Any:
    for key in _RESPONSES:
        if record.get(key):
            response = _parsed(record[key])
            is_wrapped = isinstance(response, dict) and "body" in response
            return _parsed(response["body"]) if is_wrapped else response
    if "choices" in record or record.get("object") == "response":
        return record
    output = _parsed(record.get("output"))
    return None if isinstance(output, list) and not all(map(_is_item, output)) else output


def _is_item(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or "type" in value)


def _has_reply(items: list[Any], response: Any, replies: list[Any]) -> bool:
    """Whether the response was appended to the messages before the two were logged."""
    if not items or not replies or items[-1].get("role") in ("user", "tool"):
        return False
    if isinstance(response, str):  # The final answer, perhaps in other words.
        return bool(items[-1].get("role") == "assistant")
    return read_messages(items[-len(replies) :]) == read_messages(replies)


def _parsed(value: Any) -> Any:
    """Databases, proxies and CSV hold a body as a string of JSON."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return load_json(value)
        except (ValueError, RecursionError):
            pass
    return value
