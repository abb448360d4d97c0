"""What the user's own agent reports, and the trace that it makes with the calls that we saw."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any, Self

import pydantic_core
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from optimizer.surface.surface import estimate_tokens
from optimizer.trace import Call, Trace, Turn, Usage


class Tokens(BaseModel):
    """It may be an SDK's own object. `input_tokens` includes those of the cache."""

    model_config = ConfigDict(from_attributes=True)

    input_tokens: int = Field(ge=0, validation_alias=AliasChoices("input_tokens", "prompt_tokens"))
    output_tokens: int = Field(
        ge=0, validation_alias=AliasChoices("output_tokens", "completion_tokens")
    )
    cache_read_tokens: int = Field(
        default=0,
        ge=0,
        validation_alias=AliasChoices(
            "cache_read_tokens",
            AliasPath("input_tokens_details", "cached_tokens"),
            AliasPath("prompt_tokens_details", "cached_tokens"),
        ),
    )
    cache_write_tokens: int = Field(
        default=0,
        ge=0,
        validation_alias=AliasChoices(
            "cache_write_tokens", AliasPath("input_tokens_details", "cache_write_tokens")
        ),
    )
    cache_read_input_tokens: int = Field(default=0, ge=0)
    cache_creation_input_tokens: int = Field(default=0, ge=0)
    """Anthropic's names for the two, which it counts beside `input_tokens`."""

    @field_validator(
        "cache_read_tokens",
        "cache_write_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        mode="before",
    )
    @classmethod
    def _may_be_null(cls, tokens: Any) -> Any:
        return tokens or 0

    @model_validator(mode="after")
    def _includes_the_cache(self) -> Self:
        if self.cache_read_tokens + self.cache_write_tokens > self.input_tokens:
            raise ValueError("input_tokens must include the cached ones. Add them to it")
        return self

    @property
    def usage(self) -> Usage:
        read, written = self.cache_read_input_tokens, self.cache_creation_input_tokens
        return Usage(
            self.input_tokens + read + written,
            self.output_tokens,
            self.cache_read_tokens + read,
            self.cache_write_tokens + written,
        )


class Report(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    answer: str | None
    """None when it gave up."""
    usage: list[Tokens] = Field(min_length=1)
    """Of each request, or their sum."""

    @field_validator("answer", mode="before")
    @classmethod
    def _may_be_structured(cls, answer: Any) -> Any:
        if isinstance(answer, dict | list | bool | BaseModel):
            return pydantic_core.to_json(answer, fallback=str).decode()
        return answer

    @field_validator("usage")
    @classmethod
    def _counts_something(cls, usage: list[Tokens]) -> list[Tokens]:
        """At no cost, every sentence would be free."""
        if not any(tokens.usage.input for tokens in usage):
            raise ValueError("input_tokens is 0. Give what the provider reported, or an estimate")
        return usage

    @field_validator("usage", mode="before")
    @classmethod
    def _may_be_one(cls, usage: Any) -> Any:
        return usage if isinstance(usage, list | tuple) else [usage]


def reply_in(output: str) -> dict[str, Any] | None:
    """The last object with an answer that starts a line. Logs around it may be JSON too."""
    for start in reversed([*re.finditer(r"^\{", output, re.M)]):
        with suppress(ValueError, RecursionError):
            found: dict[str, Any] = json.JSONDecoder().raw_decode(output, start.start())[0]
            if "answer" in found:
                return found
    return None


def trace_of(report: Report, batches: Sequence[Sequence[Call]], seconds: float) -> Trace:
    """Calls that overlapped were asked for in one turn."""
    usages = [tokens.usage for tokens in report.usage]
    if len(usages) == 1 and batches:
        usages = _spread(usages[0], batches)
    calls: list[list[Call]] = [[] for _ in usages]
    for number, batch in enumerate(batches):
        calls[min(number, len(usages) - 2)] += batch
    texts = [""] * (len(usages) - 1) + [report.answer or ""]
    turns = tuple(map(Turn, texts, map(tuple, calls), usages))
    return Trace(turns, "out_of_turns" if report.answer is None else "answered", seconds)


def _spread(total: Usage, batches: Sequence[Sequence[Call]]) -> list[Usage]:
    """A sum as turns, each of which repeats the one before it and adds the results."""
    count = len(batches) + 1
    added = (sum(estimate_tokens(c.result) for c in b) + total.output / count for b in batches)
    growth = list(accumulate(added, initial=0.0))
    first = max(1.0, (total.input - sum(growth)) / count)
    sizes = [first + grown for grown in growth]
    return list(
        map(
            Usage,
            _shares(total.input, sizes),
            _shares(total.output, [1.0] * count),
            _shares(total.cache_read, sizes),
            _shares(total.cache_write, sizes),
        )
    )


def _shares(total: int, weights: Sequence[float]) -> list[int]:
    ends = [round(total * reached / sum(weights)) for reached in accumulate(weights, initial=0.0)]
    return [end - start for start, end in pairwise(ends)]
