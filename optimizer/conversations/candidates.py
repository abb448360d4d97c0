"""Ranks the steps that can be replayed, for each tool and parameter that it uses."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from optimizer.conversations.conversation import RecordedMessage
from optimizer.conversations.features import (
    CALLED,
    REPLY,
    Feature,
    ParameterBits,
    each_bit,
    paths_of,
)
from optimizer.conversations.joining import Labels, encoded, short_digest
from optimizer.conversations.near_copies import copy_keys
from optimizer.conversations.steps import replies
from optimizer.conversations.tool_names import ToolNames


class Choice(NamedTuple):
    rank: bytes
    """Three bytes of preference and then a hash. Lower is better."""
    row: int
    position: int
    group: bytes
    succeeded: int | None
    template: bytes
    variant: bytes


class Candidates:
    """The shortlist's steps, on disk, with a row for each tool that a step calls."""

    def __init__(
        self, db: sqlite3.Connection, names: ToolNames, bits: ParameterBits, seed: int
    ) -> None:
        self._db, self._names, self._bits, self._seed = db, names, bits, f"{seed}:".encode()
        db.execute(
            "CREATE TABLE steps "
            "(tool, parameters, rank, row, position, grp, succeeded, template, variant)"
        )

    def add(self, part: Labels, messages: Sequence[RecordedMessage]) -> None:
        positions = {at for at, _, problem in replies(messages, self._names) if not problem}
        rows = []
        uses: defaultdict[str, int] = defaultdict(int)
        answers = []
        is_unproven = not part.succeeded
        for position, keys in enumerate(copy_keys(messages, self._names)):
            message = messages[position]
            used = self._parameters(message) if message.calls else {}
            if position in positions:
                draw = short_digest(self._seed + keys[1] + part.group)
                rest = part.row, position, part.group, part.succeeded, *keys
                has_error = any(call.is_error for call in message.calls)
                for tool, bits in used.items():
                    # A later call can copy an earlier one, and then needs no description.
                    tier = 2 * has_error + (uses[tool] > 0), is_unproven, min(uses[tool], 255)
                    rows.append((encoded(tool), bits, bytes(tier) + draw, *rest))
                if not used:
                    answers.append((not messages[position - 1].calls, draw, rest))
            for tool in used:
                uses[tool] += 1
        for number, (follows_user, draw, rest) in enumerate(sorted(answers)):
            rank = bytes((follows_user, is_unproven, min(number, 255))) + draw
            rows.append((encoded(REPLY), CALLED, rank, *rest))
        self._db.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def features(self) -> list[Feature]:
        """The tools and then the parameters that only some calls give, each rarest first."""
        self._db.execute("CREATE INDEX by_tool ON steps (tool, parameters)")
        self._db.execute("CREATE INDEX by_row ON steps (row)")
        counts: Counter[Feature] = Counter()
        for name, parameters, steps in self._db.execute(
            "SELECT tool, parameters, count(*) FROM steps GROUP BY 1, 2"
        ):
            for bit in each_bit(parameters):
                counts[_decoded(name), bit] += steps
        paths = self._bits.paths()
        found = [
            (tool, bit)
            for (tool, bit), steps in counts.items()
            if tool != REPLY and (bit == CALLED or steps < counts[tool, CALLED])
        ]
        # By the order of magnitude, so that a few more logs seldom change the order.
        return sorted(
            found, key=lambda f: (f in paths, counts[f].bit_length(), f[0], paths.get(f, ""))
        )

    def best(self, feature: Feature, distinct: str) -> Iterator[Choice]:
        """Yields the best step of each template or variant that has this feature, best first."""
        query = (
            "SELECT min(rank) AS best, row, position, grp, succeeded, template, variant FROM steps "
            f"WHERE tool = ? AND parameters & ? GROUP BY {distinct} ORDER BY best LIMIT ? OFFSET ?"
        )
        start, size = 0, 128
        while True:
            given = encoded(feature[0]), feature[1], size, start
            page = self._db.execute(query, given).fetchall()
            yield from map(Choice._make, page)
            if len(page) < size:
                return
            start, size = start + size, 4 * size

    def features_of(self, choice: Choice) -> list[Feature]:
        rows = self._db.execute(
            "SELECT tool, parameters FROM steps WHERE row = ? AND position = ?",
            (choice.row, choice.position),
        )
        return [(_decoded(tool), bit) for tool, bits in rows for bit in each_bit(bits)]

    def _parameters(self, message: RecordedMessage) -> dict[str, int]:
        used: dict[str, int] = {}
        for call in message.calls:
            if tool := self._names.find(call.tool):
                used[tool] = used.get(tool, 0) | self._bits.of(tool, paths_of(call.arguments))
        return used


def _decoded(name: bytes) -> str:
    return name.decode(errors="surrogatepass")
