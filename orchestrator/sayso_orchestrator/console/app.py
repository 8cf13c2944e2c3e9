"""Builds the console application, with its sign-in routes. Every other page needs a session."""

from http import HTTPStatus

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from sayso.errors import Unauthenticated
from sayso.runtime import Runtime
from sayso.web.dependencies import CurrentRuntime
from sayso.web.problems import HANDLED, explain
from sayso_orchestrator.console import guard, sessions
from sayso_orchestrator.console.pages import (
    approvals,
    away,
    decisions,
    escalations,
    facts,
    grants,
    operations,
    runs,
    schedules,
)
from sayso_orchestrator.console.rendering import STATIC, bare_page, go_to, page

arriving = APIRouter()

_SPENT = f"This link has been used, or is more than {sessions.LINK_MINUTES} minutes old."
_guarded = APIRouter(dependencies=[Depends(guard.signed_in)])


@arriving.get("/sign-in")
def offer_to_sign_in(request: Request, runtime: CurrentRuntime, key: str = "") -> Response:
    """Show the sign-in form. This does not use up the link, as previews and mail scanners fetch it too."""
    if not key:
        return bare_page("signed_out.html", title="Sign in", detail="The console has no passwords.")
    if (holder := sessions.holder_of(runtime, "link", key)) is None:
        raise Unauthenticated(_SPENT)
    present = sessions.holder_of(runtime, "session", request.cookies.get(guard.SESSION_COOKIE, ""))
    # Someone else's link must not quietly turn a visitor into them.
    replaced = present if present != holder else None
    return bare_page("sign_in.html", title="Sign in", holder=holder, key=key, replaced=replaced)


@arriving.post("/sign-in")
def sign_in(request: Request, runtime: CurrentRuntime, form: guard.Form) -> Response:
    if (secret := sessions.redeem(runtime, form.get("key", ""))) is None:
        raise Unauthenticated(_SPENT)
    if earlier := request.cookies.get(guard.SESSION_COOKIE):
        sessions.end(runtime, earlier)
    response = RedirectResponse(f"{sessions.ROOT}/", 303)
    guard.set_cookie(request, response, guard.SESSION_COOKIE, secret, sessions.SESSION_SECONDS)
    return response


@_guarded.post("/sign-out")
def sign_out(visit: guard.Visitor) -> Response:
    sessions.end(visit.runtime, visit.request.cookies[guard.SESSION_COOKIE])
    response = RedirectResponse(f"{sessions.ROOT}/sign-in", 303)
    guard.set_cookie(visit.request, response, guard.SESSION_COOKIE, "", 0)
    return response


@_guarded.get("/")
def open_first_page(visit: guard.Visitor) -> Response:
    return go_to(visit, "/runs")


for _section in (runs, decisions, approvals, away, grants, operations, escalations, facts, schedules):
    _guarded.include_router(_section.router)


def mount_console(app: FastAPI, runtime: Runtime) -> None:
    console = FastAPI(openapi_url=None, redirect_slashes=False)
    console.state.runtime = runtime
    console.state.advice = escalations.SuggestionCache(runtime)
    for kind in HANDLED:
        console.add_exception_handler(kind, _as_page)
    console.include_router(arriving)
    console.include_router(_guarded)
    console.mount("/static", StaticFiles(directory=STATIC))
    for path in ("/", sessions.ROOT):
        app.add_route(path, _to_the_console, include_in_schema=False)
    app.mount(sessions.ROOT, guard.WithSecurityHeaders(console))


async def _to_the_console(_request: Request) -> Response:
    return RedirectResponse(f"{sessions.ROOT}/", 303)


def _as_page(request: Request, error: Exception) -> Response:
    status, detail = explain(error)
    if status == HTTPStatus.UNAUTHORIZED:
        return bare_page("signed_out.html", status, title="Sign in", detail=detail)
    title = HTTPStatus(status).phrase.capitalize() if request.method == "GET" else "That was not done"
    # The frame needs the database, which may be what has failed.
    if status < HTTPStatus.INTERNAL_SERVER_ERROR and (visit := getattr(request.state, "visit", None)):
        return page(visit, "refusal.html", status, title=title, detail=detail)
    return bare_page("failure.html", status, title=title, detail=detail)
