"""Stripback finds the fewest instructions that an agent's tools need.

This is the public Python API. Its code is in `optimizer`, which offers the same names.
"""

from typing import TYPE_CHECKING

import optimizer

__all__ = ["InputError", "Run", "Task", "Tool", "load", "run"]

if TYPE_CHECKING:
    from optimizer import InputError, Run, Task, Tool, load, run
else:

    def __getattr__(name: str) -> object:
        """Imports a name on first use, so that `import stripback` is instant."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(optimizer, name)
