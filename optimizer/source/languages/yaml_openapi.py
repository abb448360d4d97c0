"""YAML, and with it OpenAPI."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import yaml

from optimizer.source.file import SourceFile, Splice
from optimizer.source.nodes import Module, Node
from optimizer.source.pending_edits import CommaList, Draft, Span, cut
from optimizer.source.string_literals import alike, is_printable, quoted

_LEAST_WIDTH = 60


@dataclass(frozen=True, eq=False)
class _Scalar:
    draft: Draft
    start: int
    end: int
    node: yaml.ScalarNode
    in_flow: bool

    def says(self, listed: str) -> bool:
        return alike(self.node.value, listed)

    def write(self, listed: str, new: str) -> None:
        if self.node.value != listed:
            new = new.strip() + ("\n" if self.node.value.endswith("\n") else "")
        spelled, style = self.draft.file.text(self.start, self.end), self.node.style
        if style in ("|", ">") and (indent := re.search(r"\n( +)\S", spelled)):
            width = max(_LEAST_WIDTH, *(len(line.strip()) for line in spelled.splitlines()))
            wrap = partial(
                textwrap.fill, width=width, break_long_words=False, break_on_hyphens=False
            )
            folded = "\n\n".join(map(wrap, new.rstrip("\n").split("\n")))
            bodies = ([(">", folded)] if style == ">" else []) + [("|", new.rstrip("\n"))]
            chomp = "" if new.endswith("\n") else "-"
            comment = re.sub(r"^\S*", "", spelled.partition("\n")[0])
            forms = [
                f"{mark}{chomp}{comment}\n{textwrap.indent(body, indent[1])}"
                for mark, body in bodies
            ]
        else:
            single = "'" + new.replace("'", "''") + "'"
            forms = [single] if style == "'" else [] if style or self.in_flow else [new]
        self.draft.replace(self.start, self.end, _first_that_reads_as(new, forms))


def _first_that_reads_as(text: str, forms: list[str]) -> str:
    for form in forms if is_printable(text) else ():
        with suppress(yaml.YAMLError, ValueError):
            if yaml.safe_load(f"key: {form}\n") == {"key": text}:
                return form
    return quoted(text)


class _Block(CommaList):
    """A mapping with an entry a line."""

    def splices(self) -> Iterator[Splice]:
        file, items = self.draft.file, self.items
        indent = " " * len(file.text(file.line_start(items[0][0]), items[0][0]))
        staying = [index for index in range(len(items)) if index not in self.removed]
        if not staying:
            yield Splice(items[0][0], items[-1][1], f"\n{indent}".join(self.added) or "{}")
            return
        first = staying[0]
        follows_a_dash = not file.starts_line(items[0][0])
        if follows_a_dash:
            yield Splice(items[0][0], items[first][0])
        yield from (cut(file, *items[n]) for n in self.removed if n > first or not follows_a_dash)
        end = items[first][1]
        end += len(file.data[end : file.line_end(end)].rstrip(b"\r\n"))  # After any comment.
        yield Splice(end, end, "".join(f"\n{indent}{text}" for text in self.added))


class Yaml(Module):
    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        text = file.data.decode()
        self._offsets = [0, *accumulate(len(character.encode()) for character in text)]
        self._read: dict[int, Node] = {}
        try:
            documents = list(yaml.compose_all(text, yaml.SafeLoader))
        except yaml.YAMLError:
            documents, self.faults = [], 1
        for document in documents:
            self._visit(document, in_flow=False)

    def _span(self, one: yaml.Node) -> Span:
        """Without the blank lines and comments that follow it."""
        start, end = self._offsets[one.start_mark.index], self._offsets[one.end_mark.index]
        if isinstance(one, yaml.CollectionNode) and one.value and not one.flow_style:
            last = one.value[-1][1] if isinstance(one, yaml.MappingNode) else one.value[-1]
            if last.start_mark.index > one.start_mark.index:  # Else it is an alias.
                return start, self._span(last)[1]
        return start, start + len(self.file.data[start:end].rstrip())

    def _visit(self, one: yaml.Node, in_flow: bool) -> Node:
        if id(one) in self._read:
            return self._read[id(one)]
        start, end = self._span(one)
        node = self._read[id(one)] = self.node(start)
        if isinstance(one, yaml.MappingNode):
            self._mapping(node, one)
        elif isinstance(one, yaml.SequenceNode):
            node.children = [self._visit(item, bool(one.flow_style)) for item in one.value]
        elif isinstance(one, yaml.ScalarNode):
            node.value = one.value
            if self.file.data[start : start + 1] not in b"&!":  # An anchor may be used anywhere.
                node.text = _Scalar(self.draft, start, end, one, in_flow)
        return node

    def _mapping(self, node: Node, one: yaml.MappingNode) -> None:
        spans = [(self._span(key)[0], self._span(value)[1]) for key, value in one.value]
        has_aliases, values = any(end < start for start, end in spans), {}
        commas = [self.file.data.find(b",", end, self._span(one)[1]) for _, end in spans]
        kind = CommaList if one.flow_style else _Block
        items = kind(self.draft, node.start + 1, spans, [at for at in commas if at >= 0])
        for index, (key, value) in enumerate(one.value):
            values[str(key.value)] = child = self._visit(value, bool(one.flow_style))
            can_go = not (has_aliases and (one.flow_style or spans[index][1] < spans[index][0]))
            self.hold(node, str(key.value), child, partial(items.remove, index) if can_go else None)
        self.hold_all(node, values)
        if one.flow_style and not has_aliases:
            self.offer(node, lambda new: items.add(f"description: {quoted(new)}"))
        elif not has_aliases:
            self.offer(
                node, lambda new: items.add(f"description: {_first_that_reads_as(new, [new])}")
            )
