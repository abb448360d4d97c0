"""Scores a rollout with the user's own Python function."""

import dataclasses
import inspect
from pathlib import Path
from typing import Any, SupportsFloat

from optimizer import usercode
from optimizer.errors import InputError, ScorerError, one_line
from optimizer.evals.cases import Case
from optimizer.trace import Trace


class FunctionScorer:
    """`name` is `file.py:function` or `package.module:function`, from the config's folder."""

    def __init__(self, name: str, folder: Path, where: str) -> None:
        self._name = name
        if not name.rpartition(":")[0]:
            raise InputError(f'{where}: write the scorer "{name}" as "file.py:function".')
        try:
            self._function, self.fingerprint = usercode.load(name, folder)
            inspect.signature(self._function).bind({}, {})
        except (Exception, SystemExit) as error:
            raise InputError(
                f'{where}: cannot use the scorer "{name}" ({one_line(error)}). '
                "It must be a function that takes (case, trace)."
            ) from None

    async def score(self, case: Case, trace: Trace) -> float:
        summary = {
            "answer": trace.answer,
            "calls": [dataclasses.asdict(call) for call in trace.calls],
            "turns": len(trace.turns),
        }
        try:
            written = case.model_dump(mode="json", exclude_unset=True)
            score = await usercode.call(self._function, written, summary)
        except Exception as error:
            problem = f"{type(error).__name__}: {one_line(error)}"
            raise ScorerError(f"{self._name} raised {problem}") from None
        if not _is_a_score(score):
            raise ScorerError(f"{self._name} returned {score!r}. Return a number from 0 to 1")
        return float(score)


def _is_a_score(value: Any) -> bool:
    """Any numeric type counts, such as numpy's bool or a Decimal."""
    try:
        return isinstance(value, SupportsFloat) and 0 <= float(value) <= 1
    except (TypeError, ValueError):
        return False
