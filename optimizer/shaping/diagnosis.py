"""What an error's text says: whether it is one, its cause, and what it tells the agent to do."""

import re
from typing import Any, Literal

from optimizer.shaping.values import compact, parse

NextStep = Literal["fix", "retry", "ask"]

MAX_CAUSE = 200  # Characters.
MAX_ALLOWED = 30
_READ = 4000  # Characters. An error says what it is near its start.
_OPENS_AS_ERROR = re.compile(
    r"\W{0,3}(?:(?:\w+ ){0,2}\w*(?:error|exception)(?: (?:executing|processing|calling) [^:\n]+)?"
    r"(?: ?:| \(?\d{3}\b)|failed to |unable to |could not |fatal:|traceback \(most)",
    re.I,
)
_CAUSES: dict[NextStep, re.Pattern[str]] = {
    "retry": re.compile(
        r"rate.?limit|too many requests|timed? ?out|temporar|unavailable|overloaded|deadlock"
        r"|is locked|version conflict|stale version|connection (?:reset|refused)"
        r"|\b(?:429|50[234])\b",
        re.I,
    ),
    "ask": re.compile(
        r"permission|forbidden|unauthori[sz]ed|access denied|approval|quota|billing|credential"
        r"|spending|\b40[123]\b",
        re.I,
    ),
    "fix": re.compile(
        r"invalid|not (?:a )?valid|malformed|validation|required|missing|unknown|not found|no such"
        r"|syntax|must be|expected|not one of|not of type|does not exist|did not resolve|typo"
        r"|\b(?:400|404|422)\b",
        re.I,
    ),
}
_ADVICE: dict[NextStep, re.Pattern[str]] = {
    "ask": re.compile(
        r"human[ _-](?:input|review|decision)|needs?[ _]a?[ _]?(?:person|human)"
        r"|(?:ask|contact|escalate to|check with)[ _](?:a |an |the |your )?"
        r"(?:human|person|user|admin|support|operator)|person must|(?:do not|don't|never) retry",
        re.I,
    ),
    "retry": re.compile(
        r"(?:retry|try again)[ _](?:later|in |after \d|shortly)|please retry", re.I
    ),
}
_SCHEMA = re.compile(r"""["']properties\\?["']\s*:\s*\{|\bin schema\b.*:\s*\{""")


def looks_like_error(text: str) -> bool:
    if isinstance(data := parse(text) if len(text) < _READ else None, dict):
        failed = any(data.get(key) is False for key in ("ok", "success"))
        # A record about something that failed, such as a job, has an id of its own.
        about_itself = "id" not in data and len(data) <= 5
        said = data.get("error") or data.get("errors") or data.get("status") == "error"
        return about_itself and bool(failed or said) and not data.get("data")
    return bool(_OPENS_AS_ERROR.match(text.lstrip()[:_READ]))


def schema_starts_at(text: str) -> int | None:
    found = _SCHEMA.search(text[: 10 * _READ])
    return found.start() if found else None


def advice(text: str) -> NextStep | None:
    """What the error tells the agent to do, other than to correct its call."""
    return next((step for step, said in _ADVICE.items() if said.search(text[:_READ])), None)


def right_step(text: str) -> NextStep | None:
    """What its cause calls for."""
    return next((step for step, cause in _CAUSES.items() if cause.search(text[:_READ])), None)


def cause(text: str) -> str:
    """One line, with no schema, no stack and no advice."""
    if isinstance(data := parse(text), dict):
        inner = data["error"] if isinstance(data.get("error"), dict) else data
        said = (inner.get(key) for key in ("message", "error", "detail", "reason"))
        text = next((message for message in said if isinstance(message, str)), text)
    if (start := schema_starts_at(text)) is not None:
        text = text[:start].partition("{")[0]
    lines = [line.strip() for line in text.splitlines() if line.strip()] or ["The call failed"]
    sentences = re.split(r"(?<=[.!?]) +", lines[-1 if "Traceback (most" in text else 0])
    line = " ".join(s for s in sentences if not advice(s)) or sentences[0]
    return (line if len(line) <= MAX_CAUSE else line[: MAX_CAUSE - 1] + "…").rstrip(".: ")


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
    written = [value if isinstance(value, str) else compact(value) for value in values]
    more = f" and {len(written) - MAX_ALLOWED} more" if len(written) > MAX_ALLOWED else ""
    return ", ".join(written[:MAX_ALLOWED]) + more
