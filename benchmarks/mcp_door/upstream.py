"""The MCP server behind every gateway. Its one tool does nothing."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("erp", log_level="ERROR")


@server.tool()
async def read_order(order_id: int) -> dict[str, str]:
    """Read a work order."""
    return {"order": f"order-{order_id}", "status": "open"}


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]), json_response=True)
