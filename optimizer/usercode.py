"""Loads and calls the user's own Python: scorers, tools and agents."""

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
    """Imports `file.py:NAME` or `package.module:NAME`. Returns it with its file's digest.

    Raises whatever the user's module raises.
    """
    module_name, _, attribute = name.rpartition(":")
    with redirect_stdout(sys.stderr):  # Standard output may carry JSON or MCP.
        module = _import(module_name, folder.resolve())
    if not hasattr(module, attribute):
        known = [key for key in vars(module) if not key.startswith("_")]
        hint = suggestion(attribute, known) if known else ""
        raise AttributeError(f'{module_name} has no "{attribute}". {hint}')
    return getattr(module, attribute), _file_digest(module)


async def call(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Calls a sync or async function. A daemon thread lets a timeout or Ctrl-C abandon it."""
    done: Future[Any] = Future()

    def work() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(function(*args, **keywords))
            except BaseException as error:
                done.set_exception(_as_exception(error))

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    result = await asyncio.wrap_future(done)
    try:
        return await result if inspect.isawaitable(result) else result
    except (SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise _as_exception(error) from None


def take_stdout() -> TextIO:
    """Returns the real standard output, and redirects all other printing to standard error.

    This covers child processes, and is never undone: a thread that timed out may print later.
    """
    sys.stdout.flush()
    taken = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return taken


def _as_exception(error: BaseException) -> Exception:
    """Wraps an exit or cancellation in user code, which must not end the run like a Ctrl-C."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(repr(error))


def _file_digest(module: ModuleType) -> str:
    """Refuses a module edited since its import: its old code would get the new file's digest."""
    name = module.__name__
    if not (file := getattr(module, "__file__", None)):
        raise ImportError(f"{name} has no file. Save the code in a .py file, and name that file")
    code = digest(Path(file).read_bytes())
    if name not in _first_seen or _first_seen[name][0] is not module.__spec__:
        _first_seen[name] = module.__spec__, code
    if _first_seen[name][1] != code:
        raise ImportError(f"{name} has changed since it was imported. Reload it, or restart Python")
    return code


def _import(name: str, folder: Path) -> ModuleType:
    file = folder / name
    root = str(file.parent if name.endswith(".py") else folder)
    was_on_path = root in sys.path
    sys.path.insert(0, root)
    try:
        return _import_file(file) if name.endswith(".py") else _import_by_name(name, folder)
    finally:
        # Left first on the path, a user's `openai.py` would shadow the SDK, imported later.
        sys.path.remove(root)
        sys.path += [] if was_on_path else [root]


def _import_by_name(name: str, folder: Path) -> ModuleType:
    module, meant = importlib.import_module(name), folder / f"{name.replace('.', '/')}.py"
    if meant.is_file() and meant.resolve() != Path(vars(module).get("__file__") or "").resolve():
        raise ImportError(f'another module is named {name}. Write "{meant.relative_to(folder)}:…"')
    return module


def _import_file(file: Path) -> ModuleType:
    """Uses a unique module name, as the file's may be taken: `types.py`, a second `score.py`."""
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
