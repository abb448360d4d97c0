"""String literals: reading them, and writing other text into them in their own style."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from optimizer.source.pending_edits import Draft

_SHORT = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_ESCAPE = re.compile(
    r"\\(?:x(H{2})|u\{(H{1,6})\}|u(H{4})|U(000H{5})|(.))".replace("H", "[0-9a-fA-F]"), re.S
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]")
_WORD = re.compile(r"\S+\s*|\s+")


def unescaped(body: str) -> str:
    """As JavaScript, JSON and Go read it. Raises ValueError for an escape that is broken."""

    def character(match: re.Match[str]) -> str:
        digits = next(filter(None, match.groups()[:4]), None)
        return chr(int(digits, 16)) if digits else _SHORT.get(match[5], match[5])

    halves = _ESCAPE.sub(character, body).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "surrogatepass")


def quoted(text: str, quote: str = '"') -> str:
    """With escapes that Python, JavaScript, JSON and Go share."""
    body = text.replace("\\", "\\\\")
    if len(quote) == 3:
        mark = quote[0]
        body = re.sub(rf"{mark}(?={mark}{mark}|{mark}?\Z)", rf"\\{mark}", body)
    elif quote == "`":
        body = body.replace("`", "\\`").replace("${", "\\${")
    else:
        body = body.replace(quote, f"\\{quote}").replace("\n", "\\n").replace("\t", "\\t")
    return quote + _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", body) + quote


def is_printable(text: str) -> bool:
    return not _UNPRINTABLE.search(text)


def alike(one: str, other: str) -> bool:
    """Frameworks dedent and strip what they list."""
    return one.split() == other.split()


def refitted(written: str, listed: str, new: str, indent: str = "") -> str:
    """What to write so that `new` is listed, given that `written` is listed as `listed`."""
    if written == listed:
        return new
    lead = written[: len(written) - len(written.lstrip())]
    tail = written[len(written.rstrip()) :]
    margin = _margin(written)
    extra = (indent if margin is None else margin)[len(_margin(listed) or "") :]
    body = re.sub(r"\n(?=[^\n])", f"\n{extra}", new.strip())
    return lead + body + (tail if lead or "\n" in body or not indent else "")


def _margin(text: str) -> str | None:
    """The least indentation after the first line."""
    return min(re.findall(r"\n([ \t]*)\S", text), key=len, default=None)


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    value: str
    spell: Callable[[str], str]
    """Another value as a literal of this style."""


@dataclass(frozen=True, eq=False)
class Literal:
    """One string, or several that are adjacent or added together."""

    draft: Draft
    pieces: Sequence[Piece]

    @property
    def value(self) -> str:
        return "".join(piece.value for piece in self.pieces)

    def says(self, listed: str) -> bool:
        return alike(self.value, listed)

    def write(self, listed: str, new: str) -> None:
        pieces = self.pieces
        values = _spread([piece.value for piece in pieces], refitted(self.value, listed, new))
        for index, (piece, value) in enumerate(zip(pieces, values, strict=True)):
            if value == piece.value:
                continue
            if value or not any(values):
                self.draft.replace(piece.start, piece.end, piece.spell(value))
            elif any(values[:index]):
                self.draft.replace(pieces[index - 1].end, piece.end)
            else:
                self.draft.replace(piece.start, pieces[index + 1].start)


def _spread(pieces: list[str], new: str) -> list[str]:
    """Each word that stays keeps its piece, so that the lines which stay are not in the diff."""
    if len(pieces) == 1 or not any(pieces):
        return [new, *[""] * (len(pieces) - 1)]
    old = [(word, index) for index, piece in enumerate(pieces) for word in _WORD.findall(piece)]
    words, spread = _WORD.findall(new), [""] * len(pieces)
    matcher = SequenceMatcher(None, [w.strip() for w, _ in old], [w.strip() for w in words], False)
    for tag, first, _, start, end in matcher.get_opcodes():
        for offset, word in enumerate(words[start:end]):
            at = first + offset if tag == "equal" else first - (tag == "insert" and first > 0)
            spread[old[at][1]] += word
    return spread
