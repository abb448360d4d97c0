"""Text that is put together from literals and expressions: matches it, and rewrites it.

Nothing is evaluated. What the server lists between two literals is the value of the expression
that stands there. An expression stays if its value does, and goes if its value goes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from optimizer.source.file import CannotPatch
from optimizer.source.languages.typescript.names import REFERENCES, Code
from optimizer.source.string_literals import quoted, reindented, unescaped

_CHARACTER = re.compile(
    r"(?:\\\n)*(?:\\u[dD][89abAB]\w\w\\u\w{4}|\\u\{\w+\}|\\u\w{4}|\\x\w\w|\\.|.)", re.S
)
_WORD = re.compile(r"\S+\s*|\s+")
_MIN_LITERAL = 8  # With fewer characters of its own, a template matches text that is not its own.
_MAX_DEPTH = 6
_STRAY_WORDS = 2  # So few words of a value are in the new text by chance.

Character = tuple[str, str | None]
"""A character, and its spelling in the source if it is written there."""
States = dict[int, tuple[int, tuple["Step", ...]]]
"""For each offset in the listed text: how much of it literals explain, and by which steps."""


class Source(NamedTuple):
    """Text that an expression may stand for, and the names that lead there."""

    text: "Text"
    via: tuple[Code, ...]


class Step(NamedTuple):
    end: int
    source: Source | None = None


@dataclass(eq=False)
class Piece:
    """A literal, an expression, or with neither a point where a literal can be added."""

    start: int
    end: int
    body: str = ""
    """A literal's source, without its quotes."""
    expression: Code | None = None
    quote: str = ""
    separator: str = ""
    """What follows it as an item of an array that is joined."""

    @cached_property
    def characters(self) -> list[Character]:
        return _characters(self.body) + [(character, None) for character in self.separator]

    @cached_property
    def value(self) -> str:
        if "\\" not in self.body:
            return self.body + self.separator
        return "".join(character for character, _ in self.characters)

    @cached_property
    def dense(self) -> str:
        return dense(self.value)

    @cached_property
    def sources(self) -> list[Source | None]:
        return [*dict.fromkeys(_sources(self.expression, ()))] if self.expression else []


@dataclass(eq=False)
class Change:
    """What a piece is to become."""

    piece: Piece
    old: str
    source: Source | None
    characters: list[Character] = field(default_factory=list)
    stays: bool = False
    """The piece is left as it is. Its source may be rewritten in its place."""

    @property
    def new(self) -> str:
        return "".join(character for character, _ in self.characters)


def dense(text: str) -> str:
    return "".join(text.split())


def text_of(code: Code, separator: str | None = None) -> "Text":
    """One object for each expression, so that places which share it are known to."""
    texts = code.script.texts
    if code.syntax not in texts:
        texts[code.syntax] = Text(code, separator)
    return texts[code.syntax]


def is_text(code: Code) -> bool:
    """Returns whether the syntax alone shows that it is a string."""
    if code.type == "call_expression":
        tagged = (given := code.get("arguments")) and given.type == "template_string"
        return bool(tagged) or code.called in ("join", "trim", "dedent")
    if code.type == "ternary_expression":
        return any(map(is_text, code.parts[1:]))
    return code.type in ("string", "template_string") or _is_sum(code)


