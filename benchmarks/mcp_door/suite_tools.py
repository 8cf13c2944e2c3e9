"""An MCP server with those of the conformance suite's tools that Sayso can pass on."""

import asyncio
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

# The suite looks for these keywords, which a gateway might drop.
_RICH_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
    "type": "object",
    "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {"type": "string"}},
    "allOf": [{"anyOf": [{"required": ["address"]}, {"required": ["phone"]}]}],
    "if": {"required": ["phone"]},
    "then": {"maxProperties": 1},
    "else": {"required": ["address"]},
    "additionalProperties": False,
}
SCHEMAS: dict[str, dict[str, Any]] = {
    "test_simple_text": {"type": "object"},
    "test_error_handling": {"type": "object"},
    "json_schema_2020_12_tool": _RICH_SCHEMA,
}


async def _list_tools(_context: object, _page: object) -> types.ListToolsResult:
    tools = [types.Tool(name=name, description=name, input_schema=schema) for name, schema in SCHEMAS.items()]
    return types.ListToolsResult(tools=tools)


async def _call_tool(_context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
    text = types.TextContent(text=f"{call.name} was called.")
    return types.CallToolResult(content=[text], is_error=call.name == "test_error_handling")


async def _serve() -> None:
    server = Server("suite", on_list_tools=_list_tools, on_call_tool=_call_tool)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(_serve())
