"""Runs `measure` or `apply` in the background for a page of the review app."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass
class Job:
    """A command in its own process, so that it loads the user's code as that is now."""

    command: str
    arguments: list[str]
    output: str = ""
    status: int | None = None
    task: asyncio.Task[None] = field(init=False)

    def __post_init__(self) -> None:
        self.task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        process = await asyncio.create_subprocess_exec(
            *[sys.executable, "-P", "-X", "utf8", "-m", "stripback", self.command, *self.arguments],
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,  # A Ctrl-C that reached it twice would cut its tidying short.
        )
        assert process.stdout
        said = b""
        try:
            while chunk := await process.stdout.read(4096):
                said += chunk
                self.output = said.decode(errors="replace")
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.communicate()
            raise
        self.status = await process.wait()
