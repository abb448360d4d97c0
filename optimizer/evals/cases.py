"""A case: a question, with the answer, calls or other keys that say how to score it."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from optimizer.evals.scorers.text_checks import Check, check_pattern
from optimizer.evals.state_checks import StateCheck, read_state_checks
from optimizer.files import digest
from optimizer.surface.surface import estimate_tokens
from optimizer.trace import Call, Message, Trace

PASS_THRESHOLD = 0.5
ANY, OPTIONAL, PATTERN = "$any", "$optional", "$pattern"
_TRUE = ("true", "yes", "1")  # A table has only text.
_PLACEHOLDER = re.compile(
    r"__[A-Z][A-Z_]*__|(?:TODO|TBD|FIXME)(?::.*)?|\?{2,}|\.{3}|…|\{\{.*\}\}"
    r"|(?i:tbd|placeholder)"
    r"|(?i:[<\[](?:your |the )?(?:answer|fill[ -]?in|todo|insert|placeholder)\b[^<>]*[>\]])"
    r"|#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)"  # A spreadsheet's errors.
)


class CallPattern(BaseModel, extra="forbid", frozen=True):
    """Matches any call of `tool` that has at least these arguments."""

    tool: str
    arguments: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _accept_short_forms(cls, written: Any) -> Any:
        """Also accepts a bare tool name, or a call with the providers' key names."""
        if isinstance(written, str):
            return {"tool": written.strip()}
        if not isinstance(written, dict):
            return written
        aliases = {"name": "tool", "args": "arguments", "input": "arguments"}
        call = {aliases.get(key.lower(), key.lower()): value for key, value in written.items()}
        return call if len(call) == len(written) else written

    @field_validator("arguments")
    @classmethod
    def _check_patterns(cls, value: Any) -> Any:
        _check_choice(value)
        if is_pattern(value):
            check_pattern(value[PATTERN])
        elif isinstance(value, dict | list):
            for inner in value.values() if isinstance(value, dict) else value:
                cls._check_patterns(inner)
        return value

    @property
    def example(self) -> Call:
        """A matching call, with only the required arguments."""
        return Call(self.tool, _example(self.arguments))


class ExpectedCall(CallPattern, frozen=True, serialize_by_alias=True):
    others: tuple[CallPattern, ...] | None = Field(default=None, alias="or")
    """Calls that are accepted in place of this one."""
    ordered: bool | None = None
    """The calls that have this must be made in the order in which they are listed."""

    @property
    def options(self) -> tuple[CallPattern, ...]:
        return self, *(self.others or ())


class CannedResult(CallPattern, frozen=True):
    result: Any
    is_error: bool = False

    @property
    def text(self) -> str:
        is_text = isinstance(self.result, str)
        return str(self.result) if is_text else json.dumps(self.result, ensure_ascii=False)


