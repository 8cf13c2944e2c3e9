"""Signing in with a link, and out again."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from sayso.errors import Unauthenticated
from sayso.web.auth import CurrentRuntime
from sayso_orchestrator.console import sessions
from sayso_orchestrator.console.guard import SESSION_COOKIE, Form, Visitor, set_cookie
from sayso_orchestrator.console.rendering import bare_page
from sayso_orchestrator.console.sessions import LINK_MINUTES, ROOT, SESSION_SECONDS

arriving = APIRouter()
leaving = APIRouter()

_SPENT = f"This link has been used, or is more than {LINK_MINUTES} minutes old."


@arriving.get("/sign-in")
def offer_to_sign_in(request: Request, runtime: CurrentRuntime, key: str = "") -> Response:
    """It uses nothing up, since previews and mail scanners fetch links too."""
    if not key:
        return bare_page("signed_out.html", title="Sign in", detail="The console has no passwords.")
    if (holder := sessions.holder_of(runtime, "link", key)) is None:
        raise Unauthenticated(_SPENT)
    present = sessions.holder_of(runtime, "session", request.cookies.get(SESSION_COOKIE, ""))
    # Someone else's link must not quietly turn a visitor into them.
    replaced = present if present != holder else None
    return bare_page("sign_in.html", title="Sign in", holder=holder, key=key, replaced=replaced)


@arriving.post("/sign-in")
def sign_in(request: Request, runtime: CurrentRuntime, form: Form) -> Response:
    if (secret := sessions.redeem(runtime, form.get("key", ""))) is None:
        raise Unauthenticated(_SPENT)
    if earlier := request.cookies.get(SESSION_COOKIE):
        sessions.end(runtime, earlier)
    response = RedirectResponse(f"{ROOT}/", 303)
    set_cookie(request, response, SESSION_COOKIE, secret, SESSION_SECONDS)
    return response


@leaving.post("/sign-out")
def sign_out(visit: Visitor) -> Response:
    sessions.end(visit.runtime, visit.request.cookies[SESSION_COOKIE])
    response = RedirectResponse(f"{ROOT}/sign-in", 303)
    set_cookie(visit.request, response, SESSION_COOKIE, "", 0)
    return response
