"""An OpenTelemetry span or event, from OTLP, the SDK's console exporter or Phoenix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from optimizer.conversations.formats.base import Record
from optimizer.conversations.formats.spans.values import parsed

_OTLP = (
    ("resourceSpans", "scopeSpans", "spans"),
    ("batches", "scopeSpans", "spans"),  # Grafana Tempo's name.
    ("resourceLogs", "scopeLogs", "logRecords"),
    ("resourceMetrics", "scopeMetrics", ""),  # A collector writes them to the same file.
)
_MARKS = frozenset({*(key for key, _, _ in _OTLP), "context.span_id", "attributes"})
"""Each record of spans has one of these keys."""
# The columns in which Phoenix nests attributes, and the attributes whose values are data.
_NESTED = frozenset(
    {"llm", "llm.input_messages", "llm.output_messages", "llm.tools", "gen_ai", "session"}
    | {"evaluations", "annotations", "trace", "openinference", "input", "output"}
)
_DATA = (
    *(".messages", ".definitions", "_instructions", ".value", "_schema", "parameters"),
    *(".arguments", ".content"),
)


@dataclass(frozen=True, slots=True)
class Span:
    trace: str
    attributes: Record
    dropped: int | None = None
    """How many attributes the SDK dropped. Only OTLP says so."""
    has_failed: bool = False
    parent: str = ""


def is_span_record(record: Record) -> bool:
    if _MARKS.isdisjoint(record):
        return False
    context = record.get("context")
    return (
        any(_is_export(record.get(key), scopes) for key, scopes, _ in _OTLP)
        or "context.span_id" in record
        or (isinstance(context, dict) and "span_id" in context and "attributes" in record)
        or ("severity_number" in record and "span_id" in record and "attributes" in record)
    )


def _is_export(resources: Any, scopes: str) -> bool:
    return isinstance(resources, list) and all(
        isinstance(one, dict) and ("resource" in one or scopes in one) for one in resources[:1]
    )


def raw_spans(record: Record) -> Iterator[Record]:
    """Yields the spans and log records of one export, or else the record itself."""
    exports = [(record[key], scopes, entries) for key, scopes, entries in _OTLP if key in record]
    if not exports:
        yield record
    for resources, scopes, entries in exports:
        for resource in resources:
            for scope in resource.get(scopes) or ():
                yield from scope.get(entries) or ()


def id_of(raw: Record, kind: str) -> str:
    """The id of its `span` or `trace`, alike in all forms."""
    found = (
        raw.get(f"{kind}Id")
        or raw.get(f"context.{kind}_id")
        or (raw.get("context") or raw).get(f"{kind}_id")
    )
    name = str(found or "").removeprefix("0x")
    return name if name.strip("0") else ""


def read_span(raw: Record) -> Iterator[Span]:
    """Yields the span's events, and then the span."""
    trace, attributes = id_of(raw, "trace"), _attributes(raw)
    events = raw.get("events")
    for event in events if isinstance(events, list) else ():
        yield Span(trace, _attributes(event), _dropped(event))
    status = raw.get("status") or raw
    code = status.get("code") or status.get("status_code")
    yield Span(
        trace,
        attributes,
        _dropped(raw),
        code in (2, "STATUS_CODE_ERROR", "ERROR") or "error.type" in attributes,
        str(raw.get("parentSpanId") or raw.get("parent_id") or "").removeprefix("0x"),
    )


def _dropped(raw: Record) -> int | None:
    if isinstance(raw.get("attributes"), list):
        return int(raw.get("droppedAttributesCount") or 0)
    return raw.get("dropped_attributes")


def _attributes(raw: Record) -> Record:
    given = raw.get("attributes")
    if isinstance(given, list):
        return _pairs(given)
    if given is None:
        columns = (key for key in raw if key.startswith("attributes."))
        given = {key.removeprefix("attributes."): raw[key] for key in columns}
    flat: Record = {"openinference.span.kind": raw["span_kind"]} if raw.get("span_kind") else {}
    for key, value in parsed(given).items():
        flat.update(_flattened(key, parsed(value) if key in _NESTED else value))
    return flat


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    is_list = isinstance(value, list) and all(isinstance(one, dict) for one in value)
    if (is_list or isinstance(value, dict)) and not key.endswith(_DATA):
        for name, inner in enumerate(value) if is_list else value.items():
            yield from _flattened(f"{key}.{name}", inner)
    elif value is not None and value == value:  # An empty cell of a dataframe may be NaN.
        yield key, value


def _pairs(pairs: list[Record]) -> Record:
    return {pair["key"]: _value(pair.get("value")) for pair in pairs}


def _value(typed: Record | None) -> Any:
    for kind, value in (typed or {}).items():
        if kind == "arrayValue":
            return [_value(one) for one in value.get("values") or ()]
        if kind == "kvlistValue":
            return _pairs(value.get("values") or [])
        return int(value) if kind == "intValue" else value
    return None
