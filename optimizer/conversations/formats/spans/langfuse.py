"""Langfuse's observations, traces and scores: in snake case from blob storage, else camel case."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from optimizer.conversations.formats.base import Record, Unreadable
from optimizer.conversations.formats.spans.payloads import read_payloads
from optimizer.conversations.formats.spans.scores import Score
from optimizer.conversations.formats.spans.span_format import NoContent, Request, SpanFormat
from optimizer.conversations.formats.spans.values import fields_of, parsed

_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"),
    *("EMBEDDING", "GUARDRAIL"),
)
_CAPTURE = "export the field group `io`, and leave capture_input on"


def _get(record: Record, snake: str) -> Any:
    return record.get(snake) or record.get(_camel(snake))


@cache
def _camel(snake: str) -> str:
    first, *rest = snake.split("_")
    return first + "".join(map(str.title, rest))


def _kind(record: Record) -> str | None:
    if record.get("type") in _TYPES and ("trace_id" in record or "traceId" in record):
        return "observation"
    if record.get("source") in ("API", "ANNOTATION", "EVAL") and _get(record, "data_type"):
        return "score"
    if "observations" in record and isinstance(record.get("trace"), dict):
        return "download"
    is_listed = "bookmarked" in record or "htmlPath" in record
    has_observations = "observations" in record and _get(record, "project_id")
    return "trace" if "timestamp" in record and (is_listed or has_observations) else None


def _spans(record: Record) -> Iterator[tuple[str, Any, tuple[str, Record]]]:
    kind = _kind(record) or ""
    if kind in ("trace", "download"):
        trace = {**record["trace"], **record} if kind == "download" else record
        shared = {"trace_id": trace.get("id"), "session_id": _get(trace, "session_id")}
        # A list of traces has only the ids of what is in them.
        inner = [
            (noun, one.get("id"), (noun, {**one, **shared}))
            for noun in ("observation", "score")
            for one in parsed(trace.get(f"{noun}s")) or ()
            if isinstance(one, dict)
        ]
        yield from inner
        if not any(noun == "observation" for noun, _, _ in inner):
            yield "trace", trace.get("id"), ("trace", trace)
    else:
        yield kind, record.get("id"), (kind, record)


def _contents(entry: tuple[str, Record]) -> Iterator[Request | Score]:
    kind, record = entry
    if kind == "trace":
        # Its own input and output leave out the calls between them.
        raise Unreadable("it is a trace without its observations, which are read in its place")
    if kind == "score":
        yield _score(record)
    elif record.get("type") == "GENERATION":
        yield _request(record)


def _score(record: Record) -> Score:
    subject = fields_of(record.get("subject"))
    of_subject = subject.get("id") if subject.get("kind") == "trace" else subject.get("traceId")
    value, label = record.get("value"), _get(record, "string_value")
    # A category's number is only its place in a list.
    if _get(record, "data_type") not in ("NUMERIC", "BOOLEAN", None):
        value, label = None, label or (value if subject else None)
    return Score(_get(record, "trace_id") or of_subject, record.get("name"), value, label)


def _request(record: Record) -> Request:
    if not record.get("input"):
        raise NoContent(_CAPTURE)
    settings = {**fields_of(record.get("metadata")), **fields_of(_get(record, "model_parameters"))}
    definitions = fields_of(_get(record, "tool_definitions"))
    tools = [{"name": name, **fields_of(body)} for name, body in definitions.items()]
    apart = {
        "tools": settings.get("tools") or tools,
        "previous_response_id": settings.get("previous_response_id"),
    }
    return Request(
        _get(record, "trace_id"),
        _get(record, "experiment_item_id") or _get(record, "session_id"),
        read_payloads(record["input"], record.get("output"), apart),
        has_failed=record.get("level") == "ERROR",
    )


LANGFUSE = SpanFormat("Langfuse exports", lambda one: bool(_kind(one)), _spans, _contents)
