"""Claude Code's `ToolSearch`, as version 2.1.358 was seen to answer."""

import heapq
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files

from optimizer.surface.surface import Tool, name_in_words
from optimizer.tool_search.index import (
    BUILTIN,
    SEARCH_HINT,
    ToolIndex,
    is_for_the_model,
    meta,
    text_of,
)

HITS = 5
LONGEST_DESCRIPTION = 4096  # Characters. It cuts off the rest.
# The points for a term that is, or is inside, a word of the name, and likewise the whole name.
_NAME_POINTS, _BUILTIN_NAME_POINTS = (12, 6, 12, 4), (10, 5, 10, 3)
_IN_THE_HINT, _IN_THE_DESCRIPTION = 4, 2
_WORD = re.compile(r"\w+", re.ASCII)
BUILTIN_WORDS = "claude_code_builtins.json"
"""The words that find each of its own deferred tools. `benchmarks/findability.py` writes it."""


class ClaudeCodeIndex(ToolIndex):
    """Adds up points for each term. It has no stems or stop words, and a comma spoils a term."""

    def __init__(
        self,
        tools: Sequence[Tool],
        _instructions: str = "",
        server: str = "",
        builtin_tools: bool = False,
    ) -> None:
        """With `builtin_tools`, its own deferred tools compete for the hits, and win a tie."""
        tools = sorted(filter(is_for_the_model, tools), key=lambda one: _collated(one["name"]))
        own = _builtins() if builtin_tools else {}
        self._server, self._names = server, (*own, *(tool["name"] for tool in tools))
        self._order = {name: number for number, name in enumerate(self._names)}
        self._full = {t["name"]: f"mcp__{server}__{_sanitized(t['name'])}" for t in tools}
        self._hints = _Texts(
            {name: words["hint"] for name, words in own.items()}
            | {one["name"]: text_of(meta(one, SEARCH_HINT)) for one in tools}
        )
        self._descriptions = _Texts(
            {name: words["description"] for name, words in own.items()}
            | {t["name"]: text_of(t.get("description"))[:LONGEST_DESCRIPTION] for t in tools}
        )
        self._points: dict[str, Counter[str]] = {}

    def search(self, query: str) -> list[str]:
        if selected := re.fullmatch(r"select:(.+)", query, re.IGNORECASE):
            return self._selected(selected[1])
        query = query.strip().lower()
        hits = self._by_full_name(query) or self._by_terms(query.split())
        return [name for name in hits if name in self._full]

    def _selected(self, names: str) -> list[str]:
        known = {
            form: name
            for name, full in self._full.items()
            for form in (_sanitized(name), name, full)
        }
        asked = (known.get(name.strip()) for name in names.split(","))
        return [*dict.fromkeys(filter(None, asked))]

    def _by_full_name(self, query: str) -> list[str]:
        if not query.removeprefix("mcp__") or not query.startswith("mcp__"):
            return []
        begun = [name for name, full in self._full.items() if full.lower().startswith(query)]
        return [name for name in begun if self._full[name].lower() == query] or begun[:HITS]

    def _by_terms(self, terms: Sequence[str]) -> list[str]:
        """A tool must match each term that starts with a plus."""
        total, required = Counter[str](), []
        for term in terms:
            if is_required := term.startswith("+") and len(term) > 1:
                required.append(self._points_for(term[1:]))
            total.update(self._points_for(term[is_required:]))
        matching = (name for name in total if all(name in points for points in required))
        return heapq.nsmallest(HITS, matching, key=lambda name: (-total[name], self._order[name]))

    def _points_for(self, term: str) -> Counter[str]:
        if term not in self._points:
            points = self._points[term] = Counter(_points_by_name(self._names, self._server, term))
            points.update(dict.fromkeys(self._hints.having(term), _IN_THE_HINT))
            points.update(dict.fromkeys(self._descriptions.having(term), _IN_THE_DESCRIPTION))
        return self._points[term]


class _Texts:
    """Finds a term between word boundaries, which in JavaScript know only ASCII letters."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = {name: text.lower() for name, text in texts.items() if text}
        self._by_word: dict[str, list[str]] = defaultdict(list)
        for name, text in self._texts.items():
            for word in set(_WORD.findall(text)):
                self._by_word[word].append(name)

    def having(self, term: str) -> list[str]:
        if _WORD.fullmatch(term):
            return self._by_word.get(term, [])
        return [
            name
            for name, text in self._texts.items()
            if term in text and re.search(rf"\b{re.escape(term)}\b", text, re.ASCII)
        ]


@lru_cache(maxsize=2**13)  # Candidates differ in their text, and seldom in their names.
def _points_by_name(names: tuple[str, ...], server: str, term: str) -> dict[str, int]:
    found = {}
    for name in names if term in server.lower() else (n for n in names if term in n.lower()):
        if name.startswith(BUILTIN):
            words = name_in_words(name).split()
            found[name] = _name_points(term, words, ["".join(words)], _BUILTIN_NAME_POINTS)
        else:
            wholes = [server.lower(), name.lower()]
            words = re.split(r"[\s_.]+", " ".join(wholes))
            found[name] = _name_points(term, words, wholes, _NAME_POINTS)
    return {name: points for name, points in found.items() if points}


def _name_points(term: str, words: list[str], wholes: list[str], worth: Iterable[int]) -> int:
    is_a_word, in_a_word, is_the_name, in_the_name = worth
    by_word = is_a_word if term in words else in_a_word * any(term in one for one in words)
    by_whole = is_the_name if term in wholes else in_the_name * any(term in one for one in wholes)
    return by_word + by_whole


@cache
def _builtins() -> dict[str, dict[str, str]]:
    stored = json.loads(files(__package__).joinpath(BUILTIN_WORDS).read_text("utf-8"))
    return {BUILTIN + name: words for name, words in stored.items()}


def _sanitized(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _collated(name: str) -> str:
    """Ties are in dictionary order, where punctuation comes before digits."""
    return name.lower().translate(str.maketrans("_.-", "\1\1\2"))
