"""What an error's text says: whether it is one, its cause, and what it tells the agent to do."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from optimizer.errors import some
from optimizer.shaping.json_data import compact, objects, parse

NextStep = Literal["fix", "retry", "ask"]

MAX_CAUSE = 200  # Characters.
MAX_ALLOWED, _LINES = 30, 5
_READ = 4000  # Characters. An error says what it is near its start.
_OPENS_AS_ERROR = re.compile(
    r"\W{0,3}(?!(?:class|def|last|no|on) )(?:(?:\w+ ){0,2}\w*(?:error|exception)"
    r"(?: (?!handling)\w+ing [^:\n]{1,60})?(?: ?:|\]| \(?\d{3}\b)|an (?:\w+ )?error occurred"
    r"|(?:http )?[45]\d\d (?:bad|not|forbidden|unauth|internal|service|too)|permission denied"
    r"|(?:request|call|query) failed|failed to |unable to |could not |fatal:|traceback \(most)",
    re.I,
)
_STATUS = r"(?:\A|\b(?:http|status|code|error)\W{0,3})"
# In this order: what an error calls unknown or invalid may be named "timeout" or "permissions".
_CAUSES: list[tuple[NextStep, str]] = [
    ("ask", r"(?:invalid|missing|expired) (?:\w+ )?(?:api key|credentials?|access token)"),
    ("fix", r"invalid|not (?:a )?valid|malformed|validation|unknown (?!error)|not found|no such"),
    ("fix", r"syntax|must be|not one of|not of type|does not exist|did not resolve|\btypo\b"),
    ("retry", r"rate.?limit|too many requests|\btimed? ?out\b|temporar|unavailable|overloaded"),
    ("retry", r"deadlock|is locked|version conflict|stale version|connection (?:reset|refused)"),
    ("retry", rf"{_STATUS}(?:429|50[234])\b"),
    ("ask", r"\b(?:permissions?|forbidden|unauthori[sz]ed|access denied|approval|billing)\b"),
    ("ask", rf"\bspending\b|{_STATUS}40[123]\b"),
    ("fix", rf"\b(?:required|missing|expected)\b|{_STATUS}(?:400|404|422)\b"),
]
_ADVICE: dict[NextStep, re.Pattern[str]] = {
    "ask": re.compile(
        r"human[ _-](?:input|review|decision)|needs?[ _]a?[ _]?(?:person|human)"
        r"|(?:ask|contact|escalate to|check with)[ _](?:a |an |the |your )?"
        r"(?:human|person|user|admin|support|operator)|person must"
        r"|(?:do not|don't|never) retry(?! (?:with|until|before|immediately|without|the same))",
        re.I,
    ),
    "retry": re.compile(
        r"(?:retry|try again)[ _](?:later|in \d|in a |after \d|shortly)|(?<!and )please retry", re.I
    ),
}
_STACK_LINE = re.compile(r"at \S+.*:\d+|For further information visit")
_SCHEMA = re.compile(r"""["']properties\\?["']\s*:\s*\{|\bin schema\b.*:\s*\{""")


def looks_like_error(text: str) -> bool:
    if isinstance(data := parse(text) if len(text) < _READ else None, dict):
        flags = [data.get("ok"), data.get("success")]
        status, code = str(data.get("status")).lower(), data.get("code", data.get("status"))
        # A record about something that failed, such as a job, has an id of its own.
        if "id" in data or len(data) > 5 or data.get("data") or True in flags or status == "ok":
            return False
        said = any(
            isinstance(x := data.get(k), str | list | dict) and x for k in ("error", "errors")
        )
        coded = isinstance(code, int) and 400 <= code < 600 and "message" in data
        return said or coded or any(x is False for x in flags) or status in ("error", "failed")
    return bool(_OPENS_AS_ERROR.match(text.lstrip()[:_READ]))


def schema_starts_at(text: str) -> int | None:
    found = _SCHEMA.search(text[: 10 * _READ])
    return found.start() if found else None


def advice(text: str) -> NextStep | None:
    """What the error tells the agent to do, other than to correct its call."""
    return next((step for step, said in _ADVICE.items() if said.search(text[:_READ])), None)


def right_step(text: str) -> NextStep | None:
    """What its cause calls for."""
    return next((step for step, cause in _CAUSES if re.search(cause, text[:_READ], re.I)), None)


def cause(text: str) -> str:
    """One line, with no schema, no stack and no advice."""
    if isinstance(data := parse(text), dict):
        text = "; ".join(_statements(data)) or compact(data)
    if (start := schema_starts_at(text)) is not None:
        text = text[:start].partition("{")[0]
    lines = [line.strip() for line in text.splitlines() if line.strip()] or ["The call failed"]
    lines = lines[-1:] if "Traceback (most" in text else lines
    told = " ".join(line for line in lines[:_LINES] if not _STACK_LINE.match(line))
    sentences = re.split(r"(?<=[.!?;]) +", re.sub(r" \[type=.*?\]", "", told))
    line = " ".join(s for s in sentences if not advice(s)) or sentences[0]
    return (line if len(line) <= MAX_CAUSE else line[: MAX_CAUSE - 1] + "…").rstrip(".:; ")


def _statements(data: dict[str, Any]) -> Iterator[str]:
    """The messages in an error that is JSON, and any list of values that comes with them."""
    for found in objects(data):
        if "properties" in found:
            return  # From here on it is a schema.
        for key, value in found.items():
            if isinstance(value, str) and key in ("message", "msg", "error", "detail", "reason"):
                yield value
            elif isinstance(value, list) and value and all(isinstance(x, str) for x in value):
                yield f"{key}: {_some(value)}"


def broken_argument(schema: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    """How the arguments break the schema, if they do."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry

    try:
        # With a registry of its own it fetches no reference from the network.
        fault = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(arguments))
    except Exception:  # A server's schema may be invalid in any way, and then it shows nothing.
        return None
    if fault is None:
        return None
    name = ".".join(map(str, fault.absolute_path))
    if fault.validator == "enum":
        return not_allowed(name, fault.instance, fault.schema["enum"])
    if fault.validator in ("required", "additionalProperties") and fault.schema.get("properties"):
        return (
            f"{fault.message[:MAX_CAUSE]}; the parameters are: {_some(fault.schema['properties'])}"
        )
    return f"{name or 'the arguments'}: {fault.message[:MAX_CAUSE]}"


def not_allowed(name: str, value: Any, allowed: list[Any]) -> str:
    return f"{name} {compact(value)[:60]} is not valid; use one of: {_some(allowed)}"


def _some(values: Any) -> str:
    return some([v if isinstance(v, str) else compact(v) for v in values], MAX_ALLOWED)
