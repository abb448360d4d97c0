"""Splits JSON text of any size into records, and goes on after a damaged one."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from optimizer.conversations.formats.base import Damage

MAX_RECORD_CHARS = 40_000_000  # Ten times the largest context. Parsing takes several times this.
_CHUNK = 1 << 16
_DECODE = json.JSONDecoder().raw_decode
_NOT_SPACE = re.compile(r"\S")
_NOT_SEPARATOR = re.compile(r"[^\s,]")
_NEXT_LINE = re.compile(r"\n(?=[^\s}\]])")  # The inner lines of an indented value do not match.
_FIRST_KEY = re.compile(r'[\[\s]*(?:\{\s*"[^"\n]{0,80}")?')
_CUT_TOKEN = 12  # An error this near the end of the buffer may be a number or escape, cut in two.


def is_utf8(text: str) -> bool:
    """Whether text that was decoded with `surrogateescape` had only valid bytes."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


class _Damaged(Exception):
    pass


class JsonStream:
    """Yields each top-level value, or each entry of a top-level array, after its place.

    `is_inner` says that an array with this first entry is one record, and no list of records.
    """

    def __init__(self, stream: TextIO, name: str, is_inner: Callable[[Any], bool]) -> None:
        self._stream, self._name, self._is_inner = stream, name, is_inner
        self._text, self._at, self._line = "", 0, 1
        self._last_size = 0

    def __iter__(self) -> Iterator[tuple[str, Any] | Damage]:
        # Parsing a run of short records and then reading them is quicker than taking turns.
        parsed, size = [], 0
        for found in self._records():
            parsed.append(found)
            size += _CHUNK if isinstance(found, Damage) else self._last_size
            if size >= _CHUNK:
                yield from parsed
                parsed, size = [], 0
        yield from parsed

    def _records(self) -> Iterator[tuple[str, Any] | Damage]:
        while self._skip_to(_NOT_SPACE):
            where = f"{self._name}, line {self._line}"
            try:
                if self._text[self._at] == "[" and self._holds_records():
                    yield from self._entries()
                else:
                    yield where, self._take()
            except _Damaged as error:
                yield Damage(where, str(error))
                self._skip_to(_NEXT_LINE)

    def _holds_records(self) -> bool:
        self._fill(_CHUNK)
        first = _NOT_SPACE.search(self._text, self._at + 1)
        if not first or first[0] not in "{[":
            return False
        try:
            return not self._is_inner(self._decode(first.start() - self._at)[0])
        except _Damaged:
            # A damaged line of JSONL is followed by another list, and an array's entry is not.
            return not self._text.startswith(
                "[", self._text.find("\n", self._at) + 1 or self._at + 1
            )

    def _entries(self) -> Iterator[tuple[str, Any] | Damage]:
        self._move(self._at + 1)
        number, opening = 0, ""
        while self._skip_to(_NOT_SEPARATOR):
            if self._text[self._at] == "]":
                self._move(self._at + 1)
                return
            number += 1
            where = f"{self._name}, line {self._line}, entry {number}"
            self._fill(_CHUNK)
            if not opening and (found := _FIRST_KEY.match(self._text, self._at)):
                opening = found[0]
            try:
                yield where, self._take()
            except _Damaged as error:
                yield Damage(where, str(error))
                # The entries of one array begin alike, down to their indentation.
                self._move(self._at + 1)
                if not self._skip_to(re.compile(rf"[,\n]\s*(?={re.escape(opening or '{')})")):
                    yield Damage(where, "no later entry was found in its array", is_left_out=False)
                    return
        yield Damage(f"{self._name}, line {self._line}", "its array is cut off", is_left_out=False)

    def _take(self) -> Any:
        self._fill(2 * self._last_size)  # So that few values are parsed twice.
        value, end = self._decode(0)
        if not is_utf8(self._text[self._at : end]):
            raise _Damaged("it is not UTF-8 text")
        if not isinstance(value, dict | list):
            raise _Damaged("it is not a JSON object")
        self._last_size = min(end - self._at, MAX_RECORD_CHARS // 8)
        self._move(end)
        return value

    def _decode(self, offset: int) -> tuple[Any, int]:
        while True:
            try:
                return _DECODE(self._text, self._at + offset)
            except json.JSONDecodeError as error:
                is_cut = "Unterminated" in error.msg or len(self._text) - error.pos < _CUT_TOKEN
            except (RecursionError, ValueError):
                raise _Damaged("it is nested too deeply, or has too long a number") from None
            held = len(self._text) - self._at
            if is_cut and held >= MAX_RECORD_CHARS:
                raise _Damaged(f"it is over {MAX_RECORD_CHARS:,} characters long")
            if not is_cut or not self._fill(min(2 * held + 1, MAX_RECORD_CHARS)):
                raise _Damaged("it is cut off" if is_cut else "it is not valid JSON")

    def _skip_to(self, pattern: re.Pattern[str]) -> bool:
        while not (found := pattern.search(self._text, self._at)):
            self._move(max(self._at, len(self._text) - 256))  # A match may span two chunks.
            if not self._fill(_CHUNK):
                self._move(len(self._text))
                return False
        self._move(found.start())
        return True

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self, wanted: int) -> bool:
        """Reads on if fewer characters are held, and says whether that brought any."""
        missing = wanted - (len(self._text) - self._at)
        more = self._stream.read(missing + _CHUNK) if missing > 0 else ""
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
