"""Finds the instructions that are rules of conduct, each with the reason for that decision."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from optimizer.errors import one_line
from optimizer.rules.classifier import classify
from optimizer.surface.blocks import BULLET
from optimizer.surface.edits import Edit
from optimizer.surface.sentences import split
from optimizer.trace import without_thinking

if TYPE_CHECKING:
    from optimizer.templates import Prompts

Reasons = dict[str, str]
"""By the text of each rule, why it is taken for one."""

_BATCH = 50
_VERDICT = re.compile(r"^\W*(\d+)\W+(plain|rule|unsure)\b[^\w\n]*(.*)", re.I | re.M)
_KINDS = {
    "limit": "a limit or a policy",
    "availability": "a limit on where, or for whom, it works",
    "now": "the present date or time, which rules are measured against",
    "privacy": "a rule on privacy",
    "consent": "a rule on consent",
    "order": "a rule on the order of steps",
    "escalation": "a rule on when to ask or escalate",
    "form": "a rule on the form of the reply",
    "link": "a link to another file",
    "prohibition": "a duty, a prohibition or a warning",
}


def rules_by_classifier(instructions: Iterable[Edit]) -> Reasons:
    """A bullet is a rule if one of its sentences is."""
    texts = dict.fromkeys(edit.text for edit in instructions if edit.text)
    parts = [(text, part) for text in texts for part in (text, *_sentences_of(text))]
    found: Reasons = {}
    for (text, _), kind in zip(parts, classify([part for _, part in parts]), strict=True):
        if kind in _KINDS:
            found[text] = f"the classifier reads it as {_KINDS[kind]}"
        elif kind:
            found.setdefault(text, "the classifier cannot tell that it is no rule")
    return found


def _sentences_of(bullet: str) -> Sequence[str]:
    marker = BULLET.match(bullet)
    sentences = split(bullet[marker.end() if marker else 0 :]).pieces
    return sentences if len(sentences) > 1 else ()


class RuleFinder:
    def __init__(
        self, ask: Callable[[str], Awaitable[str]] | None = None, prompts: "Prompts | None" = None
    ) -> None:
        """`ask` sends a prompt to the proposer, if there is one."""
        self._ask, self._prompts = ask, prompts
        self._decided: dict[str, str | None] = {}

    async def find(self, instructions: Sequence[Edit], at_stake: Sequence[Edit]) -> Reasons:
        """The proposer is paid to read only the text `at_stake`, which could otherwise be dropped.

        The classifier decides the rest, and any sentence that the proposer's reply leaves out.
        """
        new = [*{e.text: e for e in at_stake if e.text and e.text not in self._decided}.values()]
        for start in range(0, len(new), _BATCH):
            self._decided |= await self._ask_about(new[start : start + _BATCH])
        found = rules_by_classifier(edit for edit in instructions if edit.text not in self._decided)
        return found | {text: why for text, why in self._decided.items() if why}

    async def _ask_about(self, edits: Sequence[Edit]) -> dict[str, str | None]:
        if not (self._ask and self._prompts):
            return {}
        reply = without_thinking(await self._ask(self._prompts.render("rules", edits=edits)))
        decided: dict[str, str | None] = {}
        for number, verdict, reason in _VERDICT.findall(reply):
            if len(number) < 4 and 0 < int(number) <= len(edits):
                text, said = edits[int(number) - 1].text, verdict.lower()
                why = "takes it for a rule" if said == "rule" else "is not sure that it is no rule"
                why += f" ({one_line(reason, 120)})" * bool(reason.strip())
                decided[text] = decided.get(text) if said == "plain" else f"the proposer {why}"
        return decided
