"""`/mcp`, the door for outside agents that speak MCP. This module decides who may come in."""

import asyncio
from collections.abc import Callable
from urllib.parse import urlsplit

from fastapi import APIRouter, Request
from starlette.datastructures import State
from starlette.types import ASGIApp, Receive, Scope, Send

from sayso.errors import Forbidden
from sayso.web.dependencies import agent_caller


class _Door:
    """Checks the sender, and leaves the whole exchange to the MCP SDK."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _check_origin(request := Request(scope))
        request.state.agent = await agent_caller(request)
        state = request.app.state
        if not _has_running_server(state):
            build = await asyncio.to_thread(_import_server)
            if not _has_running_server(state):  # another request may have been first
                state.mcp_server = build()
        await state.mcp_server(scope, receive, send)


router = APIRouter()
router.add_route("/mcp", _Door(), methods=["GET", "POST", "DELETE"], include_in_schema=False)  # type: ignore[arg-type]


def _check_origin(request: Request) -> None:
    """Refuse another site's web page. `Host` proves nothing, as that site can point its own name at us."""
    address = urlsplit(request.app.state.runtime.settings.address.lower())
    if any(
        sent.lower() != f"{address.scheme}://{address.netloc}" for sent in request.headers.getlist("origin")
    ):
        raise Forbidden("A web page may use /mcp only from Sayso's own address, SAYSO_PUBLIC_URL.")


def _has_running_server(state: State) -> bool:
    return hasattr(state, "mcp_server") and not state.mcp_server.has_ended


def _import_server() -> Callable[[], ASGIApp]:
    """Import the MCP SDK at the first request, since it takes half a second and 30 MB."""
    from sayso_orchestrator.outside.mcp_server import McpServer

    return McpServer