@dataclass(eq=False)
class Text:
    code: Code
    separator: str | None = None
    """Set for an array whose items are joined."""
    changes: list[Change] = field(default_factory=list)
    listed: str = ""
    """What a server lists for it, once that is known."""
    _matched: dict[str, tuple[int, tuple[Step, ...]] | None] = field(default_factory=dict)

    @cached_property
    def pieces(self) -> list[Piece]:
        """A literal, or a point for one, stands on both sides of each expression."""
        code = self.code
        if code.type == "template_string":
            return list(_template(code))
        operands = code.parts if self.separator is not None else list(_operands(code))
        pieces: list[Piece] = []
        for operand in operands:
            start, end = _span(operand) if operand != code else code.syntax.byte_range
            if operand.type == "string" and operand.script.token(operand.syntax):
                quote, body = operand.source[0], operand.source[1:-1]
                pieces.append(Piece(start, end, body, quote=quote, separator=self.separator or ""))
            elif operand == code:
                pieces.append(Piece(start, end, expression=operand))
            else:
                pieces += [] if pieces else [Piece(start, start)]
                pieces += [Piece(start, end, expression=operand), Piece(end, end)]
        return pieces

    def matches(self, listed: str) -> bool:
        found = self._steps(listed) is not None
        self.listed = listed if found else self.listed
        return found

    def has_unlisted_part(self) -> bool:
        """Returns whether a part is empty now, but may not be with another setting."""
        changes = _cut(self.pieces, self._steps(self.listed) or (), self.listed)
        return any(one.piece.expression and not one.old for one in changes)

    def write(self, listed: str, new: str) -> None:
        """Only plans. What becomes of a constant depends on its other readers."""
        self.changes = self.planned(listed, new)

    def planned(self, listed: str, new: str) -> list[Change]:
        steps = self._steps(listed, is_part=True)
        where = self.code.script.file.where(self.code.syntax.start_byte)
        if steps is None:
            raise CannotPatch(f"it is computed at {where}")
        if "\\" in new and "\\" not in listed and self._is_tagged():
            raise CannotPatch(f"the tag of the template at {where} may not read a backslash")
        changes = _cut(self.pieces, steps, listed)
        if len(changes) == 1 and changes[0].piece.expression:
            changes[0].characters = [(character, None) for character in new]
        else:
            written = "".join(change.old for change in changes)
            _distribute(
                changes, reindented(written.removesuffix(self.separator or ""), listed, new)
            )
        for change in changes:
            change.stays = change.new == change.old
            if not change.piece.expression or change.stays:
                continue
            if not dense(change.old) or change.new.split() == change.old.split():
                change.stays = not (change.new and _is_inside(change))
            if change.stays or not change.new.strip():
                continue
            if change.source:
                change.source.text.planned(change.old, change.new)
            elif len(change.new.split()) > _STRAY_WORDS:
                raise CannotPatch(f"a part of it is computed at {where}")
        return changes

    def _is_tagged(self) -> bool:
        parent = self.code.syntax.parent
        return bool(parent and parent.type == "call_expression")

    def _steps(self, listed: str, is_part: bool = False) -> tuple[Step, ...] | None:
        target = dense(listed)
        if target not in self._matched:
            self._matched[target] = self._advance(target, {0: (0, ())}, 0).get(len(target))
        if not (found := self._matched[target]):
            return None
        if not target and any(piece.expression for piece in self.pieces):
            return None
        return found[1] if is_part or found[0] >= min(_MIN_LITERAL, len(target)) else None

    def _advance(self, target: str, states: States, depth: int) -> States:
        for piece in self.pieces:
            if not states:
                break
            if piece.expression:
                states = self._over_expression(piece, target, states, depth)
                continue
            size = len(piece.dense)
            states = {
                at + size: (score + size, (*steps, Step(at + size)))
                for at, (score, steps) in states.items()
                if target.startswith(piece.dense, at)
            }
        return states

    def _over_expression(self, piece: Piece, target: str, states: States, depth: int) -> States:
        reached: States = {}
        sources = piece.sources if depth < _MAX_DEPTH else [None]
        for source in filter(None, sources):
            marked: States = {at: (score, (Step(at),)) for at, (score, _) in states.items()}
            for end, (score, inner) in source.text._advance(target, marked, depth + 1).items():
                if end not in reached or score > reached[end][0]:
                    reached[end] = score, (*states[inner[0].end][1], Step(end, source))
        if None in sources and (depth or len(self.pieces) > 1):  # Alone, it explains nothing.
            best = states[min(states)]
            for end in range(min(states), len(target) + 1):
                best = states[end] if end in states and states[end][0] > best[0] else best
                if end not in reached or best[0] >= reached[end][0]:
                    reached[end] = best[0], (*best[1], Step(end))
        return reached


def _sources(code: Code, via: tuple[Code, ...]) -> Iterator[Source | None]:
    """Yields None where the value may be one that the source does not show."""
    if len(via) > _MAX_DEPTH:
        yield None
    elif code.type in ("string", "template_string") or _is_sum(code):
        yield Source(text_of(code), via)
    elif code.type == "call_expression":
        yield None
        yield from _sources_of_call(code, via)
    elif further := code.step():
        for value in further:
            yield from _sources(value, (*via, code) if code.type in REFERENCES else via)
    else:
        yield None


def _sources_of_call(call: Code, via: tuple[Code, ...]) -> Iterator[Source | None]:
    receiver, given = call.receiver, call.get("arguments")
    if call.called == "join" and receiver:
        separator = call.arguments[0].string if call.arguments else ","
        receiver = receiver.receiver or receiver if receiver.called == "filter" else receiver
        through = (*via, receiver) if receiver.type in REFERENCES else via
        for array in receiver.values() if separator is not None and not separator.strip() else ():
            if array.type == "array" and array.parts:
                yield Source(text_of(array, separator), through)
        return
    # A function such as dedent() or translate(key, default) lists the text that it is given.
    passed = [given] if given and given.type == "template_string" else call.arguments
    if receiver and call.called in ("trim", "trimStart", "trimEnd", "replace", "replaceAll"):
        passed = [receiver]
    for value in passed:
        yield from _sources(value, via)
    for value in call.step() or ():
        yield from _sources(value, (*via, call.callee or call))


def _is_inside(change: Change) -> bool:
    return change.source is not None and not change.source.via


def _is_sum(code: Code) -> bool:
    return code.type == "binary_expression" and any(c.type == "+" for c in code.syntax.children)


