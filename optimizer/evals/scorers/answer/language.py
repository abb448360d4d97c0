"""Tells a text's language, and finds in it the cues that `languages/` lists."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import snowballstemmer
from babel import Locale

from optimizer.surface.surface import NO_SPACES

WORD = re.compile(r"[^\W_]+")
_FOLDER = Path(__file__).with_name("languages")
_MIN_SCRIPT_SHARE = 0.1  # Names and ids in Latin letters may be most of a short reply.
_QUESTION_WEIGHT = 0.6


@dataclass(frozen=True)
class Language:
    code: str

    @cached_property
    def locale(self) -> Locale:
        return Locale(self.code)

    def setting(self, name: str) -> Any:
        return _table(self.code).get(name)

    def cue(self, name: str) -> re.Pattern[str]:
        return _cue(self.code, name)

    def keywords(self, text: str) -> list[str]:
        """Returns the stems of all but the function words, in order."""
        text = self.cue("common").sub(" ", text).casefold()
        if not self.setting("script"):
            return [_stem(self, word) for word in WORD.findall(text)]
        # Pairs of characters stand in for words that no spaces separate.
        runs = re.findall(rf"[{NO_SPACES}]+|[^\s,.?!{NO_SPACES}]+", text)
        parts = ([run] if run.isascii() else re.findall("(?=(..))", run) for run in runs)
        return [part for own in parts for part in own]

    def opposites(self, words: set[str]) -> set[str]:
        """Returns the stems that rule out one of these."""
        groups = ({*self.keywords(group)} for group in self.setting("exclusive") or ())
        return {word for group in groups if group & words for word in group} - words


ENGLISH = Language("en")


@cache
def languages() -> list[Language]:
    """English comes first to win a tie, and Japanese before Chinese, whose letters it shares."""
    codes = sorted(path.stem for path in _FOLDER.glob("*.toml"))
    return [ENGLISH, *(Language(code) for code in codes if code != ENGLISH.code)]


def language_of(reply: str, question: str = "") -> Language:
    """Goes by script, or else by function words. The question settles a reply with few."""
    least = _MIN_SCRIPT_SHARE * sum(map(str.isalpha, reply))
    for language in languages():
        if (script := language.setting("script")) and len(re.findall(script, reply)) > least:
            return language

    def hits(language: Language) -> float:
        own, asked = ({*language.cue("common").findall(t.lower())} for t in (reply, question))
        negations = {*language.cue("negation").findall(reply)}
        return (
            len(own)
            + len({*re.findall(language.setting("letters") or "(?!)", reply)})
            + _QUESTION_WEIGHT * len(asked)
            + len(negations) / 2
        )

    return max((one for one in languages() if not one.setting("script")), key=hits)


@cache
def _table(code: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{code}.toml").read_text(encoding="utf-8"))


@cache
def _cue(code: str, name: str) -> re.Pattern[str]:
    words = "|".join(_table(code).get(name, ["(?!)"]))
    return re.compile(words if "script" in _table(code) else rf"(?<!\w)(?:{words})(?!\w)", re.I)


@lru_cache(maxsize=65536)
def _stem(language: Language, word: str) -> str:
    return str(snowballstemmer.stemmer(str(language.locale.english_name).lower()).stemWord(word))
