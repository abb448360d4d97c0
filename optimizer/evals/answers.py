"""Whether a reply states the expected answer: a text, a number, or rows in any order."""

import json
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

Token = str | Decimal

_TOKEN = re.compile(
    r"""(?P<clock>\d{1,2}:\d\d(?::\d\d)?)
      | (?P<compound>\d+(?:[-/]\d+){2,}|\d+(?:\.\d+){2,})
      | (?P<number>(?:(?<![\w%)])-[$€£]?)?
          (?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:e[-+]?\d{1,3}\b)?)
      | (?P<word>[\u3040-\u30ff\u3400-\u9fff]
          | [^\W\d_](?:(?![\u3040-\u9fff])[^\W_])*(?:\+\+|\#)?)""",
    re.X,
)
_DATE_AND_TIME = re.compile(r"(?<=\d)t(?=\d\d:)")
_VERDICT = re.compile(r"\b(yes|no|true|false)\b[*_`\"']*[ \t]*(?:[.,;:!()\u2013\u2014]|- |$)", re.M)
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_NO_ROWS = re.compile(r"\[\s*\]|\b(?:no|none|nothing|empty|zero|0)\b")
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+(.*)", re.M)
_TABLE_BODY = re.compile(r"^[ |:]*-[-| :]*\n((?:.*\|.*\n?)+)", re.M)
_FLOAT_NOISE = Decimal("1e-12")  # 0.1 + 0.2 in a gold answer is still 0.3.


@dataclass(frozen=True)
class Tolerance:
    absolute: Decimal = Decimal(0)
    relative: Decimal = _FLOAT_NOISE

    @classmethod
    def parse(cls, written: object) -> "Tolerance":
        text = str(written or 0)
        if text.endswith("%"):
            return cls(relative=Decimal(text[:-1].strip()) / 100)
        return cls(absolute=Decimal(text))

    def equal(self, expected: Token, found: Token) -> bool:
        if isinstance(expected, str) or isinstance(found, str):
            return expected == found
        noise = self.relative * abs(expected)
        exact = self == Tolerance() and expected.as_tuple().exponent == 0
        return abs(expected - found) <= (0 if exact else max(self.absolute, noise))

    def starts(self, expected: list[Token], found: list[Token]) -> list[int]:
        """Where `expected` stands in `found`."""
        return [
            start
            for start in range(len(found) - len(expected) + 1)
            if all(self.equal(token, found[start + i]) for i, token in enumerate(expected))
        ]


def states(reply: str, expected: Any, tolerance: object = None) -> bool:
    within, reply = Tolerance.parse(tolerance), _fold(reply)
    if isinstance(expected, list | dict):
        return _states_rows(reply, expected if isinstance(expected, list) else [expected], within)
    written = _fold(str(expected)).strip(" .")
    if written in _TRUTH:
        # As a verdict, so that "I have no idea" is not a "no".
        verdict = _VERDICT.search(reply)
        return verdict is not None and _TRUTH[verdict[1]] == _TRUTH[written]
    wanted = tokens(written)
    return bool(within.starts(wanted, tokens(reply))) if wanted else written in reply


def tokens(text: str) -> list[Token]:
    """Words and numbers. A date, a time or a version is one token, not several numbers."""
    found: list[Token] = []
    for match in _TOKEN.finditer(_DATE_AND_TIME.sub(" ", _fold(text))):
        if match["number"]:
            found.append(Decimal(re.sub("[,$€£]", "", match[0])))
        elif match["clock"]:
            hours, minutes, *seconds = map(int, match[0].split(":"))
            found.append(f"{hours}:{minutes}:{sum(seconds)}")
        else:
            found.append(match[0])
    return found


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").casefold()


def _states_rows(reply: str, expected: list[Any], within: Tolerance) -> bool:
    if not expected:
        return bool(_NO_ROWS.search(reply))
    rows = [[cell for cell in map(tokens, _cells(row)) if cell] for row in expected]
    if records := _records(reply):
        return len(records) == len(rows) and _each_has_a_record(rows, records, within)
    return _in_prose(rows, tokens(reply), within)


def _cells(row: Any) -> list[str]:
    if isinstance(row, list | dict):
        return [
            cell for v in (row.values() if isinstance(row, dict) else row) for cell in _cells(v)
        ]
    return [] if row is None else [str(row)]


def _records(reply: str) -> list[list[Token]]:
    """The reply's rows where it sets them apart: as a JSON list, a table or bullets."""
    try:
        listed = json.loads(reply[reply.find("[") : reply.rfind("]") + 1])
        return [tokens(" | ".join(_cells(record))) for record in listed]
    except (ValueError, RecursionError):
        table = _TABLE_BODY.search(reply)
        return [
            tokens(line) for line in (table[1].splitlines() if table else _BULLET.findall(reply))
        ]


def _each_has_a_record(
    rows: list[list[list[Token]]], records: list[list[Token]], within: Tolerance
) -> bool:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    fits = [
        [all(within.starts(cell, record) for cell in row) for record in records] for row in rows
    ]
    return -1 not in maximum_bipartite_matching(csr_array(fits))


def _in_prose(rows: list[list[list[Token]]], found: list[Token], within: Tolerance) -> bool:
    """Each row's cells must stand in order, with no other row's value between them."""
    flat = [[token for cell in row for token in cell] for row in rows]
    wanted = {token for row in flat for token in row}
    left = [token for token in found if any(within.equal(value, token) for value in wanted)]
    for row in sorted(flat, key=len, reverse=True):
        if not (starts := within.starts(row, left)):
            return False
        left[starts[0] : starts[0] + len(row)] = [""]
    return True
