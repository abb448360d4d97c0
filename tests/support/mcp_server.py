"""A real MCP server that a JSON file describes: `mcp_server.py SPEC`, or `SPEC --http`.

The file has `tools`, and may have `instructions`, `page` (tools a page), `token` (which callers
must bring) and `results`: by tool, a list of `{"arguments", "text"}` of which the first that fits
answers. `"error": true` flags the result, `"raise": true` makes it a protocol error, `"sleep"`
delays it by seconds, and `"exit": true` kills the server. `content` and `structured` stand in for
`text`. `progress` lists steps to report. With `resources`, by URI, it also has a prompt.

Calls are logged to `calls.jsonl` beside the file. Over HTTP it prints its port, and while a file
`status` lies beside the spec, it answers with that HTTP status, as a gateway would.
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
from mcp.shared.exceptions import MCPError
from starlette.responses import Response

path = Path(sys.argv[1])
spec = json.loads(path.read_text())


def log(**entry):
    with path.with_name("calls.jsonl").open("a") as file:
        print(json.dumps(entry), file=file)


async def list_tools(_context, params):
    spec["tools"] = json.loads(path.read_text())["tools"]
    start = int(params.cursor or 0) if params else 0
    end = start + spec.get("page", len(spec["tools"]))
    return types.ListToolsResult(
        tools=[types.Tool.model_validate(tool) for tool in spec["tools"][start:end]],
        next_cursor=str(end) if end < len(spec["tools"]) else None,
    )


async def call_tool(context, params):
    arguments = params.arguments or {}
    log(tool=params.name, arguments=arguments)
    results = spec.get("results", {}).get(params.name, [{"text": "done"}])
    fitting = (r for r in results if r.get("arguments", {}).items() <= arguments.items())
    result = next(fitting, {"text": "nothing found", "error": True})
    if result.get("exit"):
        os._exit(1)
    if result.get("raise"):
        raise MCPError(types.INTERNAL_ERROR, result["text"])
    for step in result.get("progress", ()):
        await context.session.report_progress(step, 2, "working")
    try:
        await asyncio.sleep(result.get("sleep", 0))
    except asyncio.CancelledError:
        log(cancelled=params.name)
        raise
    return types.CallToolResult(
        content=result.get("content", [{"type": "text", "text": result.get("text")}]),
        structured_content=result.get("structured"),
        is_error=result.get("error", False),
    )


async def list_resources(_context, params):
    start = int(params.cursor or 0) if params else 0
    uri = list(spec["resources"])[start]
    more = str(start + 1) if start + 1 < len(spec["resources"]) else None
    return types.ListResourcesResult(
        resources=[types.Resource(uri=uri, name=uri)], next_cursor=more
    )


async def read_resource(_context, params):
    if params.uri not in spec["resources"]:
        raise MCPError(types.INVALID_PARAMS, "no such resource")
    text = types.TextResourceContents(uri=params.uri, text=spec["resources"][params.uri])
    return types.ReadResourceResult(contents=[text])


async def list_prompts(_context, _params):
    return types.ListPromptsResult(prompts=[types.Prompt(name="greet")])


async def get_prompt(_context, params):
    content = types.TextContent(type="text", text=f"Greet {params.arguments['whom']}.")
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])


EXTRAS = {
    "on_list_resources": list_resources,
    "on_read_resource": read_resource,
    "on_list_prompts": list_prompts,
    "on_get_prompt": get_prompt,
}
server = Server(
    "planted",
    instructions=spec.get("instructions"),
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    **(EXTRAS if "resources" in spec else {}),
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
        gateway = path.with_name("status")
        status = 401 if refused else gateway.exists() and int(gateway.read_text())
        await (Response(status_code=status) if status else inner)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if "--http" in sys.argv:
    over_http()
else:
    asyncio.run(over_stdio())
