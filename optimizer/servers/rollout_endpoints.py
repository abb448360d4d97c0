"""One HTTP server on loopback, on which each rollout gets addresses of its own."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from optimizer.servers.http_server import listen, serving


class Endpoints:
    """Each URL holds a secret, so neither a web page nor another user's process can guess it."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._apps: dict[str, ASGIApp] = {}

    @contextmanager
    def host(self, app: ASGIApp) -> Iterator[str]:
        """Serves the app and yields its URL. The app sees only the path after that."""
        secret = secrets.token_hex(16)
        self._apps[secret] = app
        try:
            yield f"http://127.0.0.1:{self._port}/{secret}"
        finally:
            del self._apps[secret]

    @asynccontextmanager
    async def host_mcp(self, server: Server[Any]) -> AsyncIterator[str]:
        sessions = StreamableHTTPSessionManager(server, json_response=True)
        ready, release = asyncio.Event(), asyncio.Event()

        async def hold() -> None:
            """Runs in its own task, or the SDK would wrap the rollout's errors in a group."""
            async with sessions.run():
                ready.set()
                await release.wait()

        holder = asyncio.create_task(hold())
        try:
            await ready.wait()
            with self.host(sessions.handle_request) as address:
                yield f"{address}/mcp"
        finally:
            release.set()
            await holder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        secret, slash, rest = scope["path"][1:].partition("/")
        app = self._apps.get(secret) or Response(status_code=404)
        await app({**scope, "path": slash + rest}, receive, send)


@asynccontextmanager
async def open_endpoints() -> AsyncIterator[Endpoints]:
    with listen("127.0.0.1", 0) as listener:
        endpoints = Endpoints(listener.getsockname()[1])
        async with serving(endpoints, listener):
            yield endpoints
