"""The `Model` protocol that each provider implements, with its request and reply types."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, Literal, Protocol

from optimizer.models.images import Image, Parts
from optimizer.models.request_options import RequestOptions
from optimizer.trace import Call, Message, Search, Usage

CONTROL_QUESTION = "Reply with the word OK."
"""Takes the place of a refused request's content, to see if the refusal was of that content."""


@dataclass(frozen=True)
class Function:
    """A tool in a form that every provider accepts."""

    name: str
    description: str | None
    parameters: dict[str, Any]

    def fields(self, schema_key: str = "parameters") -> dict[str, Any]:
        described = {"description": self.description} if self.description else {}
        return {"name": self.name, **described, schema_key: self.parameters}


@dataclass(frozen=True)
class Catalog:
    """All tools, for a provider that searches them by itself."""

    loaded: tuple[Function, ...]
    deferred: tuple[Function, ...]

    @cached_property
    def size(self) -> int:
        """The bytes of the deferred definitions."""
        return len(json.dumps([function.fields() for function in self.deferred]))


@dataclass(frozen=True)
class CallRequest:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None when the model wrote something other than a JSON object."""


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[CallRequest, ...]
    usage: Usage
    stopped_early: Literal["out_of_output", "out_of_context"] | None = None
    raw: Any = None
    """The provider's own form of the reply, reasoning included, to be sent back unchanged."""
    seconds: float = 0.0
    """How long the model took, without any wait for the budget or for a local model's turn."""
    usage_is_estimated: bool = False
    searches: tuple[Search, ...] | None = None
    """Those that the provider ran, with names as shown. None if it was given no catalog."""
    is_paused: bool = False
    """The provider broke off between searches. It goes on when the reply is sent back."""


@dataclass(frozen=True)
class Step:
    """An earlier reply and the outcomes of its calls, in the same order."""

    reply: Reply
    outcomes: tuple[Call, ...]
    parts: tuple[Parts, ...] = ()
    """For each outcome that has images, its whole result. A trace holds only its text."""
    loads: tuple[Function, ...] = ()
    """The tools that its searches added to the next request's `functions`."""

    @property
    def image_count(self) -> int:
        return sum(isinstance(part, Image) for parts in self.parts for part in parts)

    def results(self, images: bool) -> list[tuple[str, Call, Parts]]:
        """Returns each call's id and outcome, and its parts if it has images that may be sent."""
        parts = self.parts if images and self.parts else [()] * len(self.outcomes)
        return list(zip((call.id for call in self.reply.calls), self.outcomes, parts, strict=True))

    def as_chat(self, images: bool) -> list[dict[str, Any]]:
        """A tool's message takes only text, so its images follow in one of the user's."""
        messages = [self.reply.raw]
        shown: list[dict[str, Any]] = []
        for call_id, call, parts in self.results(images):
            texts = []
            for part in parts:
                if isinstance(part, Image):
                    label = f"[image {len(shown) // 2 + 1}]"
                    shown += [
                        {"type": "text", "text": f"{label} from {call.tool}:"},
                        {"type": "image_url", "image_url": {"url": part.url}},
                    ]
                texts.append(part if isinstance(part, str) else label)
            content = "\n".join(texts) if parts else call.result
            messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
        return messages + [{"role": "user", "content": shown}] * bool(shown)


RenderCalls = Callable[[str, list[tuple[str, Call]]], list[dict[str, Any]]]
"""Gives the messages for a recorded reply's text, and for its calls by id with their results."""


def calls_as_chat(text: str, calls: list[tuple[str, Call]]) -> list[dict[str, Any]]:
    made = [
        {"id": key, "type": "function", "function": {"name": c.tool, "arguments": as_json(c)}}
        for key, c in calls
    ]
    results = [{"role": "tool", "tool_call_id": key, "content": c.result} for key, c in calls]
    return [{"role": "assistant", "content": text or None, "tool_calls": made}, *results]


def as_json(call: Call) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


@dataclass(frozen=True)
class Request:
    question: str
    """Empty where the history is a recorded conversation, which the model is to continue."""
    system: str = ""
    functions: tuple[Function, ...] = ()
    steps: tuple[Step, ...] = ()
    history: tuple[Message, ...] = ()
    tools_are_the_cases: bool = False
    """The case chose these functions, so a refusal of them is not one of every request."""
    options: RequestOptions = field(default_factory=RequestOptions)
    catalog: Catalog | None = None
    """Takes the place of `functions` if the model has a tool search of its own."""
    is_private: bool = False
    """It has customers' data, so no error may say what the provider said of it."""

    @property
    def hosted_catalog(self) -> Catalog | None:
        return self.catalog if self.options.tool_search else None

    def first_messages(self, render: RenderCalls) -> list[dict[str, Any]]:
        """Returns the history and any question. Only calls have a format for each provider."""
        # Logs repeat call ids, which providers refuse. The strictest takes nine letters or digits.
        ids, found = (f"call{number:05}" for number in count()), list[dict[str, Any]]()
        for one in self.history:
            plain = [{"role": one.role, "content": one.content}]
            found += (
                render(one.content, [(next(ids), c) for c in one.calls]) if one.calls else plain
            )
        return found + [{"role": "user", "content": self.question}] * bool(self.question)

    def as_chat(self) -> dict[str, Any]:
        """Returns the `messages` and any `tools` of a Chat Completions request."""
        messages = [{"role": "system", "content": self.system}] if self.system else []
        messages += self.first_messages(calls_as_chat)
        for step in self.steps:
            messages += step.as_chat(self.options.images)
        tools = [{"type": "function", "function": one.fields()} for one in self.functions]
        return {"messages": messages} | ({"tools": tools} if tools else {})


class Model(Protocol):
    async def reply(self, request: Request) -> Reply:
        """Raises Outage for a transient error, InputError or Incomplete for a permanent one."""

    async def close(self) -> None: ...


OUT_OF_CONTEXT = Reply("", (), Usage(), stopped_early="out_of_context")


def parse_arguments(written: object) -> dict[str, Any] | None:
    try:
        value = json.loads(written or "{}") if isinstance(written, str | None) else written
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
