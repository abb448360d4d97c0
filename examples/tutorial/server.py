"""A small MCP server whose descriptions say more than an agent needs. See docs/tutorial.md."""

from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import Field

server = MCPServer(
    "shop",
    instructions="This server gives access to the shop. It was written by the platform team. "
    "Most questions take one call. Think step by step, and be concise.",
)
tool = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
NUMBER = "The number of the order. Order numbers are padded with zeros to six digits."


@tool
def get_order(number: Annotated[str, Field(description=NUMBER)]):
    """Looks up one order. An order belongs to one customer. Old orders stay available."""
    is_known = number.isdigit() and len(number) == 6
    return f"with courier{int(number)}" if is_known else "nothing found"


@tool
def get_invoice(invoice: Annotated[str, Field(description="The reference of the invoice.")]):
    """Fetches an invoice. Invoices are issued monthly. Amounts are in cents. Tax is included."""
    return invoice.removeprefix("F") + "00"


@tool
def get_refund(reference: str):
    """Shows a refund. Refunds take a week."""
    return "none"


if __name__ == "__main__":
    server.run()
