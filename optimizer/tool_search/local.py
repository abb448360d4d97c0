"""Stripback's own search for tools, for agents and clients that have none."""

import re
from collections.abc import Sequence
from functools import lru_cache

import snowballstemmer

from optimizer.surface.schema import subschemas
from optimizer.surface.surface import NO_SPACES, Tool, name_in_words
from optimizer.tool_search.bm25 import Bm25
from optimizer.tool_search.index import SEARCH_HINT, ToolIndex, meta, text_of

HITS = 5
_WORD = re.compile(rf"[{NO_SPACES}]|[^\W_{NO_SPACES}]+")


class LocalIndex(ToolIndex):
    """BM25 over a tool's name, description, search hint and parameters."""

    def __init__(self, tools: Sequence[Tool], _instructions: str = "") -> None:
        self._index = Bm25({tool["name"]: words(_text(tool)) for tool in tools})
        self._names = {tool["name"] for tool in tools}
        self._by_words = {(*words(tool["name"]),): tool["name"] for tool in tools}

    def search(self, query: str) -> list[str]:
        """A tool that the query names comes first, be it exactly or as "list issues"."""
        named = [word for word in re.split(r"[\s,]+", query) if word in self._names]
        asked = words(query)
        # BM25 ranks a long definition below shorter ones that have its name's words.
        named += filter(None, [self._by_words.get((*asked,)) if asked else None])
        return [*dict.fromkeys([*named, *self._index.best(asked, HITS)])][:HITS]


def _text(tool: Tool) -> str:
    return " ".join([*documented_fields(tool), text_of(meta(tool, SEARCH_HINT))])


def documented_fields(tool: Tool) -> list[str]:
    """Returns the name and the description of the tool, and of each of its parameters."""
    parts = [tool["name"], tool.get("description")]
    for at, inner in subschemas(tool["inputSchema"]):
        parts += [*at.parameter[-1:], inner.get("description")]
    return [part for part in parts if isinstance(part, str)]


@lru_cache(maxsize=2**12)
def words(text: str) -> tuple[str, ...]:
    return tuple(map(stem, _WORD.findall(name_in_words(text).casefold())))


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))
