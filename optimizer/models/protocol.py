"""The `Model` protocol that each provider implements, with its request and reply types."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal, Protocol

from optimizer.trace import Call, Message, Usage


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


@dataclass(frozen=True)
class Step:
    """An earlier reply and the outcomes of its calls, in the same order."""

    reply: Reply
    outcomes: tuple[Call, ...]

    def results(self) -> list[tuple[str, Call]]:
        return list(zip((call.id for call in self.reply.calls), self.outcomes, strict=True))


@dataclass(frozen=True)
class Request:
    question: str
    system: str = ""
    functions: tuple[Function, ...] = ()
    steps: tuple[Step, ...] = ()
    history: tuple[Message, ...] = ()

    def first_messages(self) -> list[dict[str, Any]]:
        """Returns the history and the question, in the format that all providers share."""
        return [*map(asdict, self.history), {"role": "user", "content": self.question}]

    def as_chat(self) -> dict[str, Any]:
        """Returns the `messages` and any `tools` of a Chat Completions request."""
        messages = [{"role": "system", "content": self.system}] if self.system else []
        messages += self.first_messages()
        for step in self.steps:
            messages.append(step.reply.raw)
            for call_id, call in step.results():
                messages.append({"role": "tool", "tool_call_id": call_id, "content": call.result})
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
