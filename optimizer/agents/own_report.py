"""What the user's own agent reports, and the trace that it makes with the calls that we saw."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

from pydantic import (
    AliasChoices,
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
    cache_read_tokens: int = Field(default=0, ge=0)
    cache_write_tokens: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _includes_the_cache(self) -> Self:
        if self.cache_read_tokens + self.cache_write_tokens > self.input_tokens:
            raise ValueError("input_tokens must include the cached ones. Add them to it")
        return self

    @property
    def usage(self) -> Usage:
        return Usage(
            self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens
        )


class Report(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    answer: str | None
    """None when it gave up."""
    usage: list[Tokens] = Field(min_length=1)
    """Of each request, or their sum."""

    @field_validator("usage", mode="before")
    @classmethod
    def _may_be_one(cls, usage: Any) -> Any:
        return usage if isinstance(usage, list | tuple) else [usage]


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
