"""The write guard, which keeps rollouts from changing real data. `Toolbox.send` applies it."""

from optimizer.config import ServerConfig
from optimizer.shaping.tool_result import ToolResult, text_block
from optimizer.surface.surface import Tool

_BLOCKED = "This call was not run: the tool may change data, and writes are blocked here."


def is_read_only(tool: Tool, server: ServerConfig) -> bool:
    hinted = (tool.get("annotations") or {}).get("readOnlyHint") is True
    return hinted or tool["name"] in server.read_only


def is_blocked(tool: Tool, server: ServerConfig) -> bool:
    """A tool file needs no guard, as its calls are never run."""
    return not (server.tools or server.writes == "allow" or is_read_only(tool, server))


def blocked_result() -> ToolResult:
    return ToolResult((text_block(_BLOCKED),), is_error=True, blocked=True)