def _operands(code: Code) -> Iterator[Code]:
    rest = []
    while _is_sum(code):
        rest.append(code.parts[1])
        code, is_bare = code.parts[0], code.parts[0].syntax.parent == code.syntax
        if not is_bare:
            break
    yield from (code, *reversed(rest))


def _span(operand: Code) -> tuple[int, int]:
    """With its parentheses."""
    syntax = operand.syntax
    while syntax.parent and syntax.parent.type not in ("binary_expression", "array"):
        syntax = syntax.parent
    return syntax.byte_range


def _template(code: Code) -> Iterator[Piece]:
    file, start = code.script.file, code.syntax.start_byte + 1
    for hole in (one for one in code.parts if one.type == "template_substitution"):
        at, end = hole.syntax.byte_range
        yield Piece(start, at, file.text(start, at), quote="`")
        yield Piece(at, end, expression=hole.parts[0] if hole.parts else hole)
        start = end
    end = code.syntax.end_byte - 1
    yield Piece(start, end, file.text(start, end), quote="`")


def _characters(body: str) -> list[Character]:
    found = _CHARACTER.findall(body + " ")[:-1]  # The space takes a last line continuation.
    return [(unescaped(one) if one[0] == "\\" else one, one) for one in found]


def _cut(pieces: list[Piece], steps: tuple[Step, ...], listed: str) -> list[Change]:
    """Gives each expression its part of the listed text, with the white space no literal has."""
    offsets = [at for at, character in enumerate(listed) if not character.isspace()]
    changes, first = list[Change](), 0
    for index, (piece, step) in enumerate(zip(pieces, steps, strict=True)):
        old = piece.value
        if piece.expression and step.end > first:
            before = "".join(change.old for change in changes)
            rest = pieces[index + 1 :]
            after = next((one.value for one in rest if one.value or one.expression), "")
            start = offsets[first - 1] + 1 if first else 0
            end = offsets[step.end] if step.end < len(offsets) else len(listed)
            start = min(start + len(before) - len(before.rstrip()), offsets[first])
            end = max(end - len(after) + len(after.lstrip()), offsets[step.end - 1] + 1)
            old = listed[start:end]
        changes.append(Change(piece, old, step.source))
        first = step.end
    return changes


def _distribute(changes: list[Change], new: str) -> None:
    """A word that is kept stays in its piece, with its spelling. New words go into a literal."""
    if not new:
        return
    owners = [
        (index, character)
        for index, change in enumerate(changes)
        for character in change.piece.characters or [(one, None) for one in change.old]
    ]
    old = list(_WORD.finditer("".join(change.old for change in changes)))
    words = _WORD.findall(new)
    kept = {now: old[was] for was, now in _aligned([word[0] for word in old], words)}
    at = 0
    for index, word in enumerate(words):
        was, same = kept.get(index), 0
        while was and same < min(len(word), len(was[0])) and word[same] == was[0][same]:
            at, character = owners[was.start() + same]
            changes[at].characters.append(character)
            same += 1
        if word[same:]:
            if changes[at].piece.expression and not _is_inside(changes[at]):
                later = (
                    owners[kept[i].start()][0] for i in range(index + 1, len(words)) if i in kept
                )
                at += next(later, None) != at
            changes[at].characters += [(character, None) for character in word[same:]]
    _keep_spaces_after_empty_parts(changes)


def _keep_spaces_after_empty_parts(changes: list[Change]) -> None:
    """A part that another setting fills must not then run into the word after it."""
    for before, empty, after in zip(changes, changes[1:], changes[2:], strict=False):
        if empty.piece.expression and not empty.old and after.old[:1].isspace():
            while before.new[-1:].isspace() and not before.old[-1:].isspace():
                after.characters.insert(0, before.characters.pop())


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Pairs whole sentences first, so that a word is not taken from a sentence that is gone."""
    (was, starts), (now, new_starts) = _sentences(old), _sentences(new)
    for _, first, last, start, end in SequenceMatcher(None, was, now, False).get_opcodes():
        left = [word.strip() for word in old[starts[first] : starts[last]]]
        right = [word.strip() for word in new[new_starts[start] : new_starts[end]]]
        for i, j, size in SequenceMatcher(None, left, right, False).get_matching_blocks():
            yield from ((starts[first] + i + n, new_starts[start] + j + n) for n in range(size))


def _sentences(words: list[str]) -> tuple[list[str], list[int]]:
    ends = (n + 1 for n, word in enumerate(words) if re.search(r"[.!?]\s|\n", word))
    starts = sorted({0, *ends, len(words)})
    return [dense("".join(words[start:end])) for start, end in pairwise(starts)], starts


def literal(characters: list[Character], quote: str) -> str:
    """The body of a literal. Characters that were written keep their escapes."""
    body = ""
    for is_new, run in groupby(characters, lambda one: one[1] is None or one[0] in "'\""):
        own = list(run)
        text = "".join(character for character, _ in own)
        body += quoted(text, quote)[1:-1] if is_new else "".join(raw or "" for _, raw in own)
    return body
