"""The readers of clients' configs. To add one, write its `Reader` and list it here."""

from pathlib import Path
from typing import Any

from optimizer.config.loading import read_toml
from optimizer.config.mcp_client_configs.base import Reader
from optimizer.config.mcp_client_configs.claude import ClaudeReader
from optimizer.config.mcp_client_configs.codex import CodexReader
from optimizer.config.mcp_client_configs.gemini import GeminiReader
from optimizer.config.mcp_client_configs.opencode import OpenCodeReader
from optimizer.config.mcp_client_configs.vscode import VSCodeReader
from optimizer.errors import InputError
from optimizer.files import parse_json, read_text

# The first that finds servers reads the file. Claude's keys are everyone's, so it comes last.
READERS: tuple[type[Reader[Any]], ...] = (
    CodexReader,
    GeminiReader,
    VSCodeReader,
    OpenCodeReader,
    ClaudeReader,
)


def reader_of(path: Path) -> Reader[Any]:
    if path.suffix.lower() == ".toml":
        data = read_toml(path)
    else:
        data = parse_json(read_text(path, "the agent's config"), path, comments=True)
    for kind in READERS if isinstance(data, dict) else ():
        if (reader := kind(path, data)).entries():
            return reader
    raise InputError(
        f'{path}: it has no "mcpServers", "servers", "mcp" or [mcp_servers] with a server in it. '
        "Give an MCP client config."
    )
