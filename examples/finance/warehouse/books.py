"""One firm's rows while they are being made up."""

import random
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Any, TypeVar

from .schema import Column, Model

Row = dict[str, Any]
T = TypeVar("T")

LAST_DAY = date(2024, 12, 31)
_NAMES = (
    "Alder Basalt Cobalt Dunlin Ember Fennel Garnet Heron Indigo Juniper Kestrel Lichen Marlin "
    "Nimbus Osprey Pumice Quince Rowan Sorrel Thistle Umber Vetch Willow Yarrow Zephyr"
)


class Books:
    def __init__(self, model: Model) -> None:
        self.rows: dict[str, list[Row]] = {name: [] for name in model.tables}
        # Python promises the same sequence in every version only for random() itself.
        self._random = random.Random(model.name).random
        self._makers = {
            name: {column.sql_name: self._maker(name, column) for column in table.columns}
            for name, table in model.tables.items()
        }

    def add(self, table: str, /, **given: Any) -> Row:
        """A new row. What is not given is drawn as the model says, or else left empty."""
        row = {name: make() for name, make in self._makers[table].items()} | given
        self.rows[table].append(row)
        return row

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._random()

    def whole(self, low: int, high: int) -> int:
        return low + int((high - low + 1) * self._random())

    def chance(self, share: float) -> bool:
        return self._random() < share

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(len(choices) * self._random())]

    def scaled(self, value: float, low: float, high: float) -> int:
        return round(value * self.between(low, high))

    def day(self, first: date, last: date) -> date:
        return self.after(first, 0, (last - first).days)

    def after(self, day: date, fewest: int, most: int) -> date:
        return day + timedelta(self.whole(fewest, most))

    def names(self, count: int, endings: str) -> list[str]:
        """All different. `endings` has commas between them."""
        names = [f"{first} {last}" for first in _NAMES.split() for last in endings.split(", ")]
        return sorted(names, key=lambda _: self._random())[:count]

    def _maker(self, table: str, column: Column) -> Callable[[], Any]:
        match column.kind, column.arguments.split():
            case "id", _:
                return lambda: len(self.rows[table]) + 1
            case "ref", [other]:
                return lambda: self.whole(1, len(self.rows[other]))
            case "choice", _:
                choices = column.choices
                return lambda: self.pick(choices)
            case "flag", _:
                return lambda: int(self.chance(0.3))
            case "code", [prefix]:
                return lambda: f"{prefix}-{self.whole(0, 0xFFFFF):05X}"
            case "usd" | "int", [low, high]:
                return lambda: self.whole(int(low), int(high))
            case "percent", [low, high]:
                return lambda: round(self.between(int(low), int(high)), 2)
            case "date", [low, high]:
                first, last = date(int(low), 1, 1), date(int(high), 12, 31)
                return lambda: self.day(first, last)
        return lambda: None


def month_end(year: int, month: int) -> date:
    return date(year + month // 12, month % 12 + 1, 1) - timedelta(1)


def quarter_ends(first_year: int) -> list[date]:
    years = range(first_year, LAST_DAY.year + 1)
    return [month_end(year, month) for year in years for month in (3, 6, 9, 12)]
