"""Serves `erp_tools.py` over MCP. Like the common SDKs, it answers `isError` for any exception."""

import sys
from types import SimpleNamespace

import erp_tools
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("erp")
context = SimpleNamespace(settings={"folder": sys.argv[1]}, person=None, idempotency_key=None)


@server.tool()
def order_part(order_id: str, part_id: str, quantity: int = 1) -> dict[str, object]:
    try:
        return erp_tools.order_part(context, order_id, part_id, quantity)
    except Exception as error:
        raise ToolError(str(error)) from error


@server.tool()
def find_purchase(order_id: str, part_id: str) -> dict[str, object] | None:
    try:
        return erp_tools.find_purchase(context, order_id, part_id)
    except Exception as error:
        raise ToolError(str(error)) from error


server.run()
