"""The names of currencies, units and large numbers, from the Unicode CLDR."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import product
from typing import Any, Literal

from babel.numbers import format_compact_decimal, get_currency_name, get_currency_symbol
from babel.units import format_unit

from optimizer.evals.scorers.answer.language import ENGLISH, Language
from optimizer.surface.surface import NO_SPACES


@dataclass(frozen=True)
class Unit:
    measures: str
    names: frozenset[str]
    """All that it could be. "$" is one of several currencies."""
    size: Decimal | None = None
    """In the smallest usual unit of its kind, where the two convert exactly."""

    def factor_to(self, other: "Unit") -> Decimal | None:
        if self.measures != other.measures:
            return None
        if self.measures == "money" and self.names.isdisjoint(other.names):
            return None
        if self.size and other.size:
            return self.size / other.size
        return Decimal(1) if self.names == other.names else None


PERCENT = Unit("percent", frozenset({"percent"}))
_COUNTS = (1, 2, 5)  # Between them, these take each plural form.
_LENGTHS: tuple[Literal["long", "short"], ...] = ("long", "short")
_CURRENCIES = """USD EUR GBP JPY CNY INR KRW CHF CAD AUD NZD SGD HKD MXN BRL RUB TRY PLN SEK NOK DKK
CZK ZAR AED ILS UAH THB IDR"""
_SHARED_SYMBOLS = {
    "$": "USD CAD AUD NZD SGD HKD MXN",
    "¥": "JPY CNY",
    "元": "CNY",
    "rp": "IDR",
    "kr": "SEK NOK DKK",
}
_SIZES: dict[str, dict[str, Any]] = {
    "duration": {"millisecond": "0.001", "second": 1, "minute": 60, "hour": 3600, "day": 86400}
    | {"week": 604800, "month": None, "year": None},
    "mass": {"milligram": "0.001", "gram": 1, "kilogram": 1000, "tonne": 10**6}
    | {"pound": None, "ounce": None},
    "length": {"millimeter": 1, "centimeter": 10, "meter": 1000, "kilometer": 10**6}
    | {"mile": None, "foot": None, "inch": None},
    "digital": dict.fromkeys(["byte", "kilobyte", "megabyte", "gigabyte", "terabyte"]),
    "temperature": dict.fromkeys(["celsius", "fahrenheit"]),
    "speed": dict.fromkeys(["kilometer-per-hour", "mile-per-hour"]),
    "power": {"watt": 1, "kilowatt": 1000, "megawatt": 10**6},
    "pressure": dict.fromkeys(["bar", "pound-force-per-square-inch"]),
    "volume": {"milliliter": 1, "liter": 1000, "gallon": None},
}
_OTHER_SPELLINGS = {
    "celsius": "°c", "fahrenheit": "°f", "lbs": "lb", "kilos": "kg", "h": "hr", "hrs": "hr",
    "mins": "min", "s": "sec", "secs": "sec", "metres": "meters", "kilometres": "kilometers",
    "litres": "liters", "per cent": "%", "pct": "%",
}  # fmt: skip
_OTHER_SCALES = {
    "bn": 9,
    "mn": 6,
    "mm": 6,
    "lakh": 5,
    "lakhs": 5,
    "crore": 7,
    "hundred": 2,
    "千": 3,
}


@cache
def units(language: Language) -> dict[str, Unit]:
    """Returns the units by their names and symbols, in lower case."""
    found: dict[str, Unit] = {}
    for locale in dict.fromkeys([language.locale, ENGLISH.locale]):
        codes: dict[str, set[str]] = {k: {*v.split()} for k, v in _SHARED_SYMBOLS.items()}
        for code in _CURRENCIES.split():
            names = [get_currency_name(code, count, locale) for count in _COUNTS]
            nouns = [re.split(r"[ -]", name)[-1] for name in names]
            for name in (
                code,
                get_currency_symbol(code, locale),
                get_currency_symbol(code, "en_001"),
                *names,
                *nouns,
            ):
                codes.setdefault(_folded(name), set()).add(code)
        del codes["try"]
        found |= {name: Unit("money", frozenset(own), Decimal(100)) for name, own in codes.items()}
        cents = Unit("money", frozenset(_CURRENCIES.split()), Decimal(1))
        found |= dict.fromkeys(["cent", "cents", "¢", "pence"], cents)
        found |= {name: Unit("rate", frozenset({name})) for name in ("kbps", "mbps", "gbps")}
        known = {"concentr-percent": PERCENT} | {
            f"{kind}-{name}": Unit(kind, frozenset({name}), Decimal(size) if size else None)
            for kind, sizes in _SIZES.items()
            for name, size in sizes.items()
        }
        for key, unit in known.items():
            forms = [
                format_unit(n, key, length, locale=locale) for n in _COUNTS for length in _LENGTHS
            ]
            found |= {
                name: unit for form in forms if (name := _without_digits(form)) not in ("", "in")
            }
    return found | {other: found[usual] for other, usual in _OTHER_SPELLINGS.items()}


@cache
def scales(language: Language) -> dict[str, int]:
    """Returns the power of ten of each word such as "million" or "k", in lower case."""
    found = dict(_OTHER_SCALES)
    for locale in (ENGLISH.locale, language.locale):
        for power in (12, 9, 8, 6, 4, 3):
            for count, length in product(_COUNTS, _LENGTHS):
                form = format_compact_decimal(count * 10**power, format_type=length, locale=locale)
                if re.sub(r"\D", "", form) == str(count) and (word := _without_digits(form)):
                    found[word] = power
    return found


def alternatives(names: list[str]) -> str:
    """Returns a pattern for any of the names, which does not match the start of a longer word."""
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return rf"(?:{longest_first})(?:(?<![^\W{NO_SPACES}])|(?![^\W{NO_SPACES}]))"


def _without_digits(form: str) -> str:
    return _folded(re.sub(r"\d", "", form)).strip(" .")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower()
