"""The books of three invented firms, and two MCP servers over them."""
