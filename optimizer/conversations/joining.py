"""Joins the parts of conversations, on disk, and gives each conversation its outcome."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from optimizer.conversations.bodies import Bodies, packed
from optimizer.conversations.conversation import Conversation, RecordedMessage
from optimizer.conversations.formats.base import Damage, Outcome, Unreadable
from optimizer.conversations.formats.messages import NO_RESULT
from optimizer.conversations.remarks import Remarks
from optimizer.conversations.summary import summarised
from optimizer.conversations.tool_names import ToolNames
from optimizer.files import MAX_DEPTH, deeper_than

_LINK = 8  # Bytes of a digest.
_ANSWERED = bytes(_LINK)
_BATCH = 64  # Parts or rows that are stored at once.
_BATCH_BYTES = 1 << 20
_TOOL_BYTES = 1000  # A usual definition.
_TOO_DEEP = "its arguments are nested too deeply"
# Python's sqlite3 binds an int or a bytearray several times as fast as None, a bool or bytes.
_NO_OUTCOME = -1
_NO_KEY = bytearray()
canonical = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False).encode


def short_digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=_LINK).digest()


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Joined(NamedTuple):
    """A part that no longer one repeats. A conversation that branches has several."""

    row: int
    chain: bytes
    succeeded: bool | None
    replies: bytes
    uses: bytes
    shared: int
    """How many of its first messages, not counting the system's, the part before it has too."""


class Labels(NamedTuple):
    row: int
    group: bytes
    succeeded: bool | None


