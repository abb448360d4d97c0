"""Decides which text is held out of the search: pinned, protected, untested or never sent."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import unquote

from optimizer.config import SearchConfig
from optimizer.surface.edits import Edit, Place, less
from optimizer.surface.schema import subschemas
from optimizer.surface.sections import unexercised
from optimizer.surface.stripping import Outline, Slot
from optimizer.surface.tool_rules import why_protected
from optimizer.trace import Call

Parameter = tuple[bool, tuple[str, ...]]
"""Whether it is under `$defs`, and the names that lead to it."""
Reason = Literal[
    "pinned", "protected", "untested", "unsent", "unproven", "cached", "findable", "context"
]


@dataclass(frozen=True)
class Held:
    instruction: Edit
    reason: Reason
    why: str = ""
    """The grounds for that decision, where the reason alone does not give them."""


class Coverage:
    """The tools and parameters that some calls touched."""

    def __init__(
        self,
        calls: Iterable[Call],
        known: Iterable[Mapping[str, Iterable[tuple[str, ...]]]] = (),
        tasks: Sequence[str] | None = None,
        unscored: Mapping[str, Collection[tuple[str, ...]]] | None = None,
        in_replies: Mapping[str, str] | None = None,
    ) -> None:
        """`tasks` has each passing case's question and tools. Without it, no section is idle.

        `unscored` has, by tool, the parameters for which any value passes. `in_replies` has the
        sentences that may shape replies, each with why, where their wording is not scored.
        """
        self._tasks, self._unscored, self._in_replies = tasks, unscored or {}, in_replies or {}
        self.paths: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for call in calls:
            self.paths[call.tool].update([(), *_argument_paths(call.arguments)])
        for tool, passed in (pair for paths in known for pair in paths.items()):
            self.paths[tool].update(passed)

    def untouched(self, outline: Outline) -> set[Place]:
        passed = {
            name: _through_references(self.paths[name], tool.get("inputSchema"))
            for name, tool in outline.tools.items()
            if name in self.paths
        }

        def is_touched(slot: Slot) -> bool:
            tool, at = slot.place.tool, slot.position
            if tool is None or tool not in passed:
                return tool is None
            if at is None or not (at.optional or at.defined):
                return True
            return (at.defined, at.parameter) in passed[tool]

        return {place for place, slot in outline.slots.items() if not is_touched(slot)}

    def about_unscored(self, outline: Outline) -> dict[tuple[str, Place], str]:
        """Returns the sentences that may be about an argument or a reply that is not scored."""
        found = {
            (edit.text, place): self._in_replies[edit.text]
            for edit in outline.instructions
            if edit.text in self._in_replies
            for place in edit.places
        }
        for tool, paths in self._unscored.items():
            schema = outline.tools[tool]["inputSchema"]
            reached, names = _through_references(paths, schema), {path[-1] for path in paths}
            is_all = {(name,) for name in schema.get("required") or ()} <= {*paths}
            is_all &= bool(schema.get("required"))
            why = f"its argument {' or '.join(sorted(names))} is free text, which is not compared"
            for place, slot in outline.slots.items():
                at = slot.position
                if place.tool != tool or not slot.prose:
                    continue
                for text in slot.prose.pieces:
                    if at and at.parameter:
                        is_about = (at.defined, at.parameter) in reached
                    else:
                        is_about = is_all or any(name.lower() in text.lower() for name in names)
                    if is_about:
                        found[text, place] = why
        return found

    def idle_sections(self, outline: Outline) -> dict[tuple[str, Place], str]:
        """Returns the sentences of prompts and skills that no task exercises, each with why."""
        found = {}
        for place, slot in outline.slots.items():
            kind, _, name = place.target.partition(":")
            if kind in ("system", "skill") and slot.prose and self._tasks is not None:
                idle = unexercised(slot.structure, name, self._tasks, outline.tools, self.paths)
                for text, title in idle.items():
                    subject = f'is about "{title}"' if title else "uses the tools that it names"
                    found[text, place] = f"no passing case {subject}"
        return found


@dataclass(frozen=True)
class Reviewed:
    """What reviewers decided about the original text in earlier runs."""

    restored: Iterable[Edit] = ()
    released: Iterable[Edit] = ()


def hold(
    outline: Outline,
    coverage: Coverage,
    config: SearchConfig,
    rules: Mapping[str, str],
    reviewed: Reviewed | None = None,
    failing_tools: Container[str | None] = (),
) -> tuple[list[Held], list[Edit]]:
    """Returns the instructions that are held, and those that the search may drop.

    `rules` has the reason for each text that is a rule of conduct. An instruction that many tools
    share may be both held and free: held on the tools that nothing called.
    """
    reviewed, keeps = reviewed or Reviewed(), config.untested == "keep"
    restored, released = (
        {(edit.text, place) for edit in outline.resplit(edits) for place in edit.places}
        for edits in (reviewed.restored, reviewed.released)
    )
    untested = coverage.untouched(outline) if keeps else set()
    untested |= {place for place in outline.slots if place.tool in failing_tools}
    idle = coverage.idle_sections(outline) | coverage.about_unscored(outline) if keeps else {}

    def decision(text: str, place: Place) -> tuple[Reason, str] | None:
        is_out_of_scope = not config.optimizes(place.tool) or (text, place) in restored
        if is_out_of_scope or any(is_pinned(pin, text, place) for pin in config.pin):
            return "pinned", ""
        if not is_sent(place):
            return "unsent", ""
        if (text, place) in released or any(is_pinned(one, text, place) for one in config.release):
            return ("untested", "") if place in untested else None
        if config.protect and (why := rules.get(text) or why_protected(outline, text, place)):
            return "protected", why
        if place in untested or (text, place) in idle:
            return "untested", idle.get((text, place), "")
        return None

    held, free = [], []
    for instruction in outline.instructions:
        by_decision: dict[tuple[Reason, str] | None, list[Place]] = defaultdict(list)
        for place in instruction.places:
            by_decision[decision(instruction.text, place)].append(place)
        for decided, places in by_decision.items():
            part = Edit(instruction.text, tuple(places))
            if decided:
                held.append(Held(part, *decided))
            else:
                free.append(part)
    firm = [one.instruction for one in held]
    context = outline.context(firm, held=firm)
    return [*held, *(Held(edit, "context") for edit in context)], less(free, context)


def is_sent(place: Place) -> bool:
    """A tool's title and its output schema are for the client. No model reads them."""
    return place.tool is None or place.pointer[2] in ("description", "inputSchema")


