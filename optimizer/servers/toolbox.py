"""All the configured servers as one list of tools, behind the write guard."""

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optimizer.config import Config, ServerConfig
from optimizer.errors import suggestion
from optimizer.files import digest
from optimizer.servers.toolfile import Listing, read_tool_file
from optimizer.surface.surface import Tool
from optimizer.trace import Call

if TYPE_CHECKING:
    from optimizer.servers.connection import Connection

BLOCKED = "This call was not run: the tool may change data, and writes are blocked here."
NOT_RUN = "The call was recorded. No result is available here."
_SECRET_NAME = re.compile(r"token|key|secret|password|auth|cookie|credential", re.I)
_CODE_SUFFIXES = {".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".rb", ".java", ".jar", ".sh"}


@dataclass(frozen=True)
class Server:
    name: str
    config: ServerConfig
    listing: Listing
    connection: "Connection | None"
    """None for a tool file, whose calls are never run."""

    def blocks(self, tool: Tool) -> bool:
        """The write guard."""
        return not (
            self.connection is None
            or self.config.writes == "allow"
            or tool["name"] in self.config.read_only
            or (tool.get("annotations") or {}).get("readOnlyHint") is True
        )


class Toolbox:
    def __init__(self, servers: list[Server], folder: Path) -> None:
        self.servers = servers
        self._folder = folder
        self._turn = asyncio.Lock()
        uses = Counter(tool["name"] for server in servers for tool in server.listing.tools)
        self._routes = {
            f"{server.name}__{tool['name']}" if uses[tool["name"]] > 1 else tool["name"]: (
                server,
                tool,
            )
            for server in servers
            for tool in server.listing.tools
        }
        self.tools = tuple(tool | {"name": name} for name, (_, tool) in self._routes.items())
        self.blocked = [
            name for name, (server, tool) in self._routes.items() if server.blocks(tool)
        ]

    async def call(self, name: str, arguments: dict[str, Any]) -> Call:
        if name not in self._routes:
            problem = f'There is no tool "{name}". {suggestion(name, self._routes)}'
            return Call(name, arguments, problem, is_error=True)
        server, tool = self._routes[name]
        if server.connection is None:
            return Call(name, arguments, NOT_RUN)
        if server.blocks(tool):
            return Call(name, arguments, BLOCKED, is_error=True, blocked=True)
        call = await server.connection.call(tool["name"], arguments)
        return Call(name, arguments, call.result, call.is_error)

    @asynccontextmanager
    async def fresh(self) -> AsyncIterator[None]:
        """Wraps one rollout. Where a server has a `reset`, rollouts take turns after it."""
        to_reset = [s.connection for s in self.servers if s.connection and s.config.reset]
        async with AsyncExitStack() as stack:
            if to_reset:
                await stack.enter_async_context(self._turn)
            for connection in to_reset:
                await connection.reset()
            yield

    def fingerprint(self) -> str:
        """Changes when a server may answer differently, but not when its token is rotated."""
        parts: list[object] = [self.tools, self.blocked]
        for server in self.servers:
            parts += [server.name, server.listing.version, server.config.reset]
            if live := server.connection:
                settings = {**live.env, **live.headers}.items()
                parts += [
                    live.command,
                    live.url,
                    [s for s in settings if not _SECRET_NAME.search(s[0])],
                ]
                code = [self._folder / word for word in live.command]
                if source := server.config.source:
                    code += [source, *sorted(source.rglob("*"))]
                parts += [
                    hashlib.sha256(path.read_bytes()).hexdigest()
                    for path in code
                    if path.suffix in _CODE_SUFFIXES
                    and "node_modules" not in path.parts
                    and path.is_file()
                ]
        return digest(parts)


@asynccontextmanager
async def open_toolbox(config: Config) -> AsyncIterator[Toolbox]:
    if not config.servers:
        raise config.error("[servers.main]", 'missing. Add it, with command = ["…"], url or tools.')
    async with AsyncExitStack() as stack:
        servers = [await _open(name, config, stack) for name in config.servers]
        toolbox = Toolbox(servers, config.folder)
        if not toolbox.tools:
            raise config.error(
                "servers", "no server lists a tool. Check that these are the right ones."
            )
        yield toolbox


async def _open(name: str, config: Config, stack: AsyncExitStack) -> Server:
    settings = config.servers[name]
    if settings.tools:
        return Server(name, settings, read_tool_file(settings.tools), None)

    from optimizer.servers.connection import Connection  # The SDK takes a second to import.

    connection = Connection(name, config)
    stack.push_async_callback(connection.close)
    listing = await connection.open()
    names = [tool["name"] for tool in listing.tools]
    for listed in settings.read_only:
        if listed not in names:
            problem = f'the server has no tool "{listed}". {suggestion(listed, names)}'
            raise config.error(f"servers.{name}.read_only", problem)
    return Server(name, settings, listing, connection)
