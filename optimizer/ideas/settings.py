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
        """Then its values differ by their ratio, more than by their distance."""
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


def landmarks(setting: Setting) -> tuple[str, ...]:
    """The values to try before any other. The search starts with the first."""
    if not isinstance(setting, Span):
        return setting
    low, high = setting.low, setting.high
    middle = round(math.sqrt(low * high)) if setting.is_wide else (low + high) // 2
    return tuple(map(str, dict.fromkeys([middle, low, high])))


def starting_points(settings: Mapping[str, Setting]) -> list[dict[str, str]]:
    """The first value of each setting, and then each other landmark in turn."""
    first = {name: landmarks(setting)[0] for name, setting in settings.items()}
    others = [
        first | {name: value}
        for name, setting in settings.items()
        for value in landmarks(setting)[1:]
    ]
    return [first, *others]


def fill(instruction: str, values: Mapping[str, str]) -> str:
    """Braces that name no setting stay, as in a JSON example."""
    return re.sub(r"\{([^{}]+)\}", lambda match: values.get(match[1], match[0]), instruction)


def fill_all(edit: Any, values: Mapping[str, str]) -> Any:
    if isinstance(edit, dict):
        return {key: fill_all(inner, values) for key, inner in edit.items()}
    if isinstance(edit, list):
        return [fill_all(inner, values) for inner in edit]
    return fill(edit, values) if isinstance(edit, str) else edit
