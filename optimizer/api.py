"""The Python API: start a run, and load its result into plain functions."""

import asyncio
import json
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from optimizer.agents.tools import as_tools
from optimizer.config import CONFIG_NAME, load_config
from optimizer.errors import InputError
from optimizer.files import digest
from optimizer.models.dialect import Dialect
from optimizer.review.proxy_file import ProxyFile
from optimizer.review.result import Result
from optimizer.servers.front import carry_over
from optimizer.servers.functions import Functions
from optimizer.shaping.shaper import Shaper
from optimizer.task import Tool

Function = Callable[..., Any]


class Run:
    """A run's folder. Get one from `run` or `load`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.result: dict[str, Any] = json.loads(Result.read(folder).model_dump_json())
        """As in `result.json`."""

    @property
    def verdict(self) -> str:
        return str(self.result["verdict"])

    @property
    def prompt(self) -> str:
        """The optimized system prompt, with the servers' instructions and the skills."""
        return self._shipping().prompt

    def tools(self, functions: Iterable[Function] | Mapping[str, Function]) -> list[Tool]:
        """The functions with this run's text and edits. No write guard stands before them."""
        shipping = self._shipping()
        try:
            given = Functions(functions)
        except ValueError as error:
            raise InputError(f"{error}.") from None
        changed = [t["name"] for t in given.tools if shipping.upstream.get(t["name"]) != digest(t)]
        tools, actions = carry_over(given.tools, changed, shipping.tools, shipping.actions())
        for name in changed:
            problem = "has changed" if name in shipping.upstream else "is new"
            warnings.warn(f"{name} {problem} since the run, so it stays as it is.", stacklevel=2)
        shaper = Shaper(tools, actions, shipping.read_only)
        return as_tools(Dialect(shaper.tools), partial(shaper.call, upstream=given.call))

    def _shipping(self) -> ProxyFile:
        if self.verdict == "regressed":
            problem = f"The verdict of {self.folder} is regressed. Read its report before you ship."
            warnings.warn(problem, stacklevel=3)
        return ProxyFile.read(self.folder)


def run(
    config: str | os.PathLike[str] = CONFIG_NAME, *, out: str | os.PathLike[str] | None = None
) -> Run:
    """As `stripback run`. Progress goes to the logger "stripback"."""
    from optimizer.jobs import run as job  # An app that only loads a run need not wait for these.
    from optimizer.jobs.progress import LoggedProgress

    loaded, progress = load_config(Path(config)), LoggedProgress(logging.getLogger("stripback"))
    return Run(asyncio.run(job.run(loaded, None if out is None else Path(out), progress))[1])


def load(folder: str | os.PathLike[str]) -> Run:
    return Run(Path(folder))
