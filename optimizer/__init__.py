"""The code of Stripback. Start reading at `search/loop.py`, or at docs/architecture.md.

The names in `__all__` are public, and are also in `stripback`. All modules here are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from optimizer.api import Run, load, run
    from optimizer.errors import InputError
    from optimizer.task import Task, Tool

__all__ = ["InputError", "Run", "Task", "Tool", "load", "run"]

_HOMES = {"InputError": "errors", "Task": "task", "Tool": "task"}


def __getattr__(name: str) -> Any:
    """Imports a name on first use, so that `stripback --help` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"optimizer.{_HOMES.get(name, 'api')}"), name)
