"""Limits a result's size, by paging or by asking the server for less."""

import json
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from pydantic import Field

from optimizer.shaping.action import Exchange, ToolView, Untyped
from optimizer.shaping.json_data import Data, at, items_path, replaced, size
from optimizer.shaping.result_edits import DataEdit
from optimizer.shaping.result_formats import render
from optimizer.surface.surface import estimate_tokens


class Limit(DataEdit):
    """Over the limit, the agent gets whole records or lines, and can page through the rest."""

    tokens: int = Field(gt=0)
    tighter: dict[str, Untyped] = Field(default={})
    """Arguments that make the server return less, which is better than cutting."""

    def describe(self) -> str:
        tighter = f", first by {_listed(self.tighter)}" if self.tighter else ""
        return f"Limit results to {self.tokens} tokens{tighter}."

    def parameters(self) -> list[str]:
        return list(self.tighter)

    def calls_again(self) -> bool:
        return True

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        view.add_parameter("skip", {"type": "integer"})
        return super().edit_tool(view)

    def fits(self, exchange: Exchange) -> bool:
        return estimate_tokens(exchange.body) <= self.tokens

    def tighter_call(self, exchange: Exchange) -> tuple[dict[str, Any], str] | None:
        """Returns the arguments of a second call and a note on it, if the result is too long."""
        view, tokens = exchange.view, estimate_tokens(exchange.body)
        tighter = {name: view.typed(name, value) for name, value in self.tighter.items()}
        arguments = exchange.arguments | tighter | view.fixed
        paging = exchange.added_argument("skip") is not None
        if paging or tokens <= self.tokens or arguments == exchange.arguments:
            return None
        return arguments, (
            f"The full result has about {tokens:,} tokens, so this is the one for "
            f"{_listed({view.shown_name(k): v for k, v in self.tighter.items()})}. "
            f"To page through the full one, call again with {view.added['skip']}=0."
        )

    async def edit_result(self, exchange: Exchange) -> None:
        skip = whole_number(exchange.added_argument("skip"))
        if not skip and self.fits(exchange):
            return
        if (data := exchange.data) is not None:
            listed, noun, page = self._items(data)
            format_ = exchange.format or "json"
            end = self._end(skip, len(listed), lambda end: render(page(listed[skip:end]), format_))
            exchange.set_data(page(listed[skip:end]))
        elif _is_json(exchange.text):
            return  # It holds a value that could not be written back exactly.
        else:
            listed, noun = self._lines(exchange.text), "lines"
            end = self._end(skip, len(listed), lambda end: "".join(listed[skip:end]))
            exchange.set_text("".join(listed[skip:end]))
        if skip >= len(listed):
            exchange.notes.append(f"There are only {len(listed)} {noun}.")
        elif skip or end < len(listed):
            rest = f" For the rest, call again with {exchange.view.added['skip']}={end}."
            note = f"These are {noun} {skip + 1} to {end} of {len(listed)}."
            exchange.notes.append(note + rest if end < len(listed) else note)

    def _items(self, data: Data) -> tuple[list[Any], str, Callable[[list[Any]], Any]]:
        """Returns the items to page, their plural noun, and a function that builds a page."""
        path = items_path(data)
        items = at(data, path)
        envelope_fits = path and size(replaced(data, path, [])) <= self.tokens / 2
        lists = [key for key in data if isinstance(data, dict) and isinstance(data[key], list)]
        if isinstance(data, dict) and len(lists) > 1 and not envelope_fits:
            # Such as a graph's nodes and edges. The lists are paged one after the other.
            def page(some: list[Any]) -> Any:
                return data | {key: [item for own, item in some if own == key] for key in lists}

            return [(key, item) for key in lists for item in data[key]], "records", page
        if isinstance(items, dict):
            return [*items.items()], "fields", lambda some: replaced(data, path, dict(some))
        return items, "records", lambda some: replaced(data, path, some)

    def _end(self, skip: int, count: int, text: Callable[[int], str]) -> int:
        """Returns the index at which the page ends. A page has at least one item, however large."""
        # No item is under a byte, which bounds the work by the limit and not by the result.
        ends = range(skip + 1, min(count, skip + 4 * self.tokens) + 1)
        fitting = bisect_right(ends, self.tokens, key=lambda end: estimate_tokens(text(end)))
        return skip + max(1, fitting)

    def _lines(self, text: str) -> list[str]:
        """Splits text into lines, and cuts up any line of prose that is too long for a page."""
        parts = []
        for line in text.splitlines(keepends=True):
            width = len(line) if line.lstrip().startswith(("[", "{")) else 2 * self.tokens
            parts += [line[n : n + width] for n in range(0, len(line), width)]
        return parts


def whole_number(given: Any) -> int:
    """Reads a count, which models often send as a string. Anything else is 0."""
    written = str(given).removesuffix(".0")
    return int(written) if written.isdecimal() and len(written) < 16 else 0


def _listed(arguments: dict[str, str]) -> str:
    return ", ".join(map("=".join, arguments.items()))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    except RecursionError:
        pass
    return True
