"""Plain functions as a read-only MCP server on stdio."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from .generate import data_folder, version


class ToolError(Exception):
    """Its text goes to the agent, flagged as an error."""


def serve(
    name: str,
    instructions: str | None,
    tools: Sequence[dict[str, Any]],
    functions: Mapping[str, Callable[..., str]],
) -> None:
    """Each tool has `name`, `description`, `properties` and `required`."""
    listed = {tool["name"]: _listed(**tool) for tool in tools}

    def answer(tool: str, arguments: dict[str, Any]) -> str:
        if tool not in listed:
            raise ToolError(f"There is no tool {tool}. Use one of: {', '.join(listed)}.")
        validator = Draft202012Validator(listed[tool].input_schema)
        if fault := best_match(validator.iter_errors(arguments)):
            place = "".join(f"{step}: " for step in fault.path)
            raise ToolError(f"{place}{fault.message}. Correct the arguments and call again.")
        return functions[tool](**arguments)

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(listed.values()))

    async def call(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            # In a thread, so that one slow query does not hold up the other rollouts.
            text = await asyncio.to_thread(answer, params.name, params.arguments or {})
        except ToolError as error:
            return _result(str(error), is_error=True)
        return _result(text, is_error=False)

    async def run() -> None:
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())

    server = Server(
        name,
        version=version(),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call,
    )
    data_folder()  # Now, so that no rollout's latency includes it.
    asyncio.run(run())


def _listed(
    name: str, description: str, properties: dict[str, Any], required: Sequence[str] = ()
) -> types.Tool:
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return types.Tool(
        name=name,
        description=description,
        input_schema=schema | {"additionalProperties": False},
        annotations=types.ToolAnnotations(read_only_hint=True),
    )


def _result(text: str, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)], is_error=is_error
    )
