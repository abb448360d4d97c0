"""An MCP server that forwards to the configured servers and applies a run's edits."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import uvicorn
from mcp import Client, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from optimizer.errors import Outage
from optimizer.servers.connection import all_pages
from optimizer.servers.edited_tools import EditedTools
from optimizer.shaping.shaper import Upstream

T = TypeVar("T")

_SHUTDOWN_SECONDS = 3  # A client may hold its stream open for ever.


class Proxy:
    def __init__(
        self,
        edited_tools: EditedTools,
        refresh: Callable[[], Awaitable[EditedTools]] | None = None,
        send: Upstream | None = None,
    ) -> None:
        """`refresh` lists the upstream tools again. With `send`, calls go through that."""
        self._edited_tools, self._refresh, self._send = edited_tools, refresh, send

    async def server(self, instructions: str) -> Server[Any]:
        handlers: dict[str, Any] = {}
        if await self._clients("resources"):
            handlers["on_list_resources"] = self._list_resources
            handlers["on_list_resource_templates"] = self._list_templates
            handlers["on_read_resource"] = self._read_resource
        if await self._clients("prompts"):
            handlers["on_list_prompts"] = self._list_prompts
            handlers["on_get_prompt"] = self._get_prompt
        if await self._clients("completions"):
            handlers["on_completion"] = self._complete
        return Server(
            "stripback",
            instructions=instructions or None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=lambda name: self._edited_tools.shaper.input_schema(name),
            **handlers,
        )

    async def _list_tools(self, _context: Any, _params: Any) -> types.ListToolsResult:
        if self._refresh:
            self._edited_tools = await self._refresh()
        return types.ListToolsResult.model_validate({"tools": self._edited_tools.shaper.tools})

    async def _call_tool(self, context: Any, params: types.CallToolRequestParams) -> Any:
        wants_progress = (context.meta or {}).get("progress_token") is not None
        progress = context.session.report_progress if wants_progress else None

        upstream = partial(self._edited_tools.toolbox.send_unguarded, progress=progress)
        send = self._send or partial(self._edited_tools.shaper.call, upstream=upstream)
        try:
            output = await send(params.name, params.arguments or {})
        except Outage as outage:
            raise MCPError(types.INTERNAL_ERROR, str(outage)) from None
        if output.error_code is not None:
            raise MCPError(output.error_code, output.shown)
        result = {"content": output.blocks, "isError": output.is_error, "_meta": output.meta}
        if output.structured is not None:
            result["structuredContent"] = output.structured
        return types.CallToolResult.model_validate(result)

    async def _list_resources(self, _context: Any, _params: Any) -> types.ListResourcesResult:
        pages = await self._pages("resources", Client.list_resources)
        return types.ListResourcesResult(resources=[x for page in pages for x in page.resources])

    async def _list_templates(self, _context: Any, _params: Any) -> Any:
        pages = await self._pages("resources", Client.list_resource_templates)
        found = [template for page in pages for template in page.resource_templates]
        return types.ListResourceTemplatesResult(resource_templates=found)

    async def _list_prompts(self, _context: Any, _params: Any) -> types.ListPromptsResult:
        pages = await self._pages("prompts", Client.list_prompts)
        return types.ListPromptsResult(prompts=[x for page in pages for x in page.prompts])

    async def _read_resource(self, _context: Any, params: types.ReadResourceRequestParams) -> Any:
        return await self._first("resources", lambda client: client.read_resource(params.uri))

    async def _get_prompt(self, _context: Any, params: types.GetPromptRequestParams) -> Any:
        return await self._first("prompts", lambda c: c.get_prompt(params.name, params.arguments))

    async def _complete(self, _context: Any, params: types.CompleteRequestParams) -> Any:
        argument, known = params.argument.model_dump(), params.context and params.context.arguments
        return await self._first(
            "completions", lambda c: c.complete(params.ref, argument, known or None)
        )

    async def _clients(self, capability: str) -> list[Client]:
        connections = (server.connection for server in self._edited_tools.toolbox.servers)
        clients = [await connection.client() for connection in connections if connection]
        return [c for c in clients if getattr(c.server_capabilities, capability) is not None]

    async def _pages(self, capability: str, listing: Callable[..., Awaitable[Any]]) -> list[Any]:
        pages = []
        for client in await self._clients(capability):
            try:
                async for page in all_pages(partial(listing, client)):
                    pages.append(page)
            except MCPError as error:
                if error.code != types.METHOD_NOT_FOUND:
                    raise
        return pages

    async def _first(self, capability: str, ask: Callable[[Client], Awaitable[T]]) -> T:
        """Returns the answer of the first server that gives no error."""
        *others, last = await self._clients(capability)
        for client in others:
            with suppress(MCPError):
                return await ask(client)
        return await ask(last)


async def over_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


async def over_http(server: Server[Any], listener: socket.socket, host: str) -> None:
    """On a loopback host the SDK also refuses requests that name another, as web pages can send."""
    app = server.streamable_http_app(host=host)
    config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
    await uvicorn.Server(config).serve([listener])
    await asyncio.sleep(0)  # A signal that stopped it is raised again, and arrives here.
