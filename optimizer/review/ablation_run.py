"""A finished run's optimized candidate, rebuilt from its files against today's surface."""

import json
from pathlib import Path
from typing import Any

from optimizer.errors import InputError, one_line
from optimizer.files import parse_json, read_text
from optimizer.review.outputs import TOOLS_NAME
from optimizer.review.proxy_file import ProxyFile
from optimizer.review.result import Result, Text
from optimizer.search.ablation_arms import Optimized
from optimizer.shaping.kinds import as_edit, read_action
from optimizer.surface.edits import ORIGINAL, Candidate, Edit, Place
from optimizer.surface.outline import Outline


class FinishedRun:
    """Read at once, so that a wrong folder is found before a server starts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.result = Result.read(folder)
        if self.result.verdict == "incomplete":
            raise InputError(
                f"{folder}: this run is incomplete. Finish it with `stripback run --out {folder}`."
            )
        self._shipped = self._read(TOOLS_NAME, "the run's tools")
        self._other_servers = False
        if any(edit.edit for edit in self.result.kept):
            proxy = ProxyFile.read(folder)
            self._shipped["tools"], self._other_servers = proxy.tools, bool(proxy.commands)

    def optimized(self, outline: Outline) -> Optimized:
        edits: list[Edit] = []
        for text in [*self.result.kept, *self.result.held]:
            edits.append(self._edit(text, outline, taken=set(edits)))
        candidate = Candidate(frozenset(edits))
        surface = outline.render(candidate)
        for part in ("tools", "instructions", "system_prompt", "skills")[self._other_servers :]:
            today = json.loads(json.dumps(getattr(surface, part.replace("skills", "skill_files"))))
            if (_without_blanks(today) or None) != (
                _without_blanks(self._shipped.get(part)) or None
            ):
                raise self._changed(f'"{part}" would no longer be as in its {TOOLS_NAME}')
        was, now = self.result.original.instruction_tokens, outline.original.tokens
        if was != now:
            raise self._changed(f"it had {was:,} instruction tokens, and has {now:,}")
        mended = {edit: kept.mended for edit, kept in zip(edits, self.result.kept, strict=False)}
        return Optimized(candidate, mended)

    def _edit(self, text: Text, outline: Outline, taken: set[Edit]) -> Edit:
        if text.edit and (tool := text.target.removeprefix("tool:")) in outline.tools:
            return as_edit(read_action(text.edit), tool, text.origin)
        if text.origin != ORIGINAL or text.sources or text.edit:
            if gone := [target for target in text.targets if target not in outline.targets]:
                raise self._changed(f"{gone[0]} is gone")
            return outline.rewording(text.text, text.targets, text.origin, text.sources)
        targets = set(text.targets)
        parts = (
            Edit(text.text, tuple(place for place in found.places if place.target in targets))
            for found in outline.instructions
            if found.text == text.text
        )
        fitting = [p for p in parts if {at.target for at in p.places} == targets and p not in taken]
        if not (fitting and targets):
            raise self._changed(f'{text.target} no longer says "{one_line(text.text, 60)}"')
        # A title and a description share their target, and may say the same.
        return max(fitting, key=lambda part: self._ships(part.text, part.places[0]))

    def _ships(self, text: str, place: Place) -> bool:
        try:
            value = next(tool for tool in self._shipped["tools"] if tool["name"] == place.tool)
            for step in place.pointer[2:]:
                value = value[step]
        except (LookupError, StopIteration, TypeError):
            return False
        return not isinstance(value, str) or text in value

    def _read(self, name: str, what: str) -> dict[str, Any]:
        path = self._folder / name
        data = parse_json(read_text(path, what), path)
        if not isinstance(data, dict):
            raise InputError(f"{path}: this is not {what}. Give --run a run's folder.")
        return data

    def _changed(self, how: str) -> InputError:
        return InputError(
            f"{self._folder}: the surface has changed since this run: {how}. "
            "Make a new run, or leave out --run."
        )


def _without_blanks(value: Any) -> Any:
    """A result does not list an empty description that was held."""
    if isinstance(value, dict):
        return {
            key: _without_blanks(inner)
            for key, inner in value.items()
            if not isinstance(inner, str) or inner.strip()
        }
    if isinstance(value, list):
        return list(map(_without_blanks, value))
    return value.strip() if isinstance(value, str) else value
