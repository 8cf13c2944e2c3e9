"""An agent of the OpenAI Agents SDK, with its default time-out of 5 s. Its model chooses the calls."""
# ruff: noqa: T201

import asyncio
import json
import os

from agents import Agent, Runner, ToolCallOutputItem, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp

set_tracing_disabled(True)


def describe(_, error):
    """By default the SDK says only that there was an error, so a time-out would look like any other."""
    return f"{error} {error.__cause__}"


async def outcomes(agent, request):
    run = await Runner.run(agent, request)
    outputs = [item.output for item in run.new_items if isinstance(item, ToolCallOutputItem)]
    return [output["text"] if isinstance(output, dict) else str(output) for output in outputs]


async def main():
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    address = {"url": os.environ["URL"], "headers": headers}
    async with MCPServerStreamableHttp(address, failure_error_function=describe) as sayso:
        agent = Agent(name="Buyer", model="stand-in", mcp_servers=[sayso])
        tools = [tool.name for tool in await sayso.list_tools()]
        print(json.dumps({"tools": tools, "outcomes": await outcomes(agent, "Order the part.")}), flush=True)
        await asyncio.to_thread(input)
        print(json.dumps(*await outcomes(agent, "Try again.")))


asyncio.run(main())
