"""Agents' processes, which end with all that they have started."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil


def end_process(pid: int) -> None:
    """`pid` leads a process group of its own. A child may have left that, or lost its parent."""
    children = []
    with suppress(psutil.Error):
        children = psutil.Process(pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    for child in children:
        with suppress(psutil.Error):
            child.kill()


async def output_of(command: Sequence[str], given: str, folder: Path) -> tuple[int, str, str]:
    """Its exit status, output and errors. Files hold them, as a child could keep a pipe open.

    It gets a temporary folder of its own, since a command that is killed cannot tidy up.
    """
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="stripback-", ignore_cleanup_errors=True)
        environment = os.environ | {"TMPDIR": stack.enter_context(scratch)}
        stdin, out, err = files = [
            stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace"))
            for _ in range(3)
        ]
        stdin.write(given)
        stdin.seek(0)
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=stdin,
            stdout=out,
            stderr=err,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        try:
            await process.wait()
        finally:
            end_process(process.pid)
            status = await process.wait()
        for file in files:
            file.seek(0)
        return status, out.read(), err.read()