class Parts:
    """Each part has a chain: a digest of each of its messages.

    Sorted by chain, a part comes right after the longer ones that repeat it. A chain leaves out
    what agents rewrite from one request to the next: the system prompt, the text of results, and
    the words beside a call.
    """

    def __init__(self, db: sqlite3.Connection, names: ToolNames, remarks: Remarks) -> None:
        self._db, self._names, self._remarks, self.bodies = db, names, remarks, Bodies(db)
        self._waiting: list[tuple[Conversation, bytes]] = []
        self._waiting_bytes = 0
        self._outcomes: list[tuple[bytearray, int]] = []
        self._kept: list[tuple[bytearray, int]] = []
        db.executescript(
            """
            CREATE TABLE parts
                (row INTEGER PRIMARY KEY, chain, name, task, succeeded, digest, replies, uses);
            CREATE TABLE outcomes (name PRIMARY KEY, succeeded) WITHOUT ROWID;
            CREATE TABLE kept (name, has_failed);
            """
        )

    def add_outcome(self, outcome: Outcome) -> None:
        self._outcomes.append((_key("conversation", outcome.conversation), int(outcome.succeeded)))
        if len(self._outcomes) >= _BATCH:
            self._flush()

    def add(self, part: Conversation) -> None:
        if all(message.role == "system" for message in part.messages):
            self._remarks.damage(Damage(part.where, "it has no message that can be read"))
            return
        try:
            body = packed(part.messages)
        except ValueError:
            self._remarks.damage(Damage(part.where, _TOO_DEEP))
            return
        self._waiting.append((part, body))
        self._waiting_bytes += len(body) + _TOOL_BYTES * len(part.tools)
        if len(self._waiting) >= _BATCH or self._waiting_bytes >= _BATCH_BYTES:
            self._flush()

    def _unrepeated(self) -> Iterator[tuple[bytearray, Conversation, bytes]]:
        """Most parts that a longer one repeats are near it in the log, and need not be stored."""
        chained = []
        for part, body in self._waiting:
            try:
                chained.append((_chain(part.messages), part, body))
            except Unreadable as error:
                self._remarks.damage(Damage(part.where, str(error)))
        kept_chain, kept_labels = bytearray(), None
        for chain, part, body in sorted(chained, key=itemgetter(0), reverse=True):
            labels = part.id, part.task, part.succeeded
            if labels != kept_labels or chain == kept_chain or not kept_chain.startswith(chain):
                kept_chain, kept_labels = chain, labels
                yield chain, part, body

    def _rows(self) -> Iterator[tuple[int | bytearray, ...]]:
        for chain, part, body in self._unrepeated():
            name = _key("conversation", part.id) if part.id else _NO_KEY
            task = _NO_KEY if part.task is None else _key("task", part.task)
            succeeded = _NO_OUTCOME if part.succeeded is None else int(part.succeeded)
            if name and succeeded != _NO_OUTCOME:
                self._outcomes.append((name, succeeded))
            digest = bytearray(hashlib.sha256(body).digest()[:_LINK])
            summary = summarised(part.messages, len(body), self._names)
            yield self.bodies.add(part.where, body), chain, name, task, succeeded, digest, *summary

    def _flush(self) -> None:
        self._db.executemany("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [*self._rows()])
        self._db.executemany(
            "INSERT INTO outcomes VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET succeeded = min(succeeded, excluded.succeeded)",
            self._outcomes,
        )
        self._db.executemany("INSERT INTO kept VALUES (?, ?)", self._kept)
        self._waiting, self._outcomes, self._kept, self._waiting_bytes = [], [], [], 0

    def joined(self) -> Iterator[Joined]:
        self._flush()
        self._db.executescript(
            """
            UPDATE parts SET succeeded = (SELECT succeeded FROM outcomes WHERE name = parts.name)
            WHERE name IN (SELECT name FROM outcomes);
            CREATE INDEX by_chain ON parts
                (chain DESC, succeeded, name, task, digest, replies, uses);
            CREATE INDEX by_task ON parts (task, chain) WHERE task != x'';
            """
        )
        rows = self._db.execute(
            "SELECT row, chain, name, task, succeeded, replies, uses FROM parts "
            "ORDER BY chain DESC, succeeded, name, task, digest"
        )
        is_repeated = lru_cache(16)(self._is_repeated)  # Equal parts are neighbours.
        last = b"", b"", b"", _NO_OUTCOME
        kept_chain = kept_name = b""
        for row, chain, name, task, succeeded, replies, uses in rows:
            before, last = last, (chain, name, task, succeeded)
            if before[0] == chain:
                is_retry = name and name == before[1]
                if is_retry or is_repeated(chain, task, succeeded):
                    continue
            elif before[0].startswith(chain) and (
                before[2:] == last[2:] or is_repeated(chain, task, succeeded)
            ):
                continue
            shared = _shared(chain, kept_chain) if name and name == kept_name else 0
            kept_chain, kept_name = chain, name
            self._kept.append((bytearray(name), int(succeeded == 0)))
            if len(self._kept) >= _BATCH:
                self._flush()
            yield Joined(row, chain, _as_outcome(succeeded), replies, uses, shared)

    def _is_repeated(self, chain: bytes, task: bytes, succeeded: int) -> bool:
        """Whether a longer part begins with it, and has no other task or outcome.

        Another id does not tell the two apart, as a tracer may give one to each request.
        """
        query = "SELECT 1 FROM parts WHERE chain > :chain AND chain < :end"
        query += " AND task = :task AND task != x''" if task else ""
        query += "" if succeeded == _NO_OUTCOME else " AND succeeded = :succeeded"
        end = chain + b"\xff" * _LINK
        given = {"chain": chain, "end": end, "task": task, "succeeded": succeeded}
        return self._db.execute(f"{query} LIMIT 1", given).fetchone() is not None

    def counts(self) -> tuple[int, int]:
        """How many conversations the joined parts are of, and how many of those failed."""
        self._flush()
        query = """
            SELECT count(*), total(has_failed) FROM (
                SELECT has_failed FROM kept WHERE name = x''
                UNION ALL SELECT has_failed FROM kept WHERE name != x'' GROUP BY name
            )
        """
        conversations, failed = self._db.execute(query).fetchone()
        return conversations, int(failed)

    def labels(self, row: int) -> Labels:
        query = "SELECT chain, name, task, succeeded FROM parts WHERE row = ?"
        chain, name, task, succeeded = self._db.execute(query, [row]).fetchone()
        return Labels(row, task or name or short_digest(chain), _as_outcome(succeeded))


def _as_outcome(stored: int) -> bool | None:
    return None if stored == _NO_OUTCOME else bool(stored)


def _shared(chain: bytes, other: bytes) -> int:
    count = 0
    for start in range(0, len(chain), _LINK):
        link = chain[start : start + _LINK]
        if link != other[start : start + _LINK]:
            break
        count += link != _ANSWERED
    return count


def _key(kind: str, name: str) -> bytearray:
    return bytearray(short_digest(encoded(f"{kind}:{name}")))


def _chain(messages: Sequence[RecordedMessage]) -> bytearray:
    chain = bytearray()
    for message in messages:
        if message.calls:
            asked, is_answered = [], True
            for call in message.calls:
                asked.append((call.tool, call.arguments))
                is_answered &= call.result != NO_RESULT
            chain += short_digest(encoded(_canonical_calls(asked))) + _ANSWERED * is_answered
        elif message.role != "system":
            chain += short_digest(encoded(message.role + message.content.strip()))
    return chain


def _canonical_calls(asked: list[tuple[str, dict[str, Any]]]) -> str:
    try:
        calls = canonical(asked)
    except RecursionError:
        calls = None
    if calls is None or (
        calls.count("{") + calls.count("[") > MAX_DEPTH
        and any(deeper_than(arguments, MAX_DEPTH) for _, arguments in asked)
    ):
        raise Unreadable(_TOO_DEEP)
    return calls
