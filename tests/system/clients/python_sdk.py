"""The Python MCP SDK, as a client of `/mcp`. `test_mcp_clients.py` describes the exchange."""
# ruff: noqa: T201

import asyncio
import json
import os
import sys

from mcp import Client, MCPError
from mcp.client.oauth import BearerAuth

READ, DENIED, PURCHASE = json.loads(os.environ["CALLS"])


async def outcome(client, call, **options):
    try:
        result = await client.call_tool(call["name"], call["arguments"], **options)
    except MCPError as error:
        return str(error)
    return result.content[0].text


async def main():
    async with Client(os.environ["URL"], auth=BearerAuth(os.environ["TOKEN"]), mode=sys.argv[1]) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        outcomes = [await outcome(client, READ), await outcome(client, DENIED)]
        outcomes.append(await outcome(client, PURCHASE, read_timeout_seconds=2))  # by default it has none
        print(
            json.dumps({"revision": client.protocol_version, "tools": tools, "outcomes": outcomes}),
            flush=True,
        )
        await asyncio.to_thread(input)
        print(json.dumps(await outcome(client, PURCHASE)))


asyncio.run(main())
