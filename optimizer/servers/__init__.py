"""MCP servers, tool files and Python functions as tools, with the write guard and the proxy."""
