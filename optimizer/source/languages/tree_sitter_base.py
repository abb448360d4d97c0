"""What the readers that use tree-sitter share."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar

import tree_sitter

from optimizer.source.file import SourceFile
from optimizer.source.nodes import Module, Node
from optimizer.source.pending_edits import CommaList, cut
from optimizer.source.string_literals import Literal, Piece

Syntax = tree_sitter.Node


def parts(syntax: Syntax) -> list[Syntax]:
    return [child for child in syntax.named_children if not child.is_extra]


def part(syntax: Syntax, name: str) -> Syntax:
    """One that the grammar requires. Where a syntax error left it out, something empty."""
    return syntax.child_by_field_name(name) or syntax.children[-1]


class SyntaxModule(Module):
    """A method `on_TYPE` reads the syntax of that type. Any other is the sum of its parts."""

    wrappers: ClassVar[Sequence[str]] = ("parenthesized_expression",)
    """They leave the value of their first part as it is."""

    def __init__(self, file: SourceFile, grammar: object) -> None:
        super().__init__(file)
        self.root = tree_sitter.Parser(tree_sitter.Language(grammar)).parse(file.data).root_node
        self.faults = sum(1 for _ in _faults(self.root))
        self.visit(self.root)

    def spelled(self, syntax: Syntax) -> str:
        return self.file.text(syntax.start_byte, syntax.end_byte)

    def piece(self, syntax: Syntax) -> Piece | None:
        """If this is one string with nothing computed in it."""
        raise NotImplementedError

    def visit(self, syntax: Syntax) -> Node:
        while syntax.type in self.wrappers and parts(syntax):
            syntax = parts(syntax)[0]
        if pieces := self._pieces(syntax):
            literal = Literal(self.draft, pieces)
            return Node(self, syntax.start_byte, text=literal, value=literal.value)
        read: Callable[[Syntax], Node] = getattr(self, f"on_{syntax.type}", self.whole)
        return read(syntax)

    def whole(self, syntax: Syntax) -> Node:
        return Node(self, syntax.start_byte, children=[*map(self.visit, parts(syntax))])

    def aside(self, syntax: Syntax) -> Node:
        """A body may register tools, but says nothing of the one that it belongs to."""
        self.whole(syntax)
        return Node(self, syntax.start_byte)

    def on_identifier(self, syntax: Syntax) -> Node:
        name = self.spelled(syntax)
        self.uses[name] += 1
        return Node(self, syntax.start_byte, refers_to=name)

    def member(self, owner: Syntax, name: Syntax) -> Node:
        if self.spelled(name) == "value":  # Of an enum.
            return self.visit(owner)
        node = self.on_identifier(name)
        node.children.append(self.visit(owner))
        return node

    def comma_list(self, syntax: Syntax) -> CommaList:
        items = [(item.start_byte, item.end_byte) for item in parts(syntax)]
        commas = [child.start_byte for child in syntax.children if child.type == ","]
        return CommaList(self.draft, syntax.start_byte + 1, items, commas)

    def remover(self, syntax: Syntax) -> Callable[[], None]:
        return partial(self.draft.splices.append, cut(self.file, *syntax.byte_range))

    def _pieces(self, syntax: Syntax) -> list[Piece] | None:
        pieces, waiting = [], [syntax]
        while waiting:
            one = waiting.pop()
            if one.type == "concatenated_string" or any(c.type == "+" for c in one.children[1:2]):
                waiting += reversed(parts(one))
            elif piece := self.piece(one):
                pieces.append(piece)
            else:
                return None
        return pieces


def _faults(syntax: Syntax) -> Iterator[Syntax]:
    if syntax.is_error or syntax.is_missing:
        yield syntax
    for child in syntax.children if syntax.has_error else ():
        yield from _faults(child)
