"""Finds the numbers in a text, with their sign, scale and unit, however a locale writes them."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from babel.numbers import NumberFormatError, get_decimal_symbol, parse_decimal
from text_to_num import alpha2digit
from unicode_rbnf import RbnfEngine

from optimizer.evals.scorers.answer.language import ENGLISH, Language
from optimizer.evals.scorers.answer.units import PERCENT, Unit, alternatives, scales, units
from optimizer.surface.surface import NO_SPACES

_LETTER = rf"[^\W{NO_SPACES}]"
_DIGITS = r"""\d{1,3}(?:[ '_]\d{3})+(?!\d)(?:[.,]\d+)?
    | \d+(?:[.,]\d+)*(?:e[-+]?\d{1,3}\b)? | \.\d+"""
# The languages whose number words text2num parses, and those that are looked up one by one.
_BY_TABLE = ("id", "ja", "pl", "ru", "sv", "tr", "zh")
_BY_PARSER = ("en", "de", "fr", "es", "pt", "it", "nl")
_ENGLISH_AMOUNTS = {
    r"\bhalf a dozen\b": "six",
    r"\b(?:a|one) dozen\b": "twelve",
    r"\btwo dozen\b": "twenty-four",
    r"\bhalf a(?= million\b)": "0.5",
    r"\bthree quarters of an?\b": "0.75",
    r"\btwice\b": "two times",
    r"\ba(?= (?:hundred|thousand|million)\b)": "one",
}


@dataclass(frozen=True)
class Number:
    start: int
    end: int
    value: Decimal
    digits: str
    """As they were written."""
    unit: Unit | None = None
    is_ordinal: bool = False


def with_digits(text: str, language: Language) -> str:
    """Writes numbers that are spelt out, or are in another script, in ASCII digits."""
    text = re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.decimal(digit[0])), text)
    if language.code in _BY_TABLE:
        pattern, values = _numerals(language)
        text = pattern.sub(lambda word: str(values.get(word[0].lower(), word[0])), text)
    for words, plainer in _ENGLISH_AMOUNTS.items() if language == ENGLISH else ():
        text = re.sub(words, plainer, text, flags=re.I)
    if language.code in _BY_PARSER:
        # "1.2 million" is read with its digits. A lone "one" is often no number at all.
        parts = re.split(rf"(\d ?{alternatives([*scales(language)])})", text, flags=re.I)
        parts[::2] = (alpha2digit(part, language.code, threshold=2) for part in parts[::2])
        text = "".join(parts)
    text = language.cue("one").sub("1", text)
    return re.sub(r"(\d)(?: and a half\b| ?1\u20442)", r"\1.5", text)


def find_numbers(text: str, language: Language) -> list[Number]:
    found, known = list[Number](), units(language)
    for match in _pattern(language).finditer(text):
        if (value := _value(match["digits"], language)) is None:
            continue
        before, after = (known.get((match[side] or "").lower()) for side in ("before", "after"))
        value, word = value.scaleb(int(match["power"] or 0)), match["scale"] or ""
        if word in ("m", "mm", "t") and not (before or after):  # Metres, unless it is money.
            after = known.get(word)
        elif word:
            value = value.scaleb(scales(language)[word.lower()])
            value += Decimal(match["rest"] or 0).scaleb(3 * bool(match["thousands"]))
        unit = after if after and (not before or after.measures == "money") else before
        if match["sign"] or match["inner_sign"] or match["below"] or _is_in_the_red(match):
            value = -value
        last = found[-1] if found else None
        if last and last.unit and unit and text[last.end : match.start()] in (" ", " and ", ", "):
            factor = unit.factor_to(last.unit)
            if factor and factor < 1:  # "2 hours and 50 minutes" is one value.
                found[-1] = replace(last, end=match.end(), value=last.value + value * factor)
                continue
        found.append(
            Number(match.start(), match.end(), value, match["digits"], unit, bool(match["ordinal"]))
        )
    return found


def _is_in_the_red(match: re.Match[str]) -> bool:
    """Accountants put a negative amount in brackets. After a noun or a number, they explain it."""
    text, (start, end) = match.string, match.span()
    opening = re.search(r"(?:^|\b(?:of|is|was|at)|:) ?\($", text[max(0, start - 9) : start])
    return bool(opening) and text[end : end + 1] == ")"


@cache
def _pattern(language: Language) -> re.Pattern[str]:
    known = units(language)
    prefixes = [name for name, unit in known.items() if unit.measures == "money" and len(name) < 4]
    prefixes += [name for name, unit in known.items() if unit == PERCENT and name == "%"]
    before = "|".join(map(re.escape, sorted(prefixes, key=len, reverse=True)))
    return re.compile(
        rf"""(?<!{_LETTER})(?<![\d.])(?<!{_LETTER}[-/+])(?<!\d[,:])
        (?P<sign>(?<![\d%)])-|(?:minus|negative|moins|menos|meno|минус|零下|マイナス|负|▲)\ ?)?
        (?:(?P<before>{before})\ ?)?(?P<inner_sign>(?(before)-|(?!)))?
        (?P<digits>{_DIGITS})
        (?:\ ?(?P<scale>{alternatives([*scales(language)])}|[万億亿만])
          (?:(?<=[万만])\ ?(?P<rest>\d+)(?P<thousands>[千천])?)?(?:\.(?=\ \W))?)?
        (?:\ ?[\u00d7x*]\ ?10\^(?P<power>-?\d\d?))?
        (?:(?:[\ -]|\ de\ |\ d')?(?P<after>{alternatives([*known])}))?
        (?P<below>(?:\ \w+)?\ (?:below\ (?:zero|freezing)|bajo\ cero|unter\ null|sotto\ zero))?
        (?P<ordinal>st|nd|rd|th)?
        (?!{_LETTER})(?![.,:]\d)(?!-[A-Za-z]*\d{{1,}}-)""",
        re.I | re.X,
    )


def _value(digits: str, language: Language) -> Decimal | None:
    """Tries the language's own separators first, as "1.204" fits two readings."""
    digits = re.sub("[ '_]", "", digits)
    has_comma = get_decimal_symbol(language.locale) == ","
    for locale in ("de", "en", "en_IN") if has_comma else ("en", "en_IN", "de"):
        with suppress(NumberFormatError):
            whole, mark, fraction = digits.partition(get_decimal_symbol(locale))
            if re.fullmatch(r"\d*(e[-+]?\d+)?", fraction, re.I):
                number = (
                    whole if whole.isdigit() else parse_decimal(whole or "0", locale, strict=True)
                )
                return Decimal(f"{number}{'.' * bool(mark)}{fraction}")
    return None


@cache
def _numerals(language: Language) -> tuple[re.Pattern[str], dict[str, int]]:
    """Returns a pattern for the words for 2 to 100, and their values, from the Unicode CLDR."""
    engine = RbnfEngine.for_language(language.code)
    values = {engine.format_number(n).text.replace("\xad", ""): n for n in range(2, 101)}
    values |= {"两": 2}
    words = "|".join(sorted(values, key=len, reverse=True))
    is_joined = language.setting("script")
    return re.compile(
        rf"(?<![\d第])(?:{words})" if is_joined else rf"\b(?:{words})\b", re.I
    ), values
