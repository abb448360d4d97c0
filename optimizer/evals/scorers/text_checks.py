"""Plain tests of a reply's text, under the names that promptfoo gives them."""

import json
import re
from collections.abc import Callable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator


def _is_json(reply: str, _: object) -> bool:
    try:
        json.loads(reply)
    except (ValueError, RecursionError):
        return False
    return True


_TESTS: dict[str, Callable[[str, Any], bool]] = {
    "equals": lambda reply, text: reply.strip() == text.strip(),
    "contains": lambda reply, text: text in reply,
    "icontains": lambda reply, text: text.casefold() in reply.casefold(),
    "starts-with": lambda reply, text: reply.startswith(text),
    "regex": lambda reply, pattern: bool(re.search(pattern, reply)),
    "contains-any": lambda reply, texts: any(text in reply for text in texts),
    "contains-all": lambda reply, texts: all(text in reply for text in texts),
    "icontains-any": lambda reply, texts: any(t.casefold() in reply.casefold() for t in texts),
    "icontains-all": lambda reply, texts: all(t.casefold() in reply.casefold() for t in texts),
    "is-json": _is_json,
}
KINDS = {*_TESTS, *(f"not-{kind}" for kind in _TESTS)}


class Check(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    type: str
    value: str | tuple[str, ...] | None = None

    def passes(self, reply: str) -> bool:
        kind = self.type.removeprefix("not-")
        return _TESTS[kind](reply, self.value) == (kind == self.type)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        kind = self.type.removeprefix("not-")
        if self.type not in KINDS:
            raise ValueError(f'"{self.type}" is no check. Use one of: {", ".join(_TESTS)}')
        if kind == "is-json":
            if self.value is not None:
                raise ValueError("is-json cannot check a schema. Remove it, or use a scorer")
            return self
        several = kind.endswith(("-any", "-all"))
        if (
            not self.value
            or isinstance(self.value, tuple) != several
            or (several and "" in self.value)
        ):
            raise ValueError(
                f"{self.type} needs {'a list of texts' if several else 'a text'}. Give it"
            )
        try:
            re.compile(str(self.value) if kind == "regex" else "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(
                f"not a regular expression that Python reads ({error}). Correct it"
            ) from None
        return self
