"""Makes cases from an agent's logs: each conversation up to its first tool calls."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from optimizer.errors import InputError
from optimizer.files import MAX_DEPTH, TOO_DEEP, deeper_than, json_values, read_text
from optimizer.models.protocol import parse_arguments

Json = dict[str, Any]


def cases_from_log(path: Path) -> list[Json]:
    """Returns case records, which expect only arguments whose values are in the conversation."""
    values = [value for _, value in json_values(read_text(path, "the log"), path)]
    if deeper_than(values, MAX_DEPTH):
        raise InputError(f"{path}: {TOO_DEEP}")
    found = {json.dumps(r): r for chat in _conversations(values) if (r := _as_record(chat))}
    if not found:
        raise InputError(
            f"{path}: no user message in it is followed by a tool call. "
            "Give messages in the format of Chat Completions or of Anthropic."
        )
    return [*found.values()]


def _conversations(value: Any) -> Iterator[list[Json]]:
    """Yields each list of messages, at any depth."""
    if isinstance(value, dict):
        for inner in value.values():
            yield from _conversations(inner)
    elif isinstance(value, list):
        items = [one.get("message", one) for one in value if isinstance(one, dict)]
        if messages := [one for one in items if isinstance(one, dict) and "role" in one]:
            yield messages
        else:
            for inner in value:
                yield from _conversations(inner)


def _as_record(messages: list[Json]) -> Json | None:
    history: list[Json] = []
    for message in messages:
        if calls := _calls(message):
            while history and history[-1]["role"] != "user":
                history.pop()
            if not history:
                return None
            context = " ".join(one["content"] for one in history)
            expected = [{"tool": name, "arguments": _stated(args, context)} for name, args in calls]
            earlier = {"messages": history[:-1]} if history[:-1] else {}
            return {"question": history[-1]["content"], **earlier, "calls": expected}
        if message["role"] in ("user", "assistant") and (text := _text(message.get("content"))):
            history.append({"role": message["role"], "content": text})
    return None


def _calls(message: Json) -> list[tuple[str, Json]]:
    found = []
    for part in (*_parts(message.get("tool_calls")), *_parts(message.get("content"))):
        match part:
            case {"function": {"name": str(name), "arguments": given}}:
                found.append((name, parse_arguments(given) or {}))
            case {"type": "tool_use", "name": str(name), "input": given}:
                found.append((name, parse_arguments(given) or {}))
    return found


def _text(content: Any) -> str:
    texts = [content] if isinstance(content, str) else (p.get("text") for p in _parts(content))
    return "\n".join(text for text in texts if isinstance(text, str)).strip()


def _parts(value: Any) -> list[Json]:
    return [part for part in value if isinstance(part, dict)] if isinstance(value, list) else []


def _stated(arguments: Json, text: str) -> Json:
    """Returns the arguments whose values appear in `text`."""
    scalars = {k: v for k, v in arguments.items() if isinstance(v, str | int | float) and v != ""}
    return {k: v for k, v in scalars.items() if str(v).casefold() in text.casefold()}
