"""`/mcp`, the door for outside agents that speak MCP. This module decides who may come in."""

from functools import cache
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from sayso.errors import Forbidden
from sayso.web.dependencies import AgentCaller, CurrentRuntime


async def _check_origin(request: Request, runtime: CurrentRuntime) -> None:
    """Refuse another site's web page. `Host` proves nothing, as that site can point its own name at us."""
    address = urlsplit(runtime.settings.address.lower())
    if any(
        sent.lower() != f"{address.scheme}://{address.netloc}" for sent in request.headers.getlist("origin")
    ):
        raise Forbidden("A web page may use /mcp only from Sayso's own address, SAYSO_PUBLIC_URL.")


router = APIRouter(include_in_schema=False, dependencies=[Depends(_check_origin)])


@router.api_route("/mcp", methods=["GET", "POST", "DELETE"])
async def speak_mcp(request: Request, agent: AgentCaller) -> Response:
    request.state.agent = agent
    return _AnsweredBy(_server() if _server.cache_info().currsize else await run_in_threadpool(_server))


@cache
def _server() -> ASGIApp:
    """Import the MCP SDK at the first request, since it takes half a second and 30 MB."""
    from sayso_orchestrator.outside.mcp_server import serve

    return serve


class _AnsweredBy(Response):
    """Leaves the whole exchange to another application."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)
