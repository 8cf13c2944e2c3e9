"""The MCP server behind `/mcp`. It lists an outside agent's tools, and proposes each call to them.

It keeps nothing between requests, in any revision of the protocol, so any web process can answer any request.
"""

import asyncio
import contextvars
import sys
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from sayso import jsondata
from sayso.errors import BadInput
from sayso.jsondata import Json
from sayso.models import WAIT_TOOL, OutsideAgent
from sayso.runtime import Runtime
from sayso.web.problems import explain
from sayso_orchestrator.outside.holding import settled
from sayso_orchestrator.outside.proposing import Proposal, propose
from sayso_orchestrator.outside.tools import tools_for
from sayso_orchestrator.outside.views import CallView, read_call

IDEMPOTENCY_KEY = "sayso/idempotency-key"
"""In a call's `_meta`, for the clients that cannot set a header on one call."""

_INSTRUCTIONS = (
    "Every call is checked against the company's rules, and some wait for a person's approval. "
    f"If a call answers that it is pending, call {WAIT_TOOL} with its id. If a call times out, send it again "
    "with the same arguments: a write is then still made only once. Do not work around a refusal."
)
_WAITING = types.Tool(
    name=WAIT_TOOL,
    description="Wait for a call that answered that it is pending, and get its outcome. It changes nothing.",
    input_schema={
        "type": "object",
        "properties": {"id": {"type": "string", "description": "The id of the pending call."}},
        "required": ["id"],
        "additionalProperties": False,
    },
    annotations=types.ToolAnnotations(read_only_hint=True),
)

Context = ServerRequestContext[Any, Request]


class McpServer:
    """Answers requests to `/mcp`. The caller puts the authenticated agent in each request's state."""

    def __init__(self) -> None:
        # With JSON answers, a client that hangs up does not cancel its handler, so its call is still stored.
        # `Screening` has bounded the body, by a limit that can change.
        self._manager = StreamableHTTPSessionManager(
            _server, json_response=True, stateless=True, max_request_body_size=sys.maxsize
        )
        self._is_running = asyncio.Event()
        self._task = asyncio.create_task(self._run(), context=contextvars.Context())

    @property
    def has_ended(self) -> bool:
        """Whether a fault in one of the SDK's tasks has ended them all."""
        return self._task.done()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._is_running.wait()
        await self._manager.handle_request(scope, receive, send)

    async def _run(self) -> None:
        """Keep the SDK's task group open until the event loop ends."""
        async with self._manager.run():
            self._is_running.set()
            await asyncio.Future()


async def _list_tools(context: Context, _page: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    _, runtime, agent = _caller(context)
    try:
        tools = await asyncio.to_thread(_tools_of, runtime, agent)
    except Exception as error:  # noqa: BLE001 - the SDK would send its text to the client
        raise MCPError(types.INTERNAL_ERROR, explain(error)[1]) from None
    return types.ListToolsResult(tools=[*tools, _WAITING], cache_scope="private", ttl_ms=0)


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    request, runtime, agent = _caller(context)
    try:
        if params.name == WAIT_TOOL:
            call = await asyncio.to_thread(read_call, runtime, agent, _awaited_id(params))
        else:
            call = await asyncio.to_thread(_propose, runtime, agent, _proposal(request, params))
        return _result(await settled(runtime, agent, call, agent.hold))
    except Exception as error:  # noqa: BLE001 - as above
        return types.CallToolResult(content=_blocks(explain(error)[1]), is_error=True)


def _caller(context: Context) -> tuple[Request, Runtime, OutsideAgent]:
    request = context.request
    assert request is not None  # noqa: S101 - this server is only ever reached over HTTP
    return request, request.app.state.runtime, request.state.agent


def _tools_of(runtime: Runtime, agent: OutsideAgent) -> list[types.Tool]:
    configured = runtime.config.tenants[agent.tenant_id].tools
    return [
        types.Tool(
            name=name,
            description=contract.description,
            input_schema=_without_header_marks(contract.parameters) | {"type": "object"},
            annotations=types.ToolAnnotations(read_only_hint=configured[name].effect == "read"),
        )
        for name, contract in tools_for(runtime, agent).items()
        if name in configured
    ]


def _without_header_marks(schema: Json) -> Json:
    """Drop a source's requests to copy arguments into headers. Only its own connection needs those."""
    if isinstance(schema, list):
        return [_without_header_marks(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_header_marks(value)
        for key, value in schema.items()
        if not (key == "x-mcp-header" and isinstance(value, str))
    }


def _awaited_id(params: types.CallToolRequestParams) -> str:
    call_id = (params.arguments or {}).get("id")
    if not (isinstance(call_id, str) and jsondata.is_clean(call_id)):
        raise BadInput(f"{WAIT_TOOL} needs `id`, the id that the pending call gave.")
    return call_id


def _proposal(request: Request, params: types.CallToolRequestParams) -> Proposal:
    key = (params.meta or {}).get(IDEMPOTENCY_KEY, request.headers.get("idempotency-key"))
    if not (key is None or isinstance(key, str)):
        raise BadInput(f"{IDEMPOTENCY_KEY} must be a string.")
    # As text, so that the gate's strict parser reads it. The SDK's lets NaN and NUL through.
    arguments = jsondata.compact(params.arguments or {})
    return Proposal(params.name, arguments, request.headers.get(MCP_SESSION_ID_HEADER), key)


def _propose(runtime: Runtime, agent: OutsideAgent, proposal: Proposal) -> CallView:
    tenant = runtime.config.tenants[agent.tenant_id]
    if proposal.tool in tenant.tools and tenant.runs_in_client(proposal.tool):
        raise BadInput(f"{proposal.tool} runs on the agent's own machine, so it cannot be called over MCP.")
    return propose(runtime, agent, proposal)


def _result(call: CallView) -> types.CallToolResult:
    """Answer a model in text, and a program with the same call that `/v1/calls` gives."""
    if call.status.has_result:
        text = jsondata.readable(call.result)
    elif call.status.is_open:
        text = (
            f"This call is pending. {call.reason} Call {WAIT_TOOL} with "
            f"{jsondata.spelled({'id': call.id})} to get its outcome. Do not try another way meanwhile."
        )
    else:
        text = f"{call.status.capitalize()}: {call.reason}"
    return types.CallToolResult(
        content=_blocks(text, call.note),
        structured_content=call.model_dump(mode="json"),
        is_error=not (call.status.has_result or call.status.is_open),
    )


def _blocks(*texts: str | None) -> list[types.ContentBlock]:
    return [types.TextContent(text=text) for text in texts if text is not None]


_server = Server(
    "sayso",
    version=version("sayso"),
    instructions=_INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    # No listed schema asks for headers. Without this, the SDK would list the tools before every call.
    get_tool_input_schema=lambda _: None,
)
_server.middleware.clear()  # the SDK's own tracing. Sayso traces the run instead
