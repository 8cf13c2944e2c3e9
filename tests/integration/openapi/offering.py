"""An MCP server whose tools are those in a JSON file, read at each listing. It logs starts and calls."""

import json
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp_types import CallToolResult, TextContent, Tool

OFFERS = Path(sys.argv[1])


def note(line):
    with OFFERS.with_suffix(".log").open("a") as log:
        log.write(f"{line}\n")


class Offering(MCPServer):
    async def list_tools(self):
        return [Tool.model_validate(tool) for tool in json.loads(OFFERS.read_text())]

    async def call_tool(self, name, arguments, context=None):
        note(f"call {name} {json.dumps(arguments)}")
        return CallToolResult(content=[TextContent(type="text", text="In stock.")])


if OFFERS.with_suffix(".closed").exists():
    sys.exit("No more connections are taken.")
note("start")
Offering("offering").run()
