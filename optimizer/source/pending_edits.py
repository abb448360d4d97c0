"""The changes to one file, collected. Those that bear on each other are worked out at the end."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from optimizer.source.file import SourceFile, Splice

Span = tuple[int, int]
_COMMENT = re.compile(rb",?[ \t]*(?:#|//)[^\r\n]*")


class Group(Protocol):
    def splices(self) -> Iterator[Splice]: ...


@dataclass(eq=False)
class Draft:
    file: SourceFile
    splices: list[Splice] = field(default_factory=list)
    groups: set[Group] = field(default_factory=set)

    def replace(self, start: int, end: int, text: str = "") -> None:
        self.splices.append(Splice(start, end, text))

    def written(self) -> bytes:
        later = (splice for group in self.groups for splice in group.splices())
        return self.file.spliced([*self.splices, *later])


def cut(file: SourceFile, start: int, end: int) -> Splice:
    """With its line, if nothing else is on that."""
    rest = file.data[end : file.line_end(end)]
    if file.starts_line(start) and not rest.strip():
        return Splice(file.line_start(start), end + len(rest))
    return Splice(start, end + len(rest) - len(rest.lstrip(b" \t")))


@dataclass(eq=False)
class CommaList:
    """The arguments of a call, or the entries of an object."""

    draft: Draft
    inside: int
    """Just after the opening bracket."""
    items: Sequence[Span]
    commas: Sequence[int]
    removed: set[int] = field(default_factory=set)
    added: list[str] = field(default_factory=list)

    def remove(self, index: int) -> None:
        self.removed.add(index)
        self.draft.groups.add(self)

    def add(self, text: str) -> None:
        self.added.append(text)
        self.draft.groups.add(self)

    def splices(self) -> Iterator[Splice]:
        file, items, commas = self.draft.file, self.items, self.commas
        staying = [index for index in range(len(items)) if index not in self.removed]
        if not staying:
            start = items[0][0] if items and self.added else self.inside
            end = max([self.inside, *(end for _, end in items), *(at + 1 for at in commas)])
            rest = b"" if self.added else file.data[end:]
            if items and file.data[start : items[0][0]].strip():  # A comment, which stays.
                yield cut(file, items[0][0], end)
            else:
                yield Splice(start, end + len(rest) - len(rest.lstrip()), ", ".join(self.added))
            return
        last = staying[-1]
        start, end = items[last]
        gap = "\n" + file.indent(start) if file.starts_line(start) else " "
        ends_with_a_comma = len(commas) == len(items)
        comment = _COMMENT.match(file.data, end) if gap != " " and last == len(items) - 1 else None
        if comment and self.added:  # It stays with its own item.
            yield Splice(end, end, ("," if not ends_with_a_comma else ""))
            lines = ",".join(gap + text for text in self.added) + ("," if ends_with_a_comma else "")
            yield Splice(comment.end(), comment.end(), lines)
        else:
            yield Splice(end, end, "".join(f",{gap}{text}" for text in self.added))
        on_the_line = False
        for index in sorted(self.removed):
            start, end = items[index]
            end = commas[index] + 1 if index < len(commas) else end
            if index > last and (on_the_line or not file.starts_line(start)):
                on_the_line = True  # The comma before it goes, and any after the last one stays.
                yield Splice(items[index - 1][1], items[index][1])
            else:
                yield cut(file, start, end)
        if last < len(items) - 1 and file.starts_line(items[last + 1][0]) and not ends_with_a_comma:
            yield Splice(commas[last], commas[last] + 1)
