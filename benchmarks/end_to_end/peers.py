"""The workload on LangGraph, and on Pydantic AI with DBOS, each behind one HTTP route."""

import gc
import json
import operator
import os
import runpy
import socket
import threading
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

import uvicorn
from fastapi import FastAPI
from openai import AsyncOpenAI, OpenAI
from pydantic import BaseModel, TypeAdapter

from benchmarks.end_to_end.workload import INSTRUCTIONS, MODEL

Tools = dict[str, Any]
"""Functions, by name."""

_CONNECTIONS = 8


@dataclass(frozen=True)
class Setup:
    database_url: str
    model_url: str
    api_key: str
    tools_file: str
    tool_names: list[str]


class _Question(BaseModel):
    input: str


class _State(TypedDict):
    messages: Annotated[list[Any], operator.add]


def serve(name: str, setup: Setup, listener: socket.socket) -> None:
    os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    gc.set_threshold(20_000)  # as `sayso` does
    module = runpy.run_path(setup.tools_file)
    build = _langgraph if name == "langgraph" else _pydantic_ai_dbos
    app = build(setup, {tool: module[tool] for tool in setup.tool_names})
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=600)).run([listener])


def _langgraph(setup: Setup, tools: Tools) -> FastAPI:
    """The nodes call the SDK and the tools themselves, so LangChain's wrappers cost nothing."""
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import END, START, StateGraph
    from psycopg.rows import dict_row
    from psycopg_pool import ConnectionPool

    sdk = OpenAI(base_url=setup.model_url, api_key=setup.api_key)
    adapters: dict[str, TypeAdapter[Any]] = {name: TypeAdapter(tool) for name, tool in tools.items()}
    definitions: Any = [
        {
            "type": "function",
            "function": {"name": name, "description": tools[name].__doc__, "parameters": each.json_schema()},
        }
        for name, each in adapters.items()
    ]

    def take_turn(state: _State) -> _State:
        messages: Any = [{"role": "system", "content": INSTRUCTIONS}, *state["messages"]]
        reply = sdk.chat.completions.create(model=MODEL, messages=messages, tools=definitions)
        return {"messages": [reply.choices[0].message.model_dump(exclude_none=True)]}

    def run_tools(state: _State) -> _State:
        def result(name: str, arguments: str) -> str:
            return json.dumps(adapters[name].validate_json(arguments))  # this calls the tool

        return {
            "messages": [
                {"role": "tool", "tool_call_id": call["id"], "content": result(**call["function"])}
                for call in state["messages"][-1]["tool_calls"]
            ]
        }

    graph = StateGraph(_State)
    graph.add_node("turn", take_turn)
    graph.add_node("tools", run_tools)
    graph.add_edge(START, "turn")
    graph.add_conditional_edges(
        "turn", lambda state: "tools" if "tool_calls" in state["messages"][-1] else END
    )
    graph.add_edge("tools", "turn")
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool: Any = ConnectionPool(setup.database_url, min_size=_CONNECTIONS, kwargs=options, open=True)
    PostgresSaver(pool).setup()
    # A saver holds a lock through each commit, even with a pool, so threads that shared one would queue.
    own = threading.local()

    def ask(question: _Question) -> dict[str, str]:
        if not hasattr(own, "agent"):
            own.agent = graph.compile(checkpointer=PostgresSaver(pool))
        thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
        start = {"messages": [{"role": "user", "content": question.input}]}
        return {"answer": own.agent.invoke(start, thread, durability="sync")["messages"][-1]["content"]}

    app = FastAPI()
    app.post("/v1/runs")(ask)
    return app


def _pydantic_ai_dbos(setup: Setup, tools: Tools) -> FastAPI:
    """The route calls the workflow itself, with no queue. DBOS stores a tool's result only as a step."""
    from dbos import DBOS
    from pydantic_ai import Agent
    from pydantic_ai.durable_exec.dbos import DBOSDurability
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    DBOS(
        config={
            "name": "peer",
            "system_database_url": setup.database_url,
            "application_version": "1",
            "sys_db_pool_size": _CONNECTIONS,
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )
    sdk = AsyncOpenAI(base_url=setup.model_url, api_key=setup.api_key)
    agent = Agent(
        OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=sdk)),
        name="reader",
        instructions=INSTRUCTIONS,
        tools=[DBOS.step()(tool) for tool in tools.values()],
        capabilities=[DBOSDurability()],
    )

    async def run(text: str) -> str:
        return (await agent.run(text)).output

    workflow = DBOS.workflow()(run)

    async def ask(question: _Question) -> dict[str, str]:
        return {"answer": await workflow(question.input)}

    @asynccontextmanager
    async def launched(_app: FastAPI) -> AsyncIterator[None]:
        DBOS.launch()
        yield

    app = FastAPI(lifespan=launched)
    app.post("/v1/runs")(ask)
    return app
