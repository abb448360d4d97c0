"""Rules for results that an agent can misread."""

import json
import re
from typing import Any

from optimizer.audit.rule import Context, Hit, Rule, Sample
from optimizer.shaping import json_data
from optimizer.shaping.result_edits import is_empty
from optimizer.surface.surface import name_in_words

USUAL_CAPS = (100, 200, 250, 500, 1000)  # Seldom the true size of anything.
_MONEY = {"amount", "price", "prices", "cost", "balance", "fee", "salary", "revenue", "subtotal"}
_MEASURES = {
    "duration",
    "timeout",
    "latency",
    "elapsed",
    "interval",
    "ttl",
    "weight",
    "distance",
    "temperature",
    "size",
}
_MOMENTS = {
    "at",
    "on",
    "time",
    "timestamp",
    "ts",
    "date",
    "created",
    "updated",
    "modified",
    "expires",
    "mtime",
    "ctime",
    "login",
    "seen",
}
_STATES_UNIT = re.compile(r"currency|\bccy\b|\bunits?$")
# Beside these words a number is a count, or has its unit.
_COUNTS = {"page", "batch", "team", "party", "sample", "usd", "eur", "gbp", "cents", "ms", "bytes"}
_YEARS_2001_TO_2096 = (10**9, 4 * 10**9)
_READS = re.compile(r"\b(?:get|list|search|find|read|query|fetch|look ?up|show)\b")
_PAGING = re.compile(
    r"total|(?<!ac)(?<!dis)count(?!ry)|cursor|next|more|truncat|page|offset|remaining|complete"
)
_CAP = re.compile(r"limit|max(?: \w+)?|top(?: [kn])?|per page|page size|count")
_OPAQUE = re.compile(r"(?:\w+[_-])?[0-9a-f-]{16,}|(?=.*\d)[\w-]{20,}", re.I)
_INTERNAL = {"internal", "trace", "shard", "span", "etag", "partition", "correlation", "row"}
_ID = {"id", "uuid", "guid", "etag", "rowid"}


def _words(name: str) -> list[str]:
    return name_in_words(name).split() or [name]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _unclear_unit(sample: Sample, _: Context) -> Hit | None:
    objects = list(json_data.objects(sample.data))
    numbers = {name: value for one in objects for name, value in one.items() if _is_number(value)}
    stated = any(_STATES_UNIT.search(name_in_words(k)) for k in {k for one in objects for k in one})
    (low, high), epochs, bare = _YEARS_2001_TO_2096, {}, []
    for name, value in numbers.items():
        words = _words(name)
        if words[-1] in _MOMENTS and (low <= value < high or 1000 * low <= value < 1000 * high):
            epochs[name] = "epoch" if value < high else "epoch_ms"
        elif words[-1] in _MONEY | _MEASURES and not stated and _COUNTS.isdisjoint(words):
            bare.append(name)
    if not (epochs or bare):
        return None
    said = [f"{name} is an epoch" for name in epochs] + [f"{name} has no unit" for name in bare]
    # Only the server's owner knows a missing unit, so an edit can mend the epochs alone.
    edit = {"kind": "units", "fields": epochs} if epochs else None
    return Hit(f"{'; '.join(said[:4])}.", len(said), edit)


def _bare_empty(sample: Sample, context: Context) -> Hit | None:
    if not is_empty(sample.text, sample.data):
        return None
    # A tool that only acts has nothing to say, and one that only looks has.
    is_list = "[" in sample.text
    looks = (
        is_list or sample.tool in context.ever_answers or _READS.search(name_in_words(sample.tool))
    )
    why = "It could mean that none exist, that a filter hid them, or that the lookup failed."
    return Hit(why, 1, {"kind": "empty"}) if looks else None


def _silent_truncation(sample: Sample, context: Context) -> Hit | None:
    text = sample.text.strip()
    if sample.data is None:
        if re.search(r"truncat|\d+ of \d+|\d+ more|omitted", text[-200:] + text[:200], re.I):
            return None
        if _breaks_off(text):
            return Hit("The JSON breaks off in the middle of a value.", sample.tokens)
        trails = len(text) > 200 and re.search(r"\w ?(?:\.\.\.|…)$", text[-9:])
        return (
            Hit("It trails off, with no word on how much is missing.", sample.tokens)
            if trails
            else None
        )
    path = json_data.items_path(sample.data)
    items = json_data.at(sample.data, path)
    envelope = json_data.compact(json_data.replaced(sample.data, path, [])).lower()
    if not isinstance(items, list) or len(items) < 2 or _PAGING.search(envelope):
        return None
    schemas = context.tools.get(sample.tool, {}).get("inputSchema", {}).get("properties", {})
    defaults = {name: s.get("default") for name, s in schemas.items() if isinstance(s, dict)}
    caps = [v for k, v in (defaults | sample.arguments).items() if _CAP.fullmatch(name_in_words(k))]
    asked = re.search(rf"\b{len(items)}\b", json_data.compact(sample.arguments))
    if len(items) in caps or (len(items) in USUAL_CAPS and not asked):
        why = f"Exactly {len(items)} items came back, with no sign of whether there are more."
        return Hit(why, sample.tokens)
    return None


def _breaks_off(text: str) -> bool:
    if not re.match(r'\[\s*[{\["\d]|\{\s*"', text) or len(text) < 50:
        return False
    try:
        json.loads(text := text.rstrip(".… "))
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or error.pos >= len(text) - 6
    except (ValueError, RecursionError):
        pass
    return False


def _unusable_id(sample: Sample, context: Context) -> Hit | None:
    record = sample.records[0] if sample.records else sample.data
    if not isinstance(record, dict) or sample.is_query:
        return None
    taken = [set(_words(name)) for name in context.parameters]

    def is_unusable(name: str, value: Any) -> bool:
        words = set(_words(name))
        about, is_own = words - _ID, name.lower() == "id"
        if words.isdisjoint(_ID) or str(value) in context.passed_values:
            return False
        if any(
            words <= p or (about and about <= p) or (is_own and p & {"id", "ids"}) for p in taken
        ):
            return False
        return bool(
            words & _INTERNAL or name.startswith("_") or _OPAQUE.fullmatch(str(value)[:200])
        )

    if not (names := [name for name, value in record.items() if is_unusable(name, value)]):
        return None
    rows = sample.records or [record]
    waste = sum(json_data.size({name: row.get(name) for name in names}) for row in rows)
    keep = list(dict.fromkeys(name for row in rows for name in row if name not in names))
    why = f"No tool takes {' or '.join(names)}."
    return Hit(why, waste, {"kind": "fields", "keep": keep} if keep else None)


RULES = [
    Rule("unclear-unit", "Name the unit in the field, and write dates out.", _unclear_unit),
    Rule(
        "bare-empty",
        "Say whether nothing exists, nothing matched, or the lookup failed.",
        _bare_empty,
    ),
    Rule(
        "silent-truncation",
        "Cut between records, and say how many there are and how to get the rest.",
        _silent_truncation,
    ),
    Rule("unusable-id", "Leave out identifiers that no tool takes.", _unusable_id),
]
