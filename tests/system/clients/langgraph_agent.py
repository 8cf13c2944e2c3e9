"""A LangGraph graph. Its purchase times out and interrupts it, and the resumed node runs from its start."""
# ruff: noqa: T201

import asyncio
import json
import operator
import os
from typing import Annotated, TypedDict

from langchain_mcp_adapters.client import MultiServerMCPClient
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

READ, DENIED, PURCHASE = json.loads(os.environ["CALLS"])
THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict):
    outcomes: Annotated[list[str], operator.add]


async def main():
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    client = MultiServerMCPClient(
        {"sayso": {"transport": "http", "url": os.environ["URL"], "headers": headers}}
    )
    tools = {tool.name: tool for tool in await client.get_tools()}

    async def outcome(call):
        message = await tools[call["name"]].ainvoke(
            {"type": "tool_call", "id": "1", "args": call["arguments"]}
        )
        return message.text

    async def look(state):
        return {"outcomes": [await outcome(READ), await outcome(DENIED)]}

    async def buy(state):
        try:
            return {"outcomes": [await asyncio.wait_for(outcome(PURCHASE), 5)]}
        except TimeoutError:
            interrupt("The purchase timed out.")

    graph = StateGraph(State).add_sequence([look, buy]).add_edge(START, "look").compile(InMemorySaver())
    state = await graph.ainvoke({"outcomes": []}, THREAD)
    outcomes = [*state["outcomes"], state["__interrupt__"][0].value]
    print(json.dumps({"tools": list(tools), "outcomes": outcomes}), flush=True)
    state = await graph.ainvoke(Command(resume=await asyncio.to_thread(input)), THREAD)
    print(json.dumps(state["outcomes"][-1]))


asyncio.run(main())