class Case(BaseModel, extra="allow", frozen=True, coerce_numbers_to_str=True):
    """Keys that Stripback does not know are kept, for the user's own scorer."""

    noun: ClassVar[str] = "case"
    """What messages call it."""
    id: str
    question: str
    messages: tuple[Message, ...] | None = None
    answer: Any = None
    tolerance: Any = None
    choices: Any = None
    """The texts of a multiple-choice question's options A, B and so on. `answer` has letters."""
    calls: tuple[ExpectedCall, ...] | None = None
    forbidden: tuple[CallPattern, ...] | None = None
    permitted: tuple[str, ...] | None = None
    """The only tools that may be called."""
    max_calls: int | None = Field(default=None, ge=0)
    checks: tuple[Check, ...] | None = None
    judge: str | None = None
    scorer: str | None = None
    results: tuple[CannedResult, ...] | None = None
    offered: tuple[str, ...] | None = None
    """The only tools that the agent is shown."""
    group: str | None = None
    written_by: str | None = None
    """The model that drafted it."""

    @cached_property
    def key(self) -> str:
        """A hash that changes whenever the case does."""
        return digest(dict(sorted(self.model_dump(exclude_none=True).items())))

    @cached_property
    def state_checks(self) -> tuple[StateCheck, ...]:
        """`state` is no field, since a user's own key may have that name. Its form tells."""
        if (state := self.extra("state")) is None:
            return ()
        try:
            return read_state_checks(state)
        except ValueError:
            if self.scorer:
                return ()
            raise

    def extra(self, key: str) -> Any:
        return (self.model_extra or {}).get(key)

    @property
    def is_unlabelled(self) -> bool:
        """Whether it is only a question, and so is judged against the original's answer."""
        return self.calls is None and not (self.limits_calls or self._scores_the_reply)

    @property
    def limits_calls(self) -> bool:
        """Whether one more call could make it fail."""
        is_limited = self.permitted is not None or self.max_calls is not None
        return bool(self.state_checks or self.forbidden) or is_limited

    @property
    def needs_answer(self) -> bool:
        return self._scores_the_reply or self.is_unlabelled

    @property
    def _scores_the_reply(self) -> bool:
        from optimizer.evals.scorers.registry import SCORERS  # Late: the scorers import this file.

        return bool(self.judge or self.scorer) or any(map(self.has, SCORERS))

    def has(self, key: str) -> bool:
        return vars(self).get(key, (self.model_extra or {}).get(key)) not in (None, ())

    @property
    def expected(self) -> list[Call]:
        return [call.example for call in self.calls or ()]

    def vouches(self, trace: Trace) -> bool:
        """Whether this trace of the original, if it passes, shows that the case tests any text."""
        return True

    def tested_by(self, trace: Trace) -> list[Call]:
        """Returns the calls whose tools and parameters a passing trace tests."""
        return [*trace.calls, *self.expected]

    @property
    def history(self) -> tuple[Message, ...]:
        return self.messages or ()

    @property
    def as_one_message(self) -> str:
        """The question with its history quoted, for an agent that takes no earlier messages."""
        earlier = "".join(f"<{one.role}>{one.content}</{one.role}>\n" for one in self.history)
        return f"<earlier>\n{earlier}</earlier>\n\n{self.question}" if earlier else self.question

    @property
    def topic(self) -> str:
        """What the user wants. It may hold recorded data, so it is never stored or shown."""
        return self.as_one_message

    @property
    def question_tokens(self) -> int:
        return estimate_tokens(self.as_one_message)

    def changed(self, **fields: Any) -> Self:
        found = self.model_copy(update=fields)
        vars(found).pop("key", None)
        return found

    @field_validator("messages")
    @classmethod
    def _check_no_calls(cls, messages: tuple[Message, ...] | None) -> Any:
        if any(message.calls for message in messages or ()):
            raise ValueError("cannot hold calls. Give such conversations as eval.traces")
        return messages

    @field_validator("id", "question")
    @classmethod
    def _check_not_blank(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("is empty. Fill it in")
        return text.strip()

    @field_validator("answer")
    @classmethod
    def _check_answer(cls, answer: Any) -> Any:
        options = answer[ANY] or [""] if is_choice(answer) else [answer]
        if any(one == {} or (isinstance(one, str) and not one.strip()) for one in options):
            raise ValueError("is empty, so any reply would pass. Fill it in or remove it")
        if is_pattern(answer):
            fix = 'Write "checks": [{"type": "regex", "value": …}]'
            raise ValueError(f'"{PATTERN}" is only for the arguments of calls. {fix}')
        _check_choice(answer)
        if isinstance(answer, str) and _PLACEHOLDER.fullmatch(answer.strip()):
            fix = 'Fill it in, or if it is the real answer, write it as a list: ["…"]'
            raise ValueError(f'"{answer.strip()[:40]}" is a placeholder. {fix}')
        return answer

    @field_validator("tolerance")
    @classmethod
    def _check_tolerance(cls, tolerance: Any) -> Any:
        if tolerance is not None and not re.fullmatch(r"\d*\.?\d+(e-?\d+)? ?%?", str(tolerance)):
            raise ValueError('should be a number such as 0.01, or a share such as "1%"')
        return tolerance

    @field_validator("results", mode="before")
    @classmethod
    def _accept_results_by_tool(cls, results: Any) -> Any:
        if isinstance(results, dict):
            return [{"tool": tool, "result": result} for tool, result in results.items()]
        return results

    @model_validator(mode="before")
    @classmethod
    def _order_all_calls(cls, written: Any) -> Any:
        """`calls_in_order` is short for `ordered` on each call."""
        match written:
            case {"calls": [*calls], "calls_in_order": flag} if str(flag).lower() in _TRUE:
                calls = [{"tool": one.strip()} if isinstance(one, str) else one for one in calls]
                marked = [c | {"ordered": True} if isinstance(c, dict) else c for c in calls]
                return {**written, "calls": marked}
        return written

    @model_validator(mode="after")
    def _check_state(self) -> Self:
        _ = self.state_checks
        return self

    @model_validator(mode="after")
    def _check_calls_are_allowed(self) -> Self:
        banned = {call.tool for call in self.forbidden or () if not call.arguments}
        for call in self.calls or ():
            tools = {option.tool for option in call.options}
            lists = [names for names in (self.offered, self.permitted) if names is not None]
            if tools <= banned or any(map(tools.isdisjoint, lists)):
                raise ValueError(f'"{call.tool}" is expected, but forbidden or not offered. Fix it')
        if self.max_calls is not None and self.max_calls < len(self.calls or ()):
            raise ValueError("more calls are expected than max_calls allows. Raise it")
        return self


def counted(cases: Sequence[Case]) -> str:
    """For example: "1 case" or "3 steps"."""
    return f"{len(cases):,} {cases[0].noun if cases else Case.noun}{'s' * (len(cases) != 1)}"


def is_choice(wanted: Any) -> bool:
    """`{"$any": […]}` matches any listed value. With `"$optional"` it may also be left out."""
    return isinstance(wanted, dict) and isinstance(wanted.get(ANY), list)


def is_optional(wanted: Any) -> bool:
    return (is_choice(wanted) or is_pattern(wanted)) and wanted.get(OPTIONAL) is True


def is_pattern(wanted: Any) -> bool:
    """`{"$pattern": "…"}` matches a text in which that regular expression is found."""
    return isinstance(wanted, dict) and isinstance(wanted.get(PATTERN), str)


def _check_choice(wanted: Any) -> None:
    if isinstance(wanted, dict) and ANY in wanted and not is_choice(wanted):
        raise ValueError(f'"{ANY}" takes a list. Put its values in […]')


def _example(wanted: Any) -> Any:
    if is_pattern(wanted):
        return wanted[PATTERN]
    if is_choice(wanted):
        return _example(next(iter(wanted[ANY]), None))
    if isinstance(wanted, dict):
        return {key: _example(inner) for key, inner in wanted.items() if not is_optional(inner)}
    return [*map(_example, wanted)] if isinstance(wanted, list) else wanted
