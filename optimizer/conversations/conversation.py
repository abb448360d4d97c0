"""A recorded conversation and its steps, alike for every format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from optimizer.surface.surface import Tool
from optimizer.trace import Call, Message

Role = Literal["system", "user", "assistant"]


# A log has millions of each of the next three, and a frozen class takes thrice as long to make.
@dataclass(slots=True)
class RecordedCall:
    tool: str
    arguments: dict[str, Any]
    result: str
    is_error: bool


@dataclass(slots=True)
class RecordedMessage:
    role: Role
    content: str
    calls: list[RecordedCall]


@dataclass(slots=True)
class Conversation:
    id: str
    where: str
    """The file, and the line or position in it."""
    messages: Sequence[RecordedMessage]
    """Without thinking or call ids. The system prompt is a message too."""
    tools: tuple[Tool, ...] = ()
    """As in MCP's `tools/list`, where they were recorded."""
    succeeded: bool | None = None
    """None where no outcome was recorded."""
    task: str | None = None
    """What several trials of one task share, where that was recorded."""


@dataclass(frozen=True, slots=True)
class RecordedStep:
    """One reply of the model in a conversation, and all that came before it."""

    group: str
    """A digest of its task, or else of its conversation. It holds none of the recorded data."""
    id: str
    """Unique in its group, the same in every sample, and also free of recorded data."""
    where: str
    system: str
    prefix: tuple[Message, ...]
    """Begins with the user, has no system message, and has a result for each call."""
    action: Message
    later_calls: tuple[Call, ...]
    """The calls of the replies after it, up to the next message of the user."""
    succeeded: bool | None


@dataclass(frozen=True)
class Sample:
    steps: Sequence[RecordedStep]
    tools: tuple[Tool, ...]
    """Each recorded tool, in its latest form."""
    conversations: int
    """How many were read."""
    failed: int
    """How many of those are left out, as their outcome is a failure."""
    steps_read: int
    remarks: Sequence[str]
    """What was damaged, truncated or left out, and where. They quote no recorded data."""
    changed_tools: Sequence[str] = ()
    """Those that were recorded in several forms."""
    personal_tools: Sequence[str] = ()
    """Those of them that seem to be written for each user."""

    @property
    def steps_per_conversation(self) -> float:
        return self.steps_read / (self.conversations - self.failed)
