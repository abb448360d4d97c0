"""An audit rule, its inputs (`Sample`, `Context`) and its output (`Hit`)."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from optimizer.shaping import json_data
from optimizer.shaping.error_text import looks_like_error
from optimizer.shaping.result_edits import is_empty
from optimizer.shaping.tool_result import ToolResult
from optimizer.surface.schema import subschemas
from optimizer.surface.surface import Tool, estimate_tokens
from optimizer.trace import Call

_SQL = re.compile(r"\s*(?:select|with)\b", re.I)


@dataclass(frozen=True)
class Sample:
    """One tool call with its result."""

    tool: str
    arguments: dict[str, Any]
    output: ToolResult
    can_flag: bool = True
    """Chat Completions has no place to flag an error."""

    @classmethod
    def of(cls, call: Call) -> "Sample":
        return cls(call.tool, call.arguments, ToolResult.from_text(call.result, call.is_error))

    @property
    def text(self) -> str:
        return self.output.shown

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.text)

    @cached_property
    def failed(self) -> bool:
        return self.output.is_error or looks_like_error(self.text)

    @cached_property
    def data(self) -> json_data.Data | None:
        structured = self.output.structured
        if isinstance(structured, list | dict) and not self.output.is_duplicated:
            return self.output.text_data or structured
        return self.output.text_data

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        return json_data.records(self.data)

    @property
    def first_record(self) -> dict[str, Any] | None:
        """None for a SQL query, whose caller picks the fields and can pass any of them back."""
        is_sql = any(_SQL.match(str(value)) for value in self.arguments.values())
        record = self.records[0] if self.records else self.data
        return record if isinstance(record, dict) and not is_sql else None


@dataclass(frozen=True)
class Context:
    """Every sample, and the tools' definitions where they are known. Logs have none."""

    samples: Sequence[Sample]
    tools: Mapping[str, Tool] = field(default_factory=dict)

    @cached_property
    def tool_names(self) -> set[str]:
        return {*self.tools, *(sample.tool for sample in self.samples)}

    @cached_property
    def parameters(self) -> set[str]:
        schemas = (tool["inputSchema"] for tool in self.tools.values())
        listed = {at.parameter[-1] for s in schemas for at, _ in subschemas(s) if at.parameter}
        passed = (json_data.objects(sample.arguments) for sample in self.samples)
        return listed | {name for found in passed for one in found for name in one}

    @cached_property
    def passed_values(self) -> set[str]:
        objects = (one for sample in self.samples for one in json_data.objects(sample.arguments))
        return {str(value) for one in objects for value in one.values()}

    @cached_property
    def tools_with_results(self) -> set[str]:
        answers = (one for one in self.samples if not (one.failed or is_empty(one.text, one.data)))
        return {sample.tool for sample in answers}


@dataclass(frozen=True)
class Hit:
    why: str
    tokens: int
    """The tokens of this one result that are wasted or misleading."""
    edit: dict[str, Any] | None = None
    """The fix, in the form of an idea file's `edit`."""
    settings: dict[str, Any] = field(default_factory=dict)


Check = Callable[[Sample, Context], Hit | None]


@dataclass(frozen=True)
class Rule:
    name: str
    fix: str
    check: Check
    on_errors: bool


def rule(name: str, fix: str, on_errors: bool = False) -> Callable[[Check], Rule]:
    """Makes a rule of a function. It sees only failed calls if `on_errors`, else only the rest."""
    return lambda check: Rule(name, fix, check, on_errors)
