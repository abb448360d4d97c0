"""A real MCP server that a JSON file describes: `mcp_server.py SPEC`, or `SPEC --http`.

The file has `tools`, and may have `instructions`, `page` (tools a page), `token` (which callers
must bring) and `results`: by tool, a list of `{"arguments", "text"}` of which the first that fits
answers. `"error": true` flags the result, and `"exit": true` kills the server. Calls are logged to
`calls.jsonl` beside the file. Over HTTP it prints its port.
"""

import asyncio
import json
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from starlette.responses import Response

path = Path(sys.argv[1])
spec = json.loads(path.read_text())


async def list_tools(_context, params):
    start = int(params.cursor or 0) if params else 0
    end = start + spec.get("page", len(spec["tools"]))
    return types.ListToolsResult(
        tools=[types.Tool.model_validate(tool) for tool in spec["tools"][start:end]],
        next_cursor=str(end) if end < len(spec["tools"]) else None,
    )


async def call_tool(_context, params):
    arguments = params.arguments or {}
    with path.with_name("calls.jsonl").open("a") as log:
        print(json.dumps({"tool": params.name, "arguments": arguments}), file=log)
    results = spec.get("results", {}).get(params.name, [{"text": "done"}])
    fitting = (r for r in results if r.get("arguments", {}).items() <= arguments.items())
    result = next(fitting, {"text": "nothing found", "error": True})
    if result.get("exit"):
        os._exit(1)
    content = [types.TextContent(type="text", text=result["text"])]
    return types.CallToolResult(content=content, is_error=result.get("error", False))


server = Server(
    "planted",
    instructions=spec.get("instructions"),
    on_list_tools=list_tools,
    on_call_tool=call_tool,
)


async def over_stdio():
    if spec.get("token") not in (None, os.environ.get("TOKEN")):
        sys.exit("Error: TOKEN is wrong")
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def over_http():
    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        brought = dict(scope.get("headers", ())).get(b"authorization", b"").decode()
        refused = (
            scope["type"] == "http" and "token" in spec and brought != f"Bearer {spec['token']}"
        )
        await (Response(status_code=401) if refused else inner)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if "--http" in sys.argv:
    over_http()
else:
    asyncio.run(over_stdio())
