"""The user's own Python function as a scorer."""

import asyncio
import dataclasses
import importlib
import inspect
import numbers
import sys
from pathlib import Path

from optimizer.errors import InputError, ScorerError, one_line
from optimizer.evals.cases import Case
from optimizer.files import digest
from optimizer.trace import Trace


class FunctionScorer:
    """`name` is `file.py:function` or `package.module:function`, from the config's folder."""

    def __init__(self, name: str, folder: Path, where: str) -> None:
        self._name = name
        module_name, _, function_name = name.rpartition(":")
        if not module_name:
            raise InputError(
                f'{where}: the scorer "{name}" names no function. Write "file.py:function".'
            )
        if module_name.endswith(".py"):
            folder, module_name = (folder / module_name).parent, Path(module_name).stem
        sys.path.insert(0, str(folder.resolve()))
        try:
            module = importlib.import_module(module_name)
            self._function = getattr(module, function_name)
            inspect.signature(self._function).bind({}, {})
        except Exception as error:
            raise InputError(
                f'{where}: cannot use the scorer "{name}" ({one_line(error)}). '
                "It must be a function that takes (case, trace)."
            ) from None
        self.fingerprint = digest(inspect.getsource(module))

    async def score(self, case: Case, trace: Trace) -> float:
        seen = {
            "answer": trace.answer,
            "calls": [dataclasses.asdict(call) for call in trace.calls],
            "turns": len(trace.turns),
        }
        try:
            written = case.model_dump(mode="json", exclude_unset=True)
            score = await asyncio.to_thread(self._function, written, seen)
            score = await score if inspect.isawaitable(score) else score
        except Exception as error:
            raise ScorerError(
                f"{self._name} raised {type(error).__name__}: {one_line(error)}"
            ) from None
        if not isinstance(score, numbers.Real) or not 0 <= float(score) <= 1:
            raise ScorerError(
                f"{self._name} returned {score!r}, not a bool or a number from 0 to 1"
            )
        return float(score)
