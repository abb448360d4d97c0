"""Rules for error messages that do not help an agent recover."""

import re

from optimizer.audit.rule import Context, Hit, Sample, rule
from optimizer.shaping import error_text
from optimizer.surface.surface import estimate_tokens

MAX_LINES = 12  # A longer error is a dump, even if one of its lines names a fix.
_NAMES_A_FIX = re.compile(
    r"\b(?:use|try|retry|instead|must|should|expected|one of|valid (?:\w+ )?(?:are|is)|allowed|call"
    r" \w+_\w+|pass|provide|check|ask|contact|wait|required|requires|missing|did you mean|supply"
    r"|specify|choose|between|at (?:least|most)|not of type|only|but|run|set|fix|correct)\b"
    r"|\b(?:valid \w+|available ?\w*):",
    re.I,
)
_STEPS = {"fix": "correct the arguments", "retry": "retry", "ask": "ask a person"}
_REWRITE = {"kind": "rewrite-error"}


@rule(
    "unhelpful-error",
    "Say in one line what was wrong, what is allowed, and what to do next.",
    on_errors=True,
)
def unhelpful_error(sample: Sample, _: Context) -> Hit | None:
    text = sample.text
    if error_text.schema_starts_at(text) is not None or error_text.advice(text):
        return None  # Other rules judge those.
    if "Traceback (most" in text or re.search(r"\n\s+at \S+.*:\d+", text[:4000]):
        return Hit("The error is a stack trace.", sample.tokens, _REWRITE)
    if text.count("\n") >= MAX_LINES:
        return Hit(f"The error runs to {text.count(chr(10)) + 1} lines.", sample.tokens, _REWRITE)
    if _NAMES_A_FIX.search(text):
        return None
    edit = _REWRITE if error_text.step_for_cause(text) else None
    return Hit("The error does not say what to do next.", max(1, sample.tokens), edit)


@rule(
    "schema-echo", "Name the one argument that was wrong, and its allowed values.", on_errors=True
)
def schema_echo(sample: Sample, _: Context) -> Hit | None:
    if error_text.schema_starts_at(sample.text) is None:
        return None
    waste = sample.tokens - estimate_tokens(error_text.cause(sample.text))
    return Hit("The error repeats a schema that the agent has already.", waste, _REWRITE)


@rule("error-not-flagged", "Return it with isError set.", on_errors=True)
def error_not_flagged(sample: Sample, _: Context) -> Hit | None:
    if sample.output.is_error or not sample.can_flag:
        return None
    return Hit("An error came back as a success.", sample.tokens, {"kind": "flag-error"})


@rule(
    "wrong-next-step",
    "Tell apart correcting the arguments, retrying, and asking a person.",
    on_errors=True,
)
def wrong_next_step(sample: Sample, _: Context) -> Hit | None:
    said = error_text.advice(sample.text)
    right = error_text.step_for_cause(error_text.cause(sample.text))
    is_conditional = re.search(r"\bif (?:it|this|the)\b", sample.text, re.I)
    if not (said and right) or said == right or is_conditional:
        return None
    why = f"The error says to {_STEPS[said]}, but its cause calls for the agent to {_STEPS[right]}."
    return Hit(why, sample.tokens, _REWRITE)
