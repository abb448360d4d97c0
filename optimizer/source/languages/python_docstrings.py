"""Edits a docstring, which a framework lists whole or splits into description and parameters."""

import re
import textwrap
from collections.abc import Iterator
from functools import partial

import docstring_parser

from optimizer.source.editor import FileEditor
from optimizer.source.file import Splice
from optimizer.source.nodes import PlainText
from optimizer.source.string_literals import StringToken, reindented, same_text

_ARGS = r"(?:Args|Arguments|Parameters|Params)"
_HEADING = re.compile(rf"^([ \t]*){_ARGS}(?::[ \t]*|[ \t]*\n\1-{{3,}}[ \t]*)\n", re.M)
_SECTION = re.compile(
    rf"^[ \t]*(?:(?:{_ARGS}|Returns?|Raises|Yields|Examples?|Notes?)(?::[ \t]*$|\n[ \t]*---)"
    r"|:(?:param|type|returns?|rtype|raises)\b)",
    re.M,
)
_MORE = r"(?P<text>.*(?:\n+(?P=indent)[ \t]+\S.*)*)"
_GOOGLE = re.compile(rf"\n*(?P<indent>[ \t]+)(?P<name>\w+)(?: ?\(.*?\))?:[ \t]*{_MORE}\n?")
_NUMPY = re.compile(rf"\n*(?P<indent>[ \t]*)(?P<name>\w+)(?: ?:.*)?\n(?P=indent)[ \t]+{_MORE}\n?")
_SPHINX = re.compile(rf"^(?P<indent>[ \t]*):param (?:[^:]* )?(?P<name>\w+):[ \t]*{_MORE}\n?", re.M)


class Docstring:
    def __init__(self, editor: FileEditor, token: StringToken) -> None:
        self.editor, self.start, self._token = editor, token.start, token
        self._indent, text = editor.file.indent(token.start), token.value
        section = _SECTION.search(text)
        self._prose = text[: section.start()] if section else text
        self._heading = _HEADING.search(text)
        self._found = {found["name"]: found for found in self._entries()}
        self._listed = ""
        """The last description that matched. It shows how the framework reads the docstring."""
        self._description: str | None = None
        self._changes: dict[str, str] = {}

    def matches(self, listed: str) -> bool:
        flattened = [self._flattened()] if self._found else []
        readings = [self._token.value, self._prose, *flattened]
        if found := any(same_text(reading, listed) for reading in readings):
            self._listed = listed
        return found

    def write(self, listed: str, new: str) -> None:
        self._listed, self._description = listed, new
        self.editor.deferred.add(self.splices)

    def parameter(self, name: str) -> PlainText | None:
        found = self._found.get(name)
        return PlainText(found["text"], partial(self._change, name)) if found else None

    def _change(self, name: str, new: str) -> None:
        self._changes[name] = new
        self.editor.deferred.add(self.splices)

    def splices(self) -> Iterator[Splice]:
        text, new = self._token.value, self._description
        if not same_text(text, self._listed):
            source = self._token.render(self._rewrite_sections())
        elif new is None:
            return
        else:
            # The framework may list the indentation too, so a new line is written as an escape.
            source = self._token.render(reindented(text, self._listed, new, self._indent))
            if not source.lower().startswith("r"):
                source = re.sub(rf"\n(?!{self._indent}|\n)", r"\\n", source)
        yield Splice(self.start, self._token.end, source)

    def _entries(self) -> Iterator[re.Match[str]]:
        text = self._token.value
        if not (heading := self._heading):
            yield from _SPHINX.finditer(text)
            return
        style, at = _NUMPY if "---" in heading[0] else _GOOGLE, heading.end()
        while found := style.match(text, at):
            if style is _GOOGLE and len(found["indent"]) <= len(heading[1]):
                return
            yield found
            at = found.end()

    def _flattened(self) -> str:
        """Returns the description that Stripback lists for a plain function."""
        doc = docstring_parser.parse(self._token.value)
        others = (part.description for part in doc.meta if part not in doc.params)
        return " ".join(filter(None, [doc.description, *others]))

    def _rewrite_sections(self) -> str:
        text, found = self._token.value, list(self._found.values())
        entries = "".join(map(self._rewrite_entry, found))
        heading = self._heading[0] if self._heading and entries else ""
        start = self._heading.start() if self._heading else found[0].start() if found else len(text)
        before, after = text[len(self._prose) : start], text[found[-1].end() :] if found else ""
        if not self._heading:  # Other fields may lie between Sphinx's.
            after = _SPHINX.sub("", text[start:])
        # Drop the other sections if they are part of the description, or would become part of it.
        flattened = self._description is not None and not same_text(self._prose, self._listed)
        if flattened or (self._listed and found and not entries):
            before = after = ""
        prose = self._prose
        if new := self._description or ("" if entries else self._listed):
            prose = reindented(prose, self._listed, new, self._indent)
        sections = (before + heading + entries + after).strip("\n").rstrip()
        whole = prose.rstrip() + (f"\n\n{sections}" if sections else "")
        return f"{whole}\n{self._indent}" if "\n" in whole else whole

    def _rewrite_entry(self, found: re.Match[str]) -> str:
        if (new := self._changes.get(found["name"])) is None:
            return found[0]
        first, _, rest = new.strip().partition("\n")
        rest = textwrap.indent(rest, found["indent"] + "    ")
        label = found.string[found.start() : found.start("text")]
        return f"{label}{first}\n{rest}".rstrip() + "\n" if new else ""
