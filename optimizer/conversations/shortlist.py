"""Narrows large logs to the conversations whose steps are ranked.

Ranking a step takes longer than reading it, and a sample has room for few of them.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from optimizer.conversations.features import ParameterBits, each_bit
from optimizer.conversations.joining import Joined, short_digest
from optimizer.conversations.summary import read_uses

SIZE = 25_000  # Over twice the largest sample. Ranking this many short ones takes two seconds.


def shortlist(
    db: sqlite3.Connection, parts: Iterable[Joined], bits: ParameterBits, seed: int
) -> list[int]:
    """Returns the rows of up to `SIZE` parts that have a step, as a stratified sample.

    A stratum has the steps that cover one feature and are ranked alike for it. Each gets about as
    many parts as the others, or all that it has.
    """
    salt = f"{seed}:".encode()
    numbers: dict[tuple[str, int, bool, bool], int] = {}
    sizes: Counter[int] = Counter()

    @lru_cache(1024)  # Short conversations have few different uses.
    def strata(uses: bytes, succeeded: int) -> list[int]:
        found = {
            (tool, bit, is_second, bool(succeeded))
            for tool, paths, is_second in read_uses(uses)
            for bit in each_bit(bits.of(tool, paths))
        }
        return [numbers.setdefault(one, len(numbers)) for one in found]

    @lru_cache(1024)
    def smallest(uses: bytes, succeeded: int) -> int:
        return min(sizes[one] for one in strata(uses, succeeded))

    def rows() -> Iterator[tuple[int, int, float, bytearray, int]]:
        last = None
        for part in parts:
            succeeded = 1 if part.succeeded else 0
            if not (own := strata(part.uses, succeeded)):
                continue
            # Copies are neighbours. They have one draw, and so would fill the list together.
            before, last = last, (part.chain, part.uses, succeeded)
            is_copy = 1 if before == last else 0
            for one in () if is_copy else own:
                sizes[one] += 1
            draw = int.from_bytes(short_digest(salt + part.chain)) / 2**64
            yield part.row, is_copy, draw, bytearray(part.uses), succeeded

    db.execute("CREATE TABLE draws (row, is_copy, draw, uses, succeeded)")
    db.executemany("INSERT INTO draws VALUES (?, ?, ?, ?, ?)", rows())
    db.create_function("smallest", 2, smallest)
    # The product is about a part's rank in the smallest of its strata.
    chosen = db.execute(
        "SELECT rowid, row FROM draws "
        "ORDER BY is_copy, draw * smallest(uses, succeeded), rowid LIMIT ?",
        [SIZE],
    )
    return [row for _, row in sorted(chosen)]
