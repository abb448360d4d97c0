"""A question and how to score it."""

import re
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from optimizer.files import digest


class ExpectedCall(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    tool: str
    arguments: dict[str, Any] = {}


class Case(BaseModel):
    """Keys that Stripback does not know are kept, for the user's own scorer."""

    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True)

    id: str
    question: str
    answer: Any = None
    tolerance: Any = None
    calls: tuple[ExpectedCall, ...] | None = None
    judge: str | None = None
    scorer: str | None = None
    group: str | None = None

    @cached_property
    def key(self) -> str:
        """Changes whenever the case does."""
        return digest(dict(sorted(self.model_dump(exclude_none=True).items())))

    @property
    def needs_answer(self) -> bool:
        return self.answer is not None or bool(self.judge or self.scorer)

    @field_validator("id", "question")
    @classmethod
    def _is_not_blank(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("is empty. Fill it in")
        return text.strip()

    @field_validator("answer")
    @classmethod
    def _says_something(cls, answer: Any) -> Any:
        if answer == {} or (isinstance(answer, str) and not answer.strip()):
            raise ValueError("is empty, so any reply would pass. Fill it in or remove it")
        return answer

    @field_validator("tolerance")
    @classmethod
    def _is_a_distance(cls, tolerance: Any) -> Any:
        if tolerance is not None and not re.fullmatch(r"\d*\.?\d+(e-?\d+)? ?%?", str(tolerance)):
            raise ValueError('should be a number such as 0.01, or a share such as "1%"')
        return tolerance

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if self.calls is None and not self.needs_answer:
            raise ValueError('nothing to score. Add "answer", "calls", "judge" or "scorer"')
        return self
