"""Reads YAML, including OpenAPI documents."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import yaml

from optimizer.source.editor import CommaList, FileEditor, Span
from optimizer.source.file import SourceFile, Splice
from optimizer.source.nodes import Module, Node
from optimizer.source.string_literals import is_printable, quoted, same_text

_MIN_WIDTH = 60


@dataclass(frozen=True, eq=False)
class _Scalar:
    editor: FileEditor
    start: int
    end: int
    node: yaml.ScalarNode
    in_flow: bool

    def matches(self, listed: str) -> bool:
        return same_text(self.node.value, listed)

    def write(self, listed: str, new: str) -> None:
        if self.node.value != listed:
            new = new.strip() + ("\n" if self.node.value.endswith("\n") else "")
        source, style = self.editor.file.text(self.start, self.end), self.node.style
        if style in ("|", ">") and (indent := re.search(r"\n( +)\S", source)):
            width = max(_MIN_WIDTH, *(len(line.strip()) for line in source.splitlines()))
            wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
            folded = "\n\n".join(map(wrapper.fill, new.rstrip("\n").split("\n")))
            bodies = ([(">", folded)] if style == ">" else []) + [("|", new.rstrip("\n"))]
            chomp = "" if new.endswith("\n") else "-"
            comment = re.sub(r"^\S*", "", source.partition("\n")[0])
            forms = [f"{s}{chomp}{comment}\n{textwrap.indent(b, indent[1])}" for s, b in bodies]
        else:
            single = "'" + new.replace("'", "''") + "'"
            forms = [single] if style == "'" else [] if style or self.in_flow else [new]
        self.editor.replace(self.start, self.end, _first_that_reads_as(new, forms))


def _first_that_reads_as(text: str, forms: list[str]) -> str:
    for form in forms if is_printable(text) else ():
        with suppress(yaml.YAMLError, ValueError):
            if yaml.safe_load(f"key: {form}\n") == {"key": text}:
                return form
    return quoted(text)


class _BlockMapping(CommaList):
    """A block mapping, with one entry on each line."""

    def splices(self) -> Iterator[Splice]:
        file, items = self.editor.file, self.items
        indent = " " * len(file.text(file.line_start(items[0][0]), items[0][0]))
        kept = [index for index in range(len(items)) if index not in self.removed]
        if not kept:
            yield Splice(items[0][0], items[-1][1], f"\n{indent}".join(self.added) or "{}")
            return
        first = kept[0]
        after_dash = not file.starts_line(items[0][0])
        if after_dash:
            yield Splice(items[0][0], items[first][0])
        yield from (file.deletion(*items[n]) for n in self.removed if n > first or not after_dash)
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
            documents, self.syntax_errors = [], 1
        for document in documents:
            self._visit(document, in_flow=False)

    def _span(self, one: yaml.Node) -> Span:
        """Returns a node's byte range, without the blank lines and comments after it."""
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
        node = self._read[id(one)] = self.new_node(start)
        if isinstance(one, yaml.MappingNode):
            self._mapping(node, one)
        elif isinstance(one, yaml.SequenceNode):
            node.children = [self._visit(item, bool(one.flow_style)) for item in one.value]
        elif isinstance(one, yaml.ScalarNode):
            node.value = one.value
            if self.file.data[start : start + 1] not in b"&!":  # An anchor may be used anywhere.
                node.text = _Scalar(self.editor, start, end, one, in_flow)
        return node

    def _mapping(self, node: Node, one: yaml.MappingNode) -> None:
        spans = [(self._span(key)[0], self._span(value)[1]) for key, value in one.value]
        has_aliases, values = any(end < start for start, end in spans), {}
        commas = [self.file.data.find(b",", end, self._span(one)[1]) for _, end in spans]
        kind = CommaList if one.flow_style else _BlockMapping
        items = kind(self.editor, node.start + 1, spans, [at for at in commas if at >= 0])
        for index, (key, value) in enumerate(one.value):
            values[str(key.value)] = child = self._visit(value, bool(one.flow_style))
            is_fixed = has_aliases and (one.flow_style or spans[index][1] < spans[index][0])
            removers = [] if is_fixed else [partial(items.remove, index)]
            self.add_pair(node, str(key.value), child, *removers)
        self.read_schema_keys(node, values)
        render = quoted if one.flow_style else lambda new: _first_that_reads_as(new, [new])
        if not has_aliases:
            self.allow_insert(node, lambda new: items.add(f"description: {render(new)}"))
