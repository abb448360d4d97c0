"""What the proxy adds to a call."""

import asyncio
import json
import tempfile
import time
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters

from tests.support.projects import stdio_server, tool
from tests.support.proxy_client import connect, make_run

CALLS = 1000
ROWS = [{"id": n, "state": "paid", "customer": f"customer {n}", "total": n / 4} for n in range(20)]
SPEC = {
    "tools": [tool("as_it_is"), tool("as_a_table")],
    "results": {name: [{"text": json.dumps(ROWS)}] for name in ("as_it_is", "as_a_table")},
}


def rows() -> list[list[str]]:
    with tempfile.TemporaryDirectory() as home:
        make_run(Path(home), SPEC, {"as_a_table": "kind: format\nformat: table"})
        return asyncio.run(_measure(Path(home)))


async def _measure(folder: Path) -> list[list[str]]:
    """Calls over stdio, taking turns with and without the proxy."""
    command, *arguments = stdio_server(folder, SPEC)["command"]
    direct = Client(StdioServerParameters(command=command, args=arguments))
    async with direct, connect(folder) as proxy:
        ways = [(direct, "as_it_is"), (proxy, "as_it_is"), (proxy, "as_a_table")]
        times: list[list[float]] = [[] for _ in ways]
        for _ in range(CALLS):
            for (client, name), taken in zip(ways, times, strict=True):
                started = time.perf_counter()
                await client.call_tool(name, {})
                taken.append(1000 * (time.perf_counter() - started))
    alone, *through = map(median, times)
    return [
        [f"the proxy, 20 records {how}", f"adds {ms - alone:.1f} ms to {alone:.1f} ms"]
        for how, ms in zip(["as they are", "as a table"], through, strict=True)
    ]
