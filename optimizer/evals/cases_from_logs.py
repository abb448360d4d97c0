"""Cases from an agent's logs: each conversation up to its first tool calls."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from optimizer.errors import InputError
from optimizer.files import MAX_DEPTH, deeper_than, json_values, read_text
from optimizer.models.protocol import parse_arguments

Json = dict[str, Any]


def openings(path: Path) -> list[Json]:
    """Records of cases. They expect only those arguments whose values the conversation gave."""
    values = [value for _, value in json_values(read_text(path, "the log"), path)]
    if deeper_than(values, MAX_DEPTH):
        raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep. Flatten it.")
    found = {json.dumps(r): r for talk in _conversations(values) if (r := _opening(talk))}
    if not found:
        raise InputError(
            f"{path}: no user's message in it is followed by a tool call. "
            "Give messages in the format of Chat Completions or of Anthropic."
        )
    return [*found.values()]


def _conversations(value: Any) -> Iterator[list[Json]]:
    """Lists of messages, wherever a logger has put them."""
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


def _opening(messages: list[Json]) -> Json | None:
    said: list[Json] = []
    for message in messages:
        if calls := _calls(message):
            while said and said[-1]["role"] != "user":
                said.pop()
            if not said:
                return None
            told = " ".join(one["content"] for one in said).casefold()
            expected = [
                {"tool": name, "arguments": {k: v for k, v in given.items() if _was_told(v, told)}}
                for name, given in calls
            ]
            earlier = {"messages": said[:-1]} if said[:-1] else {}
            return {"question": said[-1]["content"], **earlier, "calls": expected}
        if message["role"] in ("user", "assistant") and (text := _text(message.get("content"))):
            said.append({"role": message["role"], "content": text})
    return None


def _calls(message: Json) -> list[tuple[str, Json]]:
    found = []
    for part in (*_parts(message.get("tool_calls")), *_parts(message.get("content"))):
        match part:
            case {"function": {"name": str(name), "arguments": given}} | {
                "type": "tool_use",
                "name": str(name),
                "input": given,
            }:
                found.append((name, parse_arguments(given) or {}))
    return found


def _text(content: Any) -> str:
    texts = [content] if isinstance(content, str) else (p.get("text") for p in _parts(content))
    return "\n".join(text for text in texts if isinstance(text, str)).strip()


def _parts(value: Any) -> list[Json]:
    return [part for part in value if isinstance(part, dict)] if isinstance(value, list) else []


def _was_told(value: Any, told: str) -> bool:
    return isinstance(value, str | int | float) and value != "" and str(value).casefold() in told
