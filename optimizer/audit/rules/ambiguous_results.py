"""Rules for results that an agent can misread."""

import json
import re
from typing import Any

from optimizer.audit.rule import Context, Hit, Sample, rule
from optimizer.shaping import json_data
from optimizer.shaping.result_edits import is_empty
from optimizer.surface.surface import name_in_words

USUAL_CAPS = (100, 200, 250, 500, 1000)  # Seldom the true size of anything.
# These two match the last word of a field's name.
_NEEDS_UNIT = re.compile(
    r"amount|prices?|cost|balance|fee|salary|revenue|subtotal"
    r"|duration|timeout|latency|elapsed|interval|ttl|weight|distance|temperature|size"
)
_TIME = re.compile(r"at|on|[cm]?time|timestamp|ts|date|created|updated|modified|expires|login|seen")
_STATES_UNIT = re.compile(r"currency|\bccy\b|\bunits?$")
# Beside these words a number is a count, or has its unit.
_COUNTS = {"page", "batch", "team", "party", "sample", "usd", "eur", "gbp", "cents", "ms", "bytes"}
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


def _is_epoch(seconds: float) -> bool:
    return 10**9 <= seconds < 4 * 10**9  # The years 2001 to 2096.


@rule("unclear-unit", "Name the unit in the field, and write dates out.")
def unclear_unit(sample: Sample, _: Context) -> Hit | None:
    objects = list(json_data.objects(sample.data))
    numbers = {k: v for one in objects for k, v in one.items() if type(v) in (int, float)}
    stated = any(_STATES_UNIT.search(name_in_words(k)) for k in {k for one in objects for k in one})
    epochs, unitless = {}, []
    for name, value in numbers.items():
        words = _words(name)
        if _TIME.fullmatch(words[-1]) and (_is_epoch(value) or _is_epoch(value // 1000)):
            epochs[name] = "epoch" if _is_epoch(value) else "epoch_ms"
        elif _NEEDS_UNIT.fullmatch(words[-1]) and not stated and _COUNTS.isdisjoint(words):
            unitless.append(name)
    if not (epochs or unitless):
        return None
    problems = [f"{name} is an epoch" for name in epochs]
    problems += [f"{name} has no unit" for name in unitless]
    # Only the server's owner knows a missing unit, so an edit can fix only the epochs.
    edit = {"kind": "units", "fields": epochs} if epochs else None
    return Hit(f"{'; '.join(problems[:4])}.", len(problems), edit)


@rule("bare-empty", "Say whether nothing exists, nothing matched, or the lookup failed.")
def bare_empty(sample: Sample, context: Context) -> Hit | None:
    if not is_empty(sample.text, sample.data):
        return None
    # An empty result is normal for a tool that only acts, so flag only tools that read.
    has_data = "[" in sample.text or sample.tool in context.tools_with_results
    reads = has_data or _READS.search(name_in_words(sample.tool))
    why = "It could mean that none exist, that a filter hid them, or that the lookup failed."
    return Hit(why, 1, {"kind": "empty"}) if reads else None


@rule("silent-truncation", "Cut between records, and give the total and how to get the rest.")
def silent_truncation(sample: Sample, context: Context) -> Hit | None:
    text = sample.text.strip()
    if sample.data is None:
        if re.search(r"truncat|\d+ of \d+|\d+ more|omitted", text[-200:] + text[:200], re.I):
            return None
        if _is_cut_off_json(text):
            return Hit("The JSON breaks off in the middle of a value.", sample.tokens)
        if len(text) > 200 and re.search(r"\w ?(?:\.\.\.|…)$", text[-9:]):
            return Hit("It ends in an ellipsis, without saying how much is missing.", sample.tokens)
        return None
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


def _is_cut_off_json(text: str) -> bool:
    if not re.match(r'\[\s*[{\["\d]|\{\s*"', text) or len(text) < 50:
        return False
    try:
        json.loads(text := text.rstrip(".… "))
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or error.pos >= len(text) - 6
    except (ValueError, RecursionError):
        pass
    return False


@rule("unusable-id", "Leave out identifiers that no tool takes.")
def unusable_id(sample: Sample, context: Context) -> Hit | None:
    if (record := sample.first_record) is None:
        return None
    parameters = [set(_words(name)) for name in context.parameters]

    def is_unusable(name: str, value: Any) -> bool:
        words = set(_words(name))
        if words.isdisjoint(_ID) or str(value) in context.passed_values:
            return False
        subject, is_own_id = words - _ID or words, name.lower() == "id"
        if any(subject <= p or (is_own_id and p & {"id", "ids"}) for p in parameters):
            return False
        is_internal = bool(words & _INTERNAL) or name.startswith("_")
        return is_internal or bool(_OPAQUE.fullmatch(str(value)[:200]))

    if not (names := [name for name, value in record.items() if is_unusable(name, value)]):
        return None
    rows = sample.records or [record]
    waste = sum(json_data.size({name: row.get(name) for name in names}) for row in rows)
    keep = list(dict.fromkeys(name for row in rows for name in row if name not in names))
    why = f"No tool takes {' or '.join(names)}."
    return Hit(why, waste, {"kind": "fields", "keep": keep} if keep else None)
