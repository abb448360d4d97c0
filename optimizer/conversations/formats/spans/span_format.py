"""What the formats share: spans become requests and scores, and those become conversations."""

import re
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from optimizer.conversations.conversation import Conversation
from optimizer.conversations.formats.base import (
    MALFORMED,
    Damage,
    Outcome,
    Record,
    Unreadable,
    cause_of,
)
from optimizer.conversations.formats.messages import read_messages, read_tools
from optimizer.conversations.formats.spans.scores import Score
from optimizer.conversations.formats.spans.values import FIRST_MISSING, Truncated, parsed
from optimizer.conversations.formats.stored_responses import StoredResponses
from optimizer.surface.surface import Tool

S = TypeVar("S")
_ID = re.compile(r"[\w+/=-]{1,64}", re.ASCII)  # Anything else in its place may be content.
_RECENT = 1024  # Twice a batch of the OpenTelemetry SDK.
_RESULTS = ("function_call_output", "tool_result")
_MALFORMED = (*MALFORMED, ValueError, OverflowError)


class NoContent(Unreadable):
    def __init__(self, fix: str, parent: str = "") -> None:
        super().__init__(f"it was recorded without its messages: {fix}")
        self.parent = parent


@dataclass(slots=True)
class Exchange:
    """A request to the model and its reply, as items that `read_messages` takes."""

    items: list[Any]
    replies: list[Any]
    tools: Any = None
    """A list of definitions. It, each of them and each schema may be a string of JSON."""
    previous_response: Any = None
    response: Any = None
    """The ids by which requests of the Responses API continue one another."""
    remark: str = ""
    """What else is damaged, though the messages are whole."""


@dataclass(slots=True)
class Request:
    trace: Any
    session: Any
    """What the traces of one conversation, or the trials of one task, share."""
    exchange: Exchange
    has_failed: bool


@dataclass(frozen=True)
class SpanFormat(Generic[S]):
    name: str
    recognises: Callable[[Record], bool]
    spans: Callable[[Record], Iterable[tuple[str, Any, S]]]
    """Yields what a record holds: the format's word for each, its id, and itself."""
    contents: Callable[[S], Iterable[Request | Score]]

    def read(
        self, records: Iterable[tuple[str, Record]]
    ) -> Iterator[Conversation | Outcome | Damage]:
        empty = _EmptySpans()
        with StoredResponses() as stored:
            for place, record in records:
                try:
                    for noun, name, span in self.spans(record):
                        name = name if isinstance(name, str) and _ID.fullmatch(name) else ""
                        where = f"{place}, {noun} {name}" if name else place
                        yield from self._read(where, name, span, stored, empty)
                except _MALFORMED as error:
                    yield Damage(place, cause_of(error))
                yield from empty.unexplained(keep=_RECENT)
        yield from empty.unexplained(keep=0)

    def _read(
        self, where: str, name: str, span: S, stored: StoredResponses, empty: "_EmptySpans"
    ) -> Iterator[Conversation | Outcome | Damage]:
        try:
            for found in self.contents(span):
                if isinstance(found, Request):
                    empty.add_recorded(name)
                    yield from _conversation(where, found, stored)
                else:
                    yield _outcome(where, found)
        except NoContent as error:
            empty.add({name, error.parent}, Damage(where, str(error)))
        except _MALFORMED as error:
            yield Damage(where, cause_of(error))


class _EmptySpans:
    """Holds back the remark on a span with no messages, as its event or parent may have them.

    A provider's SDK, for one, opens a span of its own inside that of an instrumentation.
    """

    def __init__(self) -> None:
        self._waiting: deque[tuple[set[str], Damage]] = deque()
        self._recorded: OrderedDict[str, None] = OrderedDict()

    def add(self, names: set[str], damage: Damage) -> None:
        self._waiting.append((names - {""}, damage))

    def add_recorded(self, name: str) -> None:
        self._recorded[name] = None
        if len(self._recorded) > 8 * _RECENT:
            self._recorded.popitem(last=False)

    def unexplained(self, keep: int) -> Iterator[Damage]:
        while len(self._waiting) > keep:
            names, damage = self._waiting.popleft()
            if not any(name in self._recorded for name in names):
                yield damage


def _outcome(where: str, score: Score) -> Outcome | Damage:
    try:
        return score.outcome()
    except Unreadable as error:
        return Damage(where, str(error))


def _conversation(
    where: str, request: Request, stored: StoredResponses
) -> Iterator[Conversation | Damage]:
    exchange = request.exchange
    items = _with_history(exchange, stored)
    if _begins_with_result(items):
        raise Truncated(FIRST_MISSING)
    messages = read_messages(items)
    if exchange.remark:
        yield Damage(where, exchange.remark, is_left_out=False)
    if not exchange.replies and not request.has_failed:
        yield Damage(where, "its reply was not recorded", is_left_out=False)
    try:
        tools = _tools(exchange.tools) if exchange.tools else ()
    except Unreadable as error:
        tools = ()
        yield Damage(where, str(error), is_left_out=False)
    task = str(request.session) if request.session else None
    yield Conversation(str(request.trace or ""), where, messages, tools, task=task)


def _with_history(exchange: Exchange, stored: StoredResponses) -> list[Any]:
    items = [*exchange.items, *exchange.replies]
    request = {
        "previous_response_id": exchange.previous_response,
        "instructions": items and items[0].get("role") == "system",
    }
    is_stored = str(exchange.response).startswith("resp")
    response = {"id": exchange.response, "output": []} if is_stored else None
    return stored.completed(request, response, items)


def _begins_with_result(items: list[Any]) -> bool:
    for first in items:
        if first.get("role") not in ("system", "developer"):
            content = first.get("content")
            for one in (first, *content) if isinstance(content, list) else (first,):
                if isinstance(one, dict) and one.get("type") in _RESULTS:
                    return True
            return bool(first.get("role") == "tool")
    return False


def _tools(recorded: Any) -> tuple[Tool, ...]:
    try:
        entries = [parsed(entry) for entry in parsed(recorded) or ()]
        entries = [
            {**entry, "parameters": parsed(entry["parameters"])} if "parameters" in entry else entry
            for entry in entries
            if isinstance(entry, dict)
        ]
    except Truncated:
        raise Truncated("its tools are cut off by a limit on their length") from None
    tools = read_tools(entries)
    # The GenAI conventions allow this, and such a tool would seem to take no arguments.
    if tools and not any(v for e in entries for k, v in e.items() if k not in ("name", "type")):
        raise Unreadable("only the names of its tools were recorded")
    return tools
