"""Reads string literals, and writes new text into them in their own style."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from optimizer.source.editor import FileEditor

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_ESCAPE = re.compile(
    r"\\(?:x(H{2})|u\{(H{1,6})\}|u(H{4})|U(000H{5})|(.))".replace("H", "[0-9a-fA-F]"), re.S
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]")
_WORD = re.compile(r"\S+")


def unescaped(body: str) -> str:
    """Decodes the escapes of JavaScript, JSON and Go. Raises ValueError for a broken one."""
    if body.isascii() and "\\" not in body:
        return body

    def character(match: re.Match[str]) -> str:
        digits = next(filter(None, match.groups()[:4]), None)
        return chr(int(digits, 16)) if digits else _ESCAPES.get(match[5], match[5])

    utf16 = _ESCAPE.sub(character, body).encode("utf-16", "surrogatepass")
    return utf16.decode("utf-16", "surrogatepass")


def quoted(text: str, quote: str = '"') -> str:
    """Returns a literal that uses only the escapes that Python, JavaScript, JSON and Go share."""
    body = text.replace("\\", "\\\\")
    if len(quote) == 3:
        body = re.sub(rf"{quote[0]}(?={quote[:2]}|{quote[0]}?\Z)", rf"\\{quote[0]}", body)
    elif quote == "`":
        body = body.replace("`", "\\`").replace("${", "\\${")
    else:
        body = body.replace(quote, f"\\{quote}").replace("\n", "\\n").replace("\t", "\\t")
    return quote + _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", body) + quote


def is_printable(text: str) -> bool:
    return not _UNPRINTABLE.search(text)


def same_text(one: str, other: str) -> bool:
    """Ignores white space, because frameworks dedent and strip the text that they list."""
    return one.split() == other.split()


def reindented(written: str, listed: str, new: str, indent: str = "") -> str:
    """Gives `new` the white space that a framework removes when it lists `written` as `listed`."""
    if written == listed:
        return new
    lead = written[: len(written) - len(written.lstrip())]
    tail = written[len(written.rstrip()) :]
    margin = _margin(written)
    extra = (indent if margin is None else margin)[len(_margin(listed) or "") :]
    body = re.sub(r"\n(?=[^\n])", f"\n{extra}", new.strip())
    return lead + body + (tail if lead or "\n" in body or not indent else "")


def _margin(text: str) -> str | None:
    """Returns the least indentation after the first line."""
    return min(re.findall(r"\n([ \t]*)\S", text), key=len, default=None)


@dataclass(frozen=True)
class StringToken:
    start: int
    end: int
    value: str
    render: Callable[[str], str]
    """Writes another value as a literal of the same style."""


@dataclass(frozen=True, eq=False)
class StringExpression:
    """One string literal, or several that are adjacent or joined by `+`."""

    editor: FileEditor
    tokens: Sequence[StringToken]
    unwrap: Callable[[str], bool] | None = None
    """Is offered the new text as one literal. Returns whether it has written it."""

    @property
    def value(self) -> str:
        return "".join(token.value for token in self.tokens)

    def matches(self, listed: str) -> bool:
        return same_text(self.value, listed)

    def write(self, listed: str, new: str) -> None:
        tokens = self.tokens
        values = _distribute([token.value for token in tokens], reindented(self.value, listed, new))
        left = [token for token, value in zip(tokens, values, strict=True) if value]
        if left and self.unwrap:
            first, whole = left[0], "".join(values)
            old = self.editor.file.text(first.start, first.end)
            if self.unwrap(old if whole == first.value else first.render(whole)):
                return
        for index, (token, value) in enumerate(zip(tokens, values, strict=True)):
            if value == token.value:
                continue
            if value or not any(values):
                self.editor.replace(token.start, token.end, token.render(value))
            elif any(values[:index]):
                self.editor.replace(tokens[index - 1].end, token.end)
            else:
                self.editor.replace(token.start, tokens[index + 1].start)


def _distribute(tokens: list[str], new: str) -> list[str]:
    """Spreads `new` over the tokens. A kept word stays in its token, so the diff is small."""
    if len(tokens) == 1 or not any(tokens):
        return [new, *[""] * (len(tokens) - 1)]
    text, spread = "".join(tokens), [""] * len(tokens)
    owners = [index for index, token in enumerate(tokens) for _ in token]
    old, words = list(_WORD.finditer(text)), list(_WORD.finditer(new))
    if not (old and words):
        return [new, *spread[1:]]
    # The token of each character of `new`, as a word or the space after it may span two tokens.
    placed: list[int] = []
    matcher = SequenceMatcher(None, [one[0] for one in old], [one[0] for one in words], False)
    for tag, first, _, start, end in matcher.get_opcodes():
        for offset, word in enumerate(words[start:end]):
            if tag == "equal":
                own = owners[slice(*old[first + offset].span())]
            else:
                is_after = tag == "insert" and first > 0
                own = [placed[-1] if is_after else owners[old[first].start()]] * len(word[0])
            space = new[len(placed) : word.start()]
            placed += _space_owners(space, tokens, placed[-1] if placed else -1, own[0]) + own
    placed += _space_owners(new[len(placed) :], tokens, placed[-1], len(tokens))
    for character, index in zip(new, placed, strict=True):
        spread[index] += character
    # A word that starts several tokens, such as a bullet, may have been matched in a removed one.
    for one, later in pairwise([index for index, piece in enumerate(spread) if piece]):
        joined = spread[one] + spread[later]
        is_intact = spread[one] == tokens[one] or spread[later] == tokens[later]
        if not is_intact and joined.strip() in (tokens[one].strip(), tokens[later].strip()):
            is_first = joined.strip() == tokens[one].strip()
            spread[one], spread[later] = (joined, "") if is_first else ("", joined)
    return spread


def _space_owners(space: str, tokens: list[str], before: int, after: int) -> list[int]:
    """Shares white space out between two words' tokens, and the blank tokens between those."""
    if before == after:
        return [before] * len(space)
    owners: list[int] = []
    last: list[int] = []
    if after < len(tokens):
        lead = tokens[after].removesuffix(tokens[after].lstrip())
        if space.endswith(lead):
            space, last = space.removesuffix(lead), [after] * len(lead)
    for index in range(max(before, 0), after):
        tail = tokens[index].removeprefix(tokens[index].rstrip())
        if (index == before or tokens[index].isspace()) and space.startswith(tail):
            space, owners = space.removeprefix(tail), owners + [index] * len(tail)
    return owners + [owners[-1] if owners else before if before >= 0 else after] * len(space) + last