def is_pinned(pin: str, text: str, place: Place) -> bool:
    """A pin is a target (a tool's covers its parameters), or a phrase in any case and spacing."""
    return pin in (place.target, place.owner) or _flatten(pin) in _flatten(text)


def _flatten(text: str) -> str:
    return " ".join(text.casefold().split())


def _through_references(paths: Iterable[tuple[str, ...]], schema: Any) -> set[Parameter]:
    """Returns the parameters that were passed, and those that they reach through a `$ref`."""
    by_address: dict[str, Parameter] = {}
    references: list[tuple[Parameter, str]] = []
    for at, inner in subschemas(schema):
        steps = (str(step).replace("~", "~0").replace("/", "~1") for step in at.pointer)
        by_address["/".join(["#", *steps])] = (at.defined, at.parameter)
        if isinstance(inner.get("$ref"), str):
            references.append(((at.defined, at.parameter), unquote(inner["$ref"])))
    passed = {(False, path) for path in paths}
    # A reference that leads back into itself would make ever longer paths.
    longest = max(len(names) for _, names in (*passed, *by_address.values())) * 2
    stack = list(passed)
    while stack:
        defined, names = stack.pop()
        for source, address in references:
            depth = len(source[1])
            if address in by_address and source == (defined, names[:depth]):
                in_definition, start = by_address[address]
                found = (in_definition, start + names[depth:])
                if found not in passed and len(found[1]) <= longest:
                    passed.add(found)
                    stack.append(found)
    return passed


def _argument_paths(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield (*path, name)
            yield from _argument_paths(inner, (*path, name))
    elif isinstance(value, list):
        for inner in value:
            yield from _argument_paths(inner, path)
