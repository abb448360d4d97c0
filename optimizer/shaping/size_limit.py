"""A graceful limit on a result's size."""

import json
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from pydantic import Field

from optimizer.shaping import json_data
from optimizer.shaping.action import Exchange, View, Written
from optimizer.shaping.result_edits import DataEdit
from optimizer.shaping.result_formats import render
from optimizer.surface.surface import estimate_tokens


class Limit(DataEdit):
    """Over the limit, the agent gets whole records or lines, and can page through the rest."""

    tokens: int = Field(gt=0)
    tighter: dict[str, Written] = Field(default={})
    """Arguments that make the server return less, which is better than cutting."""

    def describe(self) -> str:
        tighter = f", first by {_listed(self.tighter)}" if self.tighter else ""
        return f"Limit results to {self.tokens} tokens{tighter}."

    def parameters(self) -> list[str]:
        return list(self.tighter)

    def calls_again(self) -> bool:
        return True

    def present(self, view: View) -> list[View]:
        view.add_parameter("skip", {"type": "integer"})
        return super().present(view)

    def fits(self, exchange: Exchange) -> bool:
        return estimate_tokens(exchange.body) <= self.tokens

    def tightened(self, exchange: Exchange) -> tuple[dict[str, Any], str] | None:
        """The arguments of a second call and the note that goes with it, if one is called for."""
        view, tokens = exchange.view, estimate_tokens(exchange.body)
        tighter = {name: view.typed(name, value) for name, value in self.tighter.items()}
        arguments = exchange.arguments | tighter | view.fixed
        paging = exchange.own_argument("skip") is not None
        if paging or tokens <= self.tokens or arguments == exchange.arguments:
            return None
        return arguments, (
            f"The full result has about {tokens:,} tokens, so this is the one for "
            f"{_listed({view.shown_name(k): v for k, v in self.tighter.items()})}. "
            f"To page through the full one, call again with {view.own['skip']}=0."
        )

    async def shape(self, exchange: Exchange) -> None:
        skip = whole_number(exchange.own_argument("skip"))
        if not skip and self.fits(exchange):
            return
        if (data := exchange.data) is not None:
            listed, noun, page = self._items(data)
            format_ = exchange.format or "json"
            end = self._end(skip, len(listed), lambda end: render(page(listed[skip:end]), format_))
            exchange.change(page(listed[skip:end]))
        elif _is_json(exchange.text):
            return  # It holds a value that could not be written back exactly.
        else:
            listed, noun = self._lines(exchange.text), "lines"
            end = self._end(skip, len(listed), lambda end: "".join(listed[skip:end]))
            exchange.say("".join(listed[skip:end]))
        if skip >= len(listed):
            exchange.notes.append(f"There are only {len(listed)} {noun}.")
        elif skip or end < len(listed):
            rest = f" For the rest, call again with {exchange.view.own['skip']}={end}."
            said = f"These are {noun} {skip + 1} to {end} of {len(listed)}."
            exchange.notes.append(said + rest if end < len(listed) else said)

    def _items(self, data: json_data.Data) -> tuple[list[Any], str, Callable[[list[Any]], Any]]:
        """What pages are made of, what those are called, and the result with only some of them."""
        path = json_data.bulk(data)
        items = json_data.at(data, path)
        frame_fits = path and json_data.size(json_data.replaced(data, path, [])) <= self.tokens / 2
        lists = (
            {k: v for k, v in data.items() if isinstance(v, list)} if isinstance(data, dict) else {}
        )
        if isinstance(data, dict) and len(lists) > 1 and not frame_fits:
            # Such as the nodes and the edges of a graph. Each list is paged in its turn.
            def page(some: list[Any]) -> Any:
                return data | {key: [x for own, x in some if own == key] for key in lists}

            return [(key, item) for key, own in lists.items() for item in own], "records", page
        if isinstance(items, dict):
            return (
                [*items.items()],
                "fields",
                lambda some: json_data.replaced(data, path, dict(some)),
            )
        return items, "records", lambda some: json_data.replaced(data, path, some)

    def _end(self, skip: int, count: int, text: Callable[[int], str]) -> int:
        """Where the page ends. It has at least one item, however large."""
        # No item is under a byte, which bounds the work by the limit and not by the result.
        ends = range(skip + 1, min(count, skip + 4 * self.tokens) + 1)
        return skip + max(
            1, bisect_right(ends, self.tokens, key=lambda n: estimate_tokens(text(n)))
        )

    def _lines(self, text: str) -> list[str]:
        """A line of prose that is over the limit by itself counts as several."""
        parts = []
        for line in text.splitlines(keepends=True):
            width = len(line) if line.lstrip().startswith(("[", "{")) else 2 * self.tokens
            parts += [line[n : n + width] for n in range(0, len(line), width)]
        return parts


def whole_number(given: Any) -> int:
    """Models often send a number as a string."""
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
