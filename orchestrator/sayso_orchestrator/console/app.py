"""Puts the console together. Every page but the sign-in is behind one guard."""

from http import HTTPStatus

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from sayso.runtime import Runtime
from sayso.web.problems import HANDLED, explain
from sayso_orchestrator.console.advice import AdviceDesk
from sayso_orchestrator.console.guard import Visitor, WithSecurityHeaders, signed_in
from sayso_orchestrator.console.pages import (
    approvals,
    attention,
    escalations,
    facts,
    queues,
    runs,
    signing_in,
)
from sayso_orchestrator.console.rendering import STATIC, bare_page, go_to, page
from sayso_orchestrator.console.sessions import ROOT

_guarded = APIRouter(dependencies=[Depends(signed_in)])


@_guarded.get("/")
def open_first_page(visit: Visitor) -> Response:
    return go_to(visit, "/runs")


_guarded.include_router(signing_in.leaving)
for _section in (runs, approvals, attention, queues, escalations, facts):
    _guarded.include_router(_section.router)


def mount_console(app: FastAPI, runtime: Runtime) -> None:
    console = FastAPI(openapi_url=None, redirect_slashes=False)
    console.state.runtime = runtime
    console.state.advice = AdviceDesk(runtime)
    for kind in HANDLED:
        console.add_exception_handler(kind, _as_page)
    console.include_router(signing_in.arriving)
    console.include_router(_guarded)
    console.mount("/static", StaticFiles(directory=STATIC))
    for path in ("/", ROOT):
        app.add_route(path, _to_the_console, include_in_schema=False)
    app.mount(ROOT, WithSecurityHeaders(console))


async def _to_the_console(_request: Request) -> Response:
    return RedirectResponse(f"{ROOT}/", 303)


def _as_page(request: Request, error: Exception) -> Response:
    status, detail = explain(error)
    if status == HTTPStatus.UNAUTHORIZED:
        return bare_page("signed_out.html", status, title="Sign in", detail=detail)
    title = HTTPStatus(status).phrase.capitalize() if request.method == "GET" else "That was not done"
    # The frame needs the database, which may be what has failed.
    if status < HTTPStatus.INTERNAL_SERVER_ERROR and (visit := getattr(request.state, "visit", None)):
        return page(visit, "refusal.html", status, title=title, detail=detail)
    return bare_page("failure.html", status, title=title, detail=detail)
