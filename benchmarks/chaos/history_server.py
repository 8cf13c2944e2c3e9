"""The ERP's `read_history` as a stdio MCP server. Its argument is the ERP's port."""

import json
import sys
from contextlib import closing
from http.client import HTTPConnection

from mcp.server.mcpserver import MCPServer

server = MCPServer("history")


@server.tool()
def read_history(order_id: str, page: int = 0) -> str:
    """One page of a work order's notes."""
    body = json.dumps({"order_id": order_id, "page": page})
    with closing(HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=60)) as connection:
        connection.request("POST", "/read_history", body, {"X-Process": "0"})
        return connection.getresponse().read().decode()


if __name__ == "__main__":
    server.run()
