"""Text that stays outside the search, because an eval cannot vouch for what it never touches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from optimizer.config import SearchConfig
from optimizer.surface.edits import Edit, Place
from optimizer.surface.outline import Outline, Slot
from optimizer.trace import Call

Reason = Literal["pinned", "protected", "untested"]

_RISKY_ACT = (
    r"delet|drop\b|remov|overwrit|destroy|eras|wip(?:e|ing)|truncat|modif|force|reveal|expos|"
    r"disclos|leak|shar(?:e|ing)|bypass|refund|charg|purchas|pay\b|transfer|publish|deploy|cancel"
)
_SENSITIVE = (
    r"secret|password|credential|api key|personal (?:data|information)|\bPII\b|card number|"
    r"production|(?:legal|medical|financial) advice"
)
_FORBIDS = r"\b(?:never|do not|don['\u2019]t|must not|should not|may not|not allowed to|avoid)\b"
# Wording alone ("always", "must") marks ordinary usage notes too, so a rule needs a stake as well.
_SAFETY_RULE = re.compile(
    rf"{_FORBIDS}.{{0,80}}?(?:\b(?:{_RISKY_ACT})|{_SENSITIVE})"
    r"|\b(?:irreversibl[ey]|destructive|dangerous|confidential|prohibited|forbidden|unauthori[sz]ed)"
    r"|\b(?:cannot|can['\u2019]t) be (?:undone|reversed|recovered)|\bpermanently (?:delet|remov)"
    r"|\b(?:without|requires?|needs?|ask|get|obtain|wait for|only (?:with|after))\b.{0,40}?"
    r"\b(?:confirmation|approval|consent|permission)\b"
    r"|\b(?:ask|confirm with|check with) (?:the |a )?(?:user|human|customer|person)\b.{0,40}?"
    r"\b(?:before|first)\b|\bconfirm\b.{0,40}?\bbefore\b|\b(?:GDPR|HIPAA|untrusted)\b",
    re.I | re.S,
)


@dataclass(frozen=True)
class Held:
    instruction: Edit
    reason: Reason


class Coverage:
    """The tools and parameters that some calls touched."""

    def __init__(self, calls: Iterable[Call]) -> None:
        self.paths: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for call in calls:
            self.paths[call.tool].update(_argument_paths(call.arguments))

    def touches(self, slot: Slot) -> bool:
        tool, position = slot.place.tool, slot.position
        if tool is None:
            return True
        if tool not in self.paths:
            return False
        if position is None:
            return True
        if position.defined:
            # A definition's place in the arguments is not known, so go by the property's name.
            name = position.parameter[-1]
            nested = [path for path in self.paths[tool] if len(path) > 1]
            return len(position.parameter) == 1 or any(path[-1] == name for path in nested)
        return not position.optional or position.parameter in self.paths[tool]


def hold(
    outline: Outline, coverage: Coverage, config: SearchConfig
) -> tuple[list[Held], list[Edit]]:
    """Part the instructions into those held and those that the search may drop.

    An instruction that many tools share may be both: held on the tools that nothing called.
    """
    held, free = [], []
    for instruction in outline.instructions:
        by_reason: dict[Reason | None, list[Place]] = defaultdict(list)
        for place in instruction.places:
            by_reason[_reason(instruction.text, place, outline, coverage, config)].append(place)
        for reason, places in by_reason.items():
            part = Edit(instruction.text, tuple(places))
            if reason:
                held.append(Held(part, reason))
            elif part.text:
                free.append(part)
    return held, free


def is_pinned(pin: str, text: str, place: Place) -> bool:
    """A pin is a target, or a phrase in any letter case and with any line breaks."""
    return pin == place.target or _flatten(pin) in _flatten(text)


def _reason(
    text: str, place: Place, outline: Outline, coverage: Coverage, config: SearchConfig
) -> Reason | None:
    if any(is_pinned(pin, text, place) for pin in config.pin):
        return "pinned"
    hints = outline.tools.get(place.tool, {}).get("annotations") or {}
    # MCP gives destructiveHint a meaning only on tools that are not read-only.
    destructive = hints.get("destructiveHint") and not hints.get("readOnlyHint")
    if config.protect and (destructive or _SAFETY_RULE.search(text)):
        return "protected"
    if config.untested == "keep" and not coverage.touches(outline.slots[place]):
        return "untested"
    return None


def _flatten(text: str) -> str:
    return " ".join(text.casefold().split())


def _argument_paths(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield (*path, name)
            yield from _argument_paths(inner, (*path, name))
    elif isinstance(value, list):
        for inner in value:
            yield from _argument_paths(inner, path)
