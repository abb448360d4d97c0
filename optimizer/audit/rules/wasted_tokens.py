"""Rules for results that cost more tokens than they need to."""

import re
from collections import Counter
from typing import Any, get_args

from optimizer.audit.rule import Context, Hit, Sample, rule
from optimizer.shaping import json_data
from optimizer.shaping.result_formats import Format, render
from optimizer.surface.surface import estimate_tokens

HARNESS_LIMITS = {"Codex": 10_000, "Claude Code": 25_000}  # Their defaults, in tokens.
MANY_FIELDS, USEFUL_FIELDS = 25, 8
MANY_RECORDS, LEAST_SAVED, LEAST_SHARE = 5, 100, 0.25
LEAST_DUPLICATED = 50  # MCP asks for both text and structured content, so small results pass.
TOOL_CALL_SHARE = 0.25  # Of the records in a list, for self-echo.
LONG_RUN = 1000  # Characters with no space or punctuation.

_FIELD_NAME = re.compile(r"(?!.*\d{4})_?[a-z]\w*")  # Ids and codes are a map's keys, not fields.
_ENCODED = re.compile(r"(?:[A-Za-z0-9+/]{60,76}\r?\n){10,}|[A-Za-z0-9+/=_-]+")
_USEFUL_NAME = re.compile(r"(?:^|_)(?:id|name|title|status|state|type|total|amount|date|at)$", re.I)
_TOOL_CALL = re.compile(
    r"(?:mcp[\W_])?(?:tools?[\W_]?(?:call(?:ed)?|use|invoked|invocation))", re.I
)
_NAMES_A_CALL = re.compile(r"tool|action|event|method|operation|function", re.I)
_NARRATES = re.compile(
    r"\b(?:there (?:are|were)|found|has|have) (?:\w+ ){0,2}(?:\d+|two|three|four|five|six)\b", re.I
)
_ORDINALS = re.compile(r"\bthe (?:first|second|third|fourth|next|last)\b", re.I)


@rule("too-large", "Return less by default, say what was left out, and how to get it.")
def too_large(sample: Sample, _: Context) -> Hit | None:
    output = sample.output
    structured = json_data.size(output.structured) if output.structured and output.blocks else 0
    both = sample.tokens + structured
    # Codex may show text and structured content. Claude Code prefers the structured content.
    seen = {"Codex": both, "Claude Code": structured or sample.tokens}
    over = [f"{name} ({limit:,})" for name, limit in HARNESS_LIMITS.items() if seen[name] > limit]
    if not over:
        return None
    why = f"About {both:,} tokens, which is over the limit of {' and '.join(over)}."
    return Hit(why, both, {"kind": "limit", "tokens": "{tokens}"}, {"tokens": "250..4000"})


@rule("blob", "Return the fields that tasks use.")
def blob(sample: Sample, _: Context) -> Hit | None:
    long_runs = (run for run in _ENCODED.findall(sample.text) if len(run) >= LONG_RUN)
    if encoded := "".join(run for run in long_runs if run.strip("=-_")):
        return Hit("It holds encoded bytes, which a model cannot read.", estimate_tokens(encoded))
    record = sample.first_record or {}
    names = {key for one in json_data.objects(record) for key in one if _FIELD_NAME.fullmatch(key)}
    if len(names) < MANY_FIELDS:
        return None
    flat = [name for name, value in record.items() if not isinstance(value, list | dict | None)]
    keep = sorted(flat, key=lambda name: not _USEFUL_NAME.search(name))[:USEFUL_FIELDS]
    waste = round(sample.tokens * (1 - USEFUL_FIELDS / len(names)))
    edit = {"kind": "fields", "keep": keep} if keep else None
    return Hit(f"A record has {len(names)} fields.", waste, edit)


@rule("repeated-keys", "Return flat records as a table.")
def repeated_keys(sample: Sample, _: Context) -> Hit | None:
    if len(sample.records) < MANY_RECORDS or not sample.data or not sample.output.blocks:
        return None
    table = render(sample.data, "table")
    saved = sample.tokens - estimate_tokens(table)
    worthwhile = max(LEAST_SAVED, LEAST_SHARE * sample.tokens)
    if table == json_data.compact(sample.data) or saved < worthwhile:
        return None
    share = saved / sample.tokens
    why = f"{len(sample.records)} records repeat their keys. A table saves {share:.0%}."
    edit = {"kind": "format", "format": "{format}"}
    return Hit(why, saved, edit, {"format": [*get_args(Format)]})


@rule("duplicated-content", "Send the text or structuredContent, and not both.")
def duplicated_content(sample: Sample, _: Context) -> Hit | None:
    output = sample.output
    if not (output.blocks and output.is_duplicated) or sample.tokens < LEAST_DUPLICATED:
        return None
    why = "The text and structuredContent say the same, and some harnesses show both."
    return Hit(why, json_data.size(output.structured), {"kind": "send", "only": "text"})


@rule("self-echo", "Leave out the caller's own events by default.")
def self_echo(sample: Sample, context: Context) -> Hit | None:
    def call_fields(record: dict[str, Any]) -> list[tuple[str, str]]:
        texts = [(name, value) for name, value in record.items() if isinstance(value, str)]
        # A tool's name counts only under a key such as "action", so a list of tools passes.
        called = [(k, v) for k, v in texts if v in context.tool_names and _NAMES_A_CALL.search(k)]
        return [(k, v) for k, v in texts if _TOOL_CALL.fullmatch(v)] or called

    own = list(filter(None, map(call_fields, sample.records)))
    if len(own) < max(2, TOOL_CALL_SHARE * len(sample.records)):
        return None
    [(name, _)] = Counter(found[0][0] for found in own).most_common(1)
    values = sorted({value for found in own for key, value in found if key == name})
    why = f"{len(own)} of {len(sample.records)} records are tool calls, such as the agent's own."
    waste = sample.tokens * len(own) // len(sample.records)
    return Hit(why, waste, {"kind": "drop-own", "where": {name: values}})


@rule("prose-data", "Return the records as data, with their exact values.")
def prose_data(sample: Sample, _: Context) -> Hit | None:
    text = sample.text.strip()
    if sample.data is not None or text.startswith(("#", "[", "{")):
        return None
    sentences = re.split(r"(?<=[.;])\s+", text)
    with_values = [s for s in sentences if re.search(r"\d", s) and "\n" not in s and len(s) < 300]
    if 2 * len(with_values) < len(sentences):
        return None
    shapes = Counter(" ".join(re.findall(r"\b[a-z]+\b", part)) for part in with_values)
    alike = max((count for shape, count in shapes.items() if shape.count(" ") > 1), default=0)
    narrated = _NARRATES.search(text[:80]) and len(re.findall(r"\d[\d,.:-]*", text)) >= 4
    if alike < 3 and not narrated and not (len(_ORDINALS.findall(text)) > 1 and with_values[1:]):
        return None
    return Hit("It describes records in sentences.", sample.tokens // 2)
