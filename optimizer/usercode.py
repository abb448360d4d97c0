"""Loading and calling the user's own Python: scorers, tools and agents."""

import asyncio
import contextvars
import importlib
import inspect
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from optimizer.errors import suggestion
from optimizer.files import digest

_first_seen: dict[str, tuple[object, str]] = {}
"""Each imported module's spec, which a reload replaces, and its file's digest at that time."""


def load(name: str, folder: Path) -> tuple[Any, str]:
    """What `file.py:NAME` or `package.module:NAME` stands for, and a digest of its file.

    It raises whatever the user's module does.
    """
    module_name, _, attribute = name.rpartition(":")
    with redirect_stdout(sys.stderr):  # Standard output may carry JSON or MCP.
        module = _module(module_name, folder.resolve())
    if not hasattr(module, attribute):
        known = [key for key in vars(module) if not key.startswith("_")]
        hint = suggestion(attribute, known) if known else ""
        raise AttributeError(f'{module_name} has no "{attribute}". {hint}')
    return getattr(module, attribute), _code(module)


async def call(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """One that blocks gets a thread which nothing waits for, so that a timeout or Ctrl-C holds."""
    done: Future[Any] = Future()

    def work() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(function(*args, **keywords))
            except BaseException as error:
                done.set_exception(_as_failure(error))

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    result = await asyncio.wrap_future(done)
    try:
        return await result if inspect.isawaitable(result) else result
    except (SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise _as_failure(error) from None


def take_stdout() -> TextIO:
    """Standard output, for the caller alone. All else that is printed goes to standard error.

    It holds for child processes, and is never undone: a thread that timed out may print later.
    """
    sys.stdout.flush()
    taken = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return taken


def _as_failure(error: BaseException) -> Exception:
    """The user's own exit or cancellation must not end the run, nor pass for a Ctrl-C."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(repr(error))


def _code(module: ModuleType) -> str:
    """In a process that lives on, old code must not be measured under the new file's digest."""
    name = module.__name__
    if not (file := getattr(module, "__file__", None)):
        raise ImportError(f"{name} has no file. Save the code in one, and name that")
    code = digest(Path(file).read_bytes())
    if name not in _first_seen or _first_seen[name][0] is not module.__spec__:
        _first_seen[name] = module.__spec__, code
    if _first_seen[name][1] != code:
        raise ImportError(f"{name} has changed since it was imported. Reload it, or restart Python")
    return code


def _module(name: str, folder: Path) -> ModuleType:
    file = folder / name
    home = str(file.parent if name.endswith(".py") else folder)
    was_there = home in sys.path
    sys.path.insert(0, home)
    try:
        return _from_file(file) if name.endswith(".py") else _imported(name, folder)
    finally:
        # Left in front, a user's `openai.py` would stand in for the SDK, which is imported later.
        sys.path.remove(home)
        sys.path += [] if was_there else [home]


def _imported(name: str, folder: Path) -> ModuleType:
    module, meant = importlib.import_module(name), folder / f"{name.replace('.', '/')}.py"
    if meant.is_file() and meant.resolve() != Path(vars(module).get("__file__") or "").resolve():
        raise ImportError(f'another module is named {name}. Write "{meant.relative_to(folder)}:…"')
    return module


def _from_file(file: Path) -> ModuleType:
    """Under a name of its own, as the file's may be taken: `types.py`, or a second `score.py`."""
    source = file.read_bytes()
    name = f"user_{digest([file, source])}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        try:
            # Not from cached bytecode, which misses an edit of the same length within a second.
            exec(compile(source, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
