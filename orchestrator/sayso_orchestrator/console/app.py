"""Builds the console application, with its sign-in routes. Every other page needs a session."""

from http import HTTPStatus

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from sayso.errors import Unauthenticated
from sayso.messages import translator_in
from sayso.runtime import Runtime
from sayso.web.dependencies import CurrentRuntime
from sayso.web.problems import HANDLED, explain
from sayso_orchestrator.console import forms, guard, names, sessions
from sayso_orchestrator.console.language import language_of, translator_of
from sayso_orchestrator.console.pages import (
    approvals,
    away,
    connections,
    decisions,
    escalations,
    facts,
    grants,
    operations,
    runs,
    schedules,
    sign_on,
)
from sayso_orchestrator.console.rendering import STATIC, bare_page, go_to, page

arriving = APIRouter()

_TITLES = {403: "page_forbidden", 404: "page_missing"}
_guarded = APIRouter(dependencies=[Depends(guard.signed_in)])


@arriving.get("/sign-in")
def offer_to_sign_in(request: Request, runtime: CurrentRuntime, key: str = "") -> Response:
    """Show the sign-in form. This does not use up the link, as previews and mail scanners fetch it too."""
    if not key:
        return _signed_out(request, HTTPStatus.OK, translator_of(request)("page_no_passwords"))
    if (holder := sessions.holder_of(runtime, "link", key)) is None:
        raise _spent(request)
    present = sessions.holder_of(runtime, "session", request.cookies.get(guard.SESSION_COOKIE, ""))
    # Someone else's link must not quietly turn a visitor into them.
    replaced = present if present != holder else None
    language = runtime.config.tenants[holder.tenant_id].language
    title = translator_in(language)("page_sign_in")
    return bare_page(language, "sign_in.html", title=title, holder=holder, key=key, replaced=replaced)


@arriving.post("/sign-in")
def sign_in(request: Request, runtime: CurrentRuntime, form: guard.Form) -> Response:
    if (secret := sessions.redeem(runtime, form.get("key", ""))) is None:
        raise _spent(request)
    return guard.enter(request, secret)


@_guarded.post("/sign-out")
def sign_out(visit: guard.Visitor) -> Response:
    sessions.end(visit.runtime, visit.request.cookies[guard.SESSION_COOKIE])
    response = RedirectResponse(f"{sessions.ROOT}/sign-in", 303)
    guard.set_cookie(visit.request, response, guard.SESSION_COOKIE, "", 0)
    return response


@_guarded.get("/")
def open_first_page(visit: guard.Visitor) -> Response:
    return go_to(visit, "/runs")


for _section in (
    runs,
    decisions,
    approvals,
    away,
    grants,
    operations,
    escalations,
    facts,
    schedules,
    connections,
    sign_on,
):
    _guarded.include_router(_section.router)


def mount_console(app: FastAPI, runtime: Runtime) -> None:
    console = FastAPI(openapi_url=None, redirect_slashes=False)
    console.state.runtime = runtime
    console.state.advice = escalations.SuggestionCache(runtime)
    console.state.slack_names = names.SlackNames(runtime)
    for kind in HANDLED:
        console.add_exception_handler(kind, _as_page)
    console.include_router(arriving)
    console.include_router(sign_on.arriving)
    console.include_router(_guarded)
    console.mount("/static", StaticFiles(directory=STATIC))
    for path in ("/", sessions.ROOT):
        app.add_route(path, _to_the_console, include_in_schema=False)
    app.mount(sessions.ROOT, guard.WithSecurityHeaders(console))


async def _to_the_console(_request: Request) -> Response:
    return RedirectResponse(f"{sessions.ROOT}/", 303)


def _spent(request: Request) -> Unauthenticated:
    return Unauthenticated(translator_of(request)("page_link_spent", minutes=sessions.LINK_MINUTES))


def _signed_out(request: Request, status: int, detail: str) -> Response:
    title = translator_of(request)("page_sign_in")
    language, url = language_of(request), sign_on.start_url(request)
    return bare_page(language, "signed_out.html", status, title=title, detail=detail, sign_on_url=url)


def _general_message(request: Request, status: int) -> str | None:
    """Return the key of what to say for an error that Sayso words only in English, as the API does."""
    if status == HTTPStatus.UNPROCESSABLE_ENTITY and request.method == "GET":
        return "page_bad_address"
    return {404: "page_not_found", 405: "page_bad_address", 500: "page_fault", 503: "page_unavailable"}.get(
        status
    )


def _as_page(request: Request, error: Exception) -> Response:
    if again := forms.page_again(request, error):
        return again
    status, detail = explain(error)
    if status == HTTPStatus.UNAUTHORIZED:
        return _signed_out(request, status, detail)
    language, say = language_of(request), translator_of(request)
    title = say(_TITLES.get(status, "page_not_shown") if request.method == "GET" else "page_not_done")
    # The web framework's own words are for programmers.
    if (language != "en" or isinstance(error, HTTPException)) and (key := _general_message(request, status)):
        detail = say(key)
    if isinstance(error, RequestValidationError):
        faulty = dict.fromkeys(str(fault["loc"][1]) for fault in error.errors())
        detail = f"{say('page_bad_address')} {say('page_check_parts', names=', '.join(faulty))}"
    # The frame needs the database, which may be what has failed.
    if status < HTTPStatus.INTERNAL_SERVER_ERROR and (visit := getattr(request.state, "visit", None)):
        return page(visit, "refusal.html", status, title=title, detail=detail, error=None)
    return bare_page(language, "failure.html", status, title=title, detail=detail)
