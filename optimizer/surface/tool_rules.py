"""Finds the rules that show only beside their tool: by its hints, its schema or other tools."""

import re

from optimizer.surface.edits import Place
from optimizer.surface.references import gives_a_source, tools_named
from optimizer.surface.stripping import Outline

_CONDITION = re.compile(
    r"""\b(?: (?<!not\ )(?:required|mandatory|ignored)\ (?:if|when|for|unless|with|in|on) | requires
    | mutually\ exclusive | (?:provide|specify|give|pass|supply)\ (?:either|this\ or|one\ of)
    | (?:exactly|at\ least)\ one\ of | will\ be\ ignored | cannot\ be\ (?:used|combined)\ with
    | erforderlich,?\ (?:wenn|falls|für) | (?:requis|obligatoire)\ (?:si|pour)
    | (?:obligatorio|requerido|obrigatório)\ (?:si|se|para) )\b | 时必[填须] | 場合は?必須""",
    re.I | re.X,
)


def why_protected(outline: Outline, text: str, place: Place) -> str:
    """Returns nothing for a sentence that is no such rule."""
    if is_destructive(outline, place):
        return "its tool has destructiveHint"
    return _earlier_step(outline, text, place) or _condition(outline, text, place)


def _condition(outline: Outline, text: str, place: Place) -> str:
    """Cases try few combinations of optional parameters, and the schema allows them all."""
    if place.tool is None or not _CONDITION.search(" ".join(text.split())):
        return ""
    schema, at = outline.tools[place.tool]["inputSchema"], outline.slots[place].position
    optional = {*(schema.get("properties") or ())}.difference(schema.get("required") or ())
    is_about = (at and at.optional) or not optional.isdisjoint(re.findall(r"\w+", text))
    return "it says when an optional parameter is needed" if is_about else ""


def _earlier_step(outline: Outline, text: str, place: Place) -> str:
    """A parameter's text names another tool to say where its value comes from, in any words."""
    schema = outline.tools.get(place.tool, {}).get("inputSchema") or {}
    named = tools_named(text, outline.tools) - {place.tool, *(schema.get("properties") or ())}
    if named and (outline.slots[place].position or (place.tool and gives_a_source(text))):
        return f"it points to {min(named)} for an earlier step"
    return ""


def is_destructive(outline: Outline, place: Place) -> bool:
    hints = outline.tools.get(place.tool, {}).get("annotations") or {}
    # MCP gives destructiveHint a meaning only on tools that are not read-only.
    return bool(hints.get("destructiveHint") and not hints.get("readOnlyHint"))
