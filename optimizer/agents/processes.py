"""Runs an agent's process, and kills it together with its descendants."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil


def kill_process_tree(pid: int) -> None:
    """Kills the group that `pid` leads, which has its orphans, and children that left the group."""
    children = []
    with suppress(psutil.Error):
        children = psutil.Process(pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    for child in children:
        with suppress(psutil.Error):
            child.kill()


async def run_process(command: Sequence[str], given: str, folder: Path) -> tuple[int, str, str]:
    """Returns the exit status, stdout and stderr. Files hold them, as a child may keep a pipe open.

    The command gets a temporary folder of its own, since it cannot clean up if it is killed.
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
            kill_process_tree(process.pid)
            status = await process.wait()
        for file in files:
            file.seek(0)
        return status, out.read(), err.read()
