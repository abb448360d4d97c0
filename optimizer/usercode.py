"""Loading and calling the user's own Python: scorers, tools and agents."""

import asyncio
import importlib
import importlib.machinery
import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from types import ModuleType
from typing import Any

from optimizer.files import digest


def load(name: str, folder: Path) -> tuple[Any, str]:
    """What `file.py:NAME` or `package.module:NAME` stands for, and a digest of its file.

    It raises whatever the user's module does.
    """
    module_name, _, attribute = name.rpartition(":")
    module = _module(module_name, folder.resolve())
    return getattr(module, attribute), digest(Path(inspect.getfile(module)).read_bytes())


async def call(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """One that blocks gets a thread which nothing waits for, so that a timeout or Ctrl-C holds."""
    done: Future[Any] = Future()

    def work() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(function(*args, **keywords))
            except (SystemExit, StopIteration) as error:  # A future can carry neither.
                done.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                done.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    result = await asyncio.wrap_future(done)
    try:
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError(repr(error)) from None


def _module(name: str, folder: Path) -> ModuleType:
    file = folder / name
    home = str(file.parent if name.endswith(".py") else folder)
    sys.path.insert(0, home)
    try:
        return _from_file(file) if name.endswith(".py") else importlib.import_module(name)
    finally:
        # Left in front, a user's `openai.py` would stand in for the SDK, which is imported later.
        sys.path.remove(home)
        sys.path.append(home)


def _from_file(file: Path) -> ModuleType:
    """Under a name of its own, as the file's may be taken: `types.py`, or a second `score.py`."""
    name = f"user_{digest([file, file.read_bytes()])}"
    if name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, str(file))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
