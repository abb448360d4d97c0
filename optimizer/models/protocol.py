"""What a provider's adapter takes and gives."""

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
    cut: Literal["out_of_output", "out_of_context"] | None = None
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

    def opening(self) -> list[dict[str, Any]]:
        """The messages up to the question, in the form that all providers share."""
        return [*map(asdict, self.history), {"role": "user", "content": self.question}]


class Model(Protocol):
    async def reply(self, request: Request) -> Reply:
        """Raises Outage for a passing fault, InputError or Incomplete for a lasting one."""

    async def close(self) -> None: ...


OUT_OF_CONTEXT = Reply("", (), Usage(), cut="out_of_context")


def parse_arguments(written: object) -> dict[str, Any] | None:
    try:
        value = json.loads(written or "{}") if isinstance(written, str | None) else written
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
