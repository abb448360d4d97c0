"""An idea's settings: values to choose from, for the placeholders in its instruction."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_SPAN = re.compile(r"(-?\d{1,15})\s*(?:\.{2,3}|…|to|-|\u2013)\s*(-?\d{1,15})")
_FRACTIONAL_SPAN = re.compile(r"[-\d.]+\s*(?:\.\.|to)\s*[-\d.]+")
_FORMS = 'Write whole numbers as "10..200", or list the values as [csv, json]'


@dataclass(frozen=True)
class Span:
    """Whole numbers, both ends included."""

    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.low}..{self.high}"

    @property
    def is_wide(self) -> bool:
        """Whether it spans a factor of ten, and so is searched on a log scale."""
        return 0 < self.low <= self.high / 10


Setting = Span | tuple[str, ...]


def parse_setting(written: Any) -> Setting:
    if isinstance(written, str):
        if span := _SPAN.fullmatch(written.strip()):
            written = Span(*sorted(map(int, span.groups())))
        elif _FRACTIONAL_SPAN.fullmatch(written.strip()):
            raise ValueError(f"a range takes no fractions. {_FORMS}")
        else:
            written = re.split(r"[,;]", written)
    if isinstance(written, Span):
        return written
    if isinstance(written, list | tuple) and all(isinstance(value, str) for value in written):
        values = tuple(dict.fromkeys(filter(None, map(str.strip, written))))
        if values:
            return values
    raise ValueError(f"has no values. {_FORMS}")


def _first_values(setting: Setting) -> tuple[str, ...]:
    """Returns the values to try first, in order: a span's middle and ends, or a whole list."""
    if not isinstance(setting, Span):
        return setting
    low, high = setting.low, setting.high
    middle = round(math.sqrt(low * high)) if setting.is_wide else (low + high) // 2
    return tuple(map(str, dict.fromkeys([middle, low, high])))


def starting_points(settings: Mapping[str, Setting]) -> list[dict[str, str]]:
    """Returns the first value of every setting, then variants that each change one setting."""
    values = {name: _first_values(setting) for name, setting in settings.items()}
    first = {name: values[name][0] for name in values}
    others = [first | {name: value} for name in values for value in values[name][1:]]
    return [first, *others]


def fill(instruction: str, values: Mapping[str, str]) -> str:
    """Fills the placeholders. Braces that name no setting stay, as in a JSON example."""
    return re.sub(r"\{([^{}]+)\}", lambda match: values.get(match[1], match[0]), instruction)


def fill_all(edit: Any, values: Mapping[str, str]) -> Any:
    if isinstance(edit, dict):
        return {key: fill_all(inner, values) for key, inner in edit.items()}
    if isinstance(edit, list):
        return [fill_all(inner, values) for inner in edit]
    return fill(edit, values) if isinstance(edit, str) else edit
