"""All the configured servers as one list of tools, behind the write guard."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from optimizer.config import Config, ServerConfig
from optimizer.config.secrets import SECRET_NAME, Secrets
from optimizer.errors import suggestion
from optimizer.files import digest
from optimizer.servers.tool_file import Listing, read_tool_file
from optimizer.shaping.registry import ToolAction
from optimizer.shaping.signature_edits import OtherServer
from optimizer.shaping.tool_result import ToolResult, text_block
from optimizer.surface.surface import Tool

if TYPE_CHECKING:
    from optimizer.servers.connection import Connection

BLOCKED = "This call was not run: the tool may change data, and writes are blocked here."
MAX_RESULT_CHARACTERS = 5_000_000  # More than a million tokens, which no context holds.
TOO_LARGE = f"The result is over the limit of {MAX_RESULT_CHARACTERS:,} characters. Ask for less."
NOT_RUN = "The call was recorded. No result is available here."
_CODE_SUFFIXES = {".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".rb", ".java", ".jar", ".sh"}


@dataclass(frozen=True)
class Server:
    name: str
    config: ServerConfig
    listing: Listing
    connection: "Connection | None"
    """None for a tool file, whose calls are never run."""

    def only_reads(self, tool: Tool) -> bool:
        hinted = (tool.get("annotations") or {}).get("readOnlyHint") is True
        return hinted or tool["name"] in self.config.read_only

    def blocks(self, tool: Tool) -> bool:
        """The write guard."""
        return not (
            self.connection is None or self.config.writes == "allow" or self.only_reads(tool)
        )


class Toolbox:
    def __init__(self, servers: list[Server], config: Config, stack: AsyncExitStack) -> None:
        self.servers = servers
        self._config, self._stack = config, stack
        self.turn = asyncio.Lock()
        self._others: dict[tuple[str, tuple[str, ...]], Server] = {}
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
        routes = self._routes.items()
        self.blocked = [name for name, (server, tool) in routes if server.blocks(tool)]
        self.read_only = {name for name, (server, tool) in routes if server.only_reads(tool)}
        self.instructions = "\n\n".join(filter(None, (s.listing.instructions for s in servers)))

    @cached_property
    def digests(self) -> dict[str, str]:
        return {tool["name"]: digest(tool) for tool in self.tools}

    async def send(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Behind the write guard."""
        server, tool = self._routes[name]
        if server.connection is None:
            return ToolResult((text_block(NOT_RUN),))
        if server.blocks(tool):
            return ToolResult((text_block(BLOCKED),), is_error=True, blocked=True)
        output = await server.connection.call(tool["name"], arguments, server.config.timeout)
        if len(output.shown) > MAX_RESULT_CHARACTERS:
            return ToolResult.saying(TOO_LARGE, is_error=True)
        return output

    async def relay(self, name: str, arguments: dict[str, Any], progress: Any) -> ToolResult:
        """For a proxy's client, who may write, and who decides how long to wait."""
        server, tool = self._routes[name]
        if server.connection is None:
            return ToolResult((text_block(NOT_RUN),))
        return await server.connection.call(tool["name"], arguments, None, progress)

    async def listed_again(self) -> "Toolbox":
        servers = [
            replace(s, listing=await s.connection.list_again()) if s.connection else s
            for s in self.servers
        ]
        return Toolbox(servers, self._config, self._stack)

    async def start_others(self, actions: Iterable[ToolAction]) -> None:
        """Starts each command that one of these edits would run in place of a server."""
        for key in self._wanted(actions):
            if key not in self._others:
                config = with_command(self._config, *key)
                self._others[key] = await _open(key[0], config, self._stack, strict=False)

    def under(self, actions: Iterable[ToolAction]) -> "Toolbox":
        """With the servers that these edits name. They have been started."""
        others = {key[0]: self._others[key] for key in self._wanted(actions)}
        servers = [others.get(server.name, server) for server in self.servers]
        return Toolbox(servers, self._config, self._stack) if others else self

    @property
    def other_commands(self) -> dict[str, list[str]]:
        usual = self._config.servers
        return {s.name: s.config.command or [] for s in self.servers if s.config != usual[s.name]}

    def _wanted(self, actions: Iterable[ToolAction]) -> list[tuple[str, tuple[str, ...]]]:
        return [
            (self._routes[tool][0].name, action.command)
            for tool, action in actions
            if isinstance(action, OtherServer)
        ]

    @asynccontextmanager
    async def fresh(self) -> AsyncIterator[None]:
        """Wraps one rollout. Where a server has a `reset`, rollouts take turns after it."""
        to_reset = [s.connection for s in self.servers if s.connection and s.config.reset]
        async with AsyncExitStack() as stack:
            if to_reset:
                await stack.enter_async_context(self.turn)
            for connection in to_reset:
                await connection.reset()
            yield

    def fingerprint(self) -> str:
        """Changes when a server may answer differently, but not when its token is rotated."""
        parts: list[object] = [self.tools, self.blocked]
        parts += [other.listing.tools for other in self._others.values()]
        for server in (*self.servers, *self._others.values()):
            parts += [server.name, server.listing.version, server.config.reset]
            if live := server.connection:
                settings = {**live.env, **live.headers}.items()
                parts += [
                    live.command,
                    live.url,
                    [s for s in settings if not SECRET_NAME.search(s[0])],
                ]
                parts += filter(None, [live.code])
                code = [(server.config.cwd or self._config.folder) / word for word in live.command]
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
async def open_toolbox(config: Config, strict: bool = True) -> AsyncIterator[Toolbox]:
    """Unless `strict`, `read_only` may name tools that are gone."""
    if not config.servers:
        raise config.error("[servers.main]", 'missing. Add it, with command = ["…"], url or tools.')
    async with AsyncExitStack() as stack:
        servers = [await _open(name, config, stack, strict) for name in config.servers]
        toolbox = Toolbox(servers, config, stack)
        if not toolbox.tools:
            raise config.error(
                "servers", "no server lists a tool. Check that these are the right ones."
            )
        yield toolbox


def with_command(config: Config, name: str, command: Sequence[str]) -> Config:
    changes: dict[str, Any] = {"command": list(command), "headers": {}}
    changes |= dict.fromkeys(("url", "tools", "python"))
    server = config.servers[name].model_copy(update=changes)
    return config.model_copy(update={"servers": config.servers | {name: server}})


async def _open(name: str, config: Config, stack: AsyncExitStack, strict: bool) -> Server:
    settings = config.servers[name]
    if settings.tools:
        return Server(name, settings, read_tool_file(settings.tools), None)

    from optimizer.servers.connection import Connection  # The SDK takes a second to import.

    connection = Connection(name, config)
    stack.push_async_callback(connection.close)
    listing = await connection.open()
    if Secrets.credentials_of(config).occur_in(json.dumps([listing.tools, listing.instructions])):
        raise config.error(
            f"servers.{name}",
            "its tools or instructions quote a secret from this config, which would reach the "
            "model and the report. Have the server leave it out.",
        )
    names = [tool["name"] for tool in listing.tools]
    for listed in settings.read_only if strict else ():
        if listed not in names:
            problem = f'the server has no tool "{listed}". {suggestion(listed, names)}'
            raise config.error(f"servers.{name}.read_only", problem)
    return Server(name, settings, listing, connection)
