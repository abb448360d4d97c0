"""Calls a tool through one edit, with a fixed result in place of a server."""

import asyncio

from optimizer.shaping.registry import read_action
from optimizer.shaping.shaper import Shaper
from optimizer.shaping.tool_result import ToolResult
from tests.support.projects import tool

ROWS = [{"id": n, "name": f"customer {n}"} for n in range(1, 301)]
TABLE, LIMIT = {"kind": "format", "format": "table"}, {"kind": "limit", "tokens": 100}


def shaper_with(edit, schema=None):
    listed = tool("t")
    listed["inputSchema"] |= {"properties": {"p": schema}, "$defs": {"Text": {"type": "string"}}}
    return Shaper([listed], [("t", read_action(edit))], ["t"])


def edited_texts(edit, output, **arguments):
    async def upstream(*_):
        return output if isinstance(output, ToolResult) else ToolResult.from_text(output)

    return asyncio.run(shaper_with(edit).call("t", arguments, upstream)).texts
