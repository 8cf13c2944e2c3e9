"""A server of the Python SDK 1.6.0, which exits on a method that it does not know."""

import os
from pathlib import Path

from mcp.server.fastmcp import FastMCP

with Path("starts").open("a") as starts:
    starts.write("x")
server = FastMCP("early")


@server.tool()
def pid() -> str:
    return str(os.getpid())


server.run()
