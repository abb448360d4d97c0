"""What a format of recorded conversations takes and gives."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from optimizer.conversations.conversation import Conversation

Record = dict[str, Any]
"""A line of JSONL, an element of a JSON array, a whole JSON object, or a row of CSV or Parquet.

A row of CSV has only strings, and lacks its empty cells.
"""
_DECODE = json.JSONDecoder().raw_decode


def load_json(text: str) -> Any:
    """As `json.loads`, which takes three times as long over a short text."""
    text = text.strip(" \t\n\r")
    value, end = _DECODE(text)
    if end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return value


@dataclass(frozen=True, slots=True)
class Outcome:
    """How the conversation with this id ended. It may come from any file, in any order.

    Where a conversation has several, one failure makes it a failure.
    """

    conversation: str
    succeeded: bool


@dataclass(frozen=True, slots=True)
class Damage:
    """A record that is damaged or truncated, and so is left out."""

    where: str
    cause: str
    """A fixed phrase such as "its messages are truncated", since remarks are grouped by it.

    It quotes nothing that was recorded.
    """
    is_left_out: bool = True
    """False where the rest of the record is used."""


class Unreadable(Exception):
    """A record is not as its format says. The text is the `cause` of a `Damage`."""


def cause_of(error: Exception) -> str:
    """Words one of `MALFORMED` without its text, which may quote the record."""
    return str(error) if isinstance(error, Unreadable) else "a field is missing or of another type"


MALFORMED = (Unreadable, AttributeError, LookupError, TypeError, RecursionError)
"""What reading a record raises when the record has another shape than its format gives it."""


class Format(Protocol):
    @property
    def name(self) -> str:
        """As an error lists it among the formats that are read."""

    def recognises(self, record: Record) -> bool:
        """Whether the record is of this format, even if it holds no message. It must be quick."""

    def read(
        self, records: Iterable[tuple[str, Record]]
    ) -> Iterator[Conversation | Outcome | Damage]:
        """Reads consecutive records of one file that it recognised, each after its place.

        A conversation may come in parts that share an id, such as one for each request. Each part
        starts at the beginning, and the sampler drops those that a longer one repeats. The id is
        "" where none was recorded.

        A file may be larger than memory, so hold little.
        """
