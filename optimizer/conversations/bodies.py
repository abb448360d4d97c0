"""Keeps the messages of all parts on disk, compressed in blocks."""

import marshal
import sqlite3
from collections.abc import Sequence

import zstandard

from optimizer.conversations.conversation import RecordedCall, RecordedMessage

_BLOCK = 1 << 15  # Bytes. A short part alone is slow to compress, and a large block to load.


def packed(messages: Sequence[RecordedMessage]) -> bytes:
    fields = [
        (
            one.role,
            one.content,
            [(c.tool, c.arguments, c.result, c.is_error) for c in one.calls] if one.calls else None,
        )
        for one in messages
    ]
    # Version 2 does not depend on which objects are shared, so equal parts get equal bytes.
    return marshal.dumps(fields, 2)


class Bodies:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._compress = zstandard.ZstdCompressor(level=-1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress
        self._block: list[tuple[str, bytes]] = []
        """The latest, which are not yet on disk."""
        self._first = self._size = 0
        db.execute("CREATE TABLE bodies (first INTEGER PRIMARY KEY, block)")

    def add(self, where: str, body: bytes) -> int:
        """Returns the number by which to load it."""
        if self._size >= _BLOCK:
            row = self._first, self._compress(marshal.dumps(self._block))
            self._db.execute("INSERT INTO bodies VALUES (?, ?)", row)
            self._first, self._block, self._size = self._first + len(self._block), [], 0
        self._block.append((where, body))
        self._size += len(body)
        return self._first + len(self._block) - 1

    def load(self, row: int) -> tuple[str, list[RecordedMessage]]:
        """Returns where a part was recorded, and its messages."""
        first, block = self._first, self._block
        if row < first:
            query = "SELECT * FROM bodies WHERE first <= ? ORDER BY first DESC LIMIT 1"
            first, stored = self._db.execute(query, [row]).fetchone()
            block = marshal.loads(self._decompress(stored))
        where, body = block[row - first]
        return where, [
            RecordedMessage(role, text, [RecordedCall(*call) for call in calls] if calls else [])
            for role, text, calls in marshal.loads(body)
        ]
