"""The user's own Python function as a scorer."""

import asyncio
import dataclasses
import importlib
import importlib.machinery
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, SupportsFloat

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
        try:
            module = _load(module_name, folder.resolve())
            self._function = getattr(module, function_name)
            inspect.signature(self._function).bind({}, {})
        except (Exception, SystemExit) as error:
            raise InputError(
                f'{where}: cannot use the scorer "{name}" ({one_line(error)}). '
                "It must be a function that takes (case, trace)."
            ) from None
        self.fingerprint = digest(Path(inspect.getfile(module)).read_bytes())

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
        except (Exception, SystemExit) as error:
            raise ScorerError(
                f"{self._name} raised {type(error).__name__}: {one_line(error)}"
            ) from None
        if not _is_a_score(score):
            raise ScorerError(
                f"{self._name} returned {score!r}, not a bool or a number from 0 to 1"
            )
        return float(score)


def _load(name: str, folder: Path) -> ModuleType:
    file = folder / name
    home = str(file.parent if name.endswith(".py") else folder)
    sys.path.insert(0, home)
    try:
        return _load_file(file) if name.endswith(".py") else importlib.import_module(name)
    finally:
        # Left in front, a user's `openai.py` would stand in for the SDK, which is imported later.
        sys.path.remove(home)
        sys.path.append(home)


def _load_file(file: Path) -> ModuleType:
    """Under a name of its own, as the file's may be taken: `types.py`, or a second `score.py`."""
    name = f"scorer_{digest([file, file.read_bytes()])}"
    if name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, str(file))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        loader.exec_module(module)
    return sys.modules[name]


def _is_a_score(value: Any) -> bool:
    """Anything that is a number counts, such as numpy's bool or a Decimal."""
    try:
        return isinstance(value, SupportsFloat) and 0 <= float(value) <= 1
    except (TypeError, ValueError):
        return False
