"""Protects every console page: checks the session, refuses forged forms, and sets security headers."""

import asyncio
import hmac
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders, UploadFile
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso import jsondata
from sayso.config.model import Tenant
from sayso.errors import BadInput, Forbidden, Unauthenticated
from sayso.messages import Translator, translator_for
from sayso.models import Actor
from sayso.models.run import OPS_ROLE
from sayso.runtime import Runtime
from sayso.web.dependencies import CurrentRuntime
from sayso_orchestrator.console import sessions
from sayso_orchestrator.console.language import translator_of
from sayso_orchestrator.console.sessions import ROOT
from sayso_orchestrator.runs.uploads import MOST_FILES

SESSION_COOKIE = "sayso_session"
ASK_PATH = f"{ROOT}/runs"
"""Takes the only form that may hold files."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class Visit:
    """One request by someone who is signed in."""

    request: Request
    runtime: Runtime
    session: sessions.Session
    csrf: str
    form: dict[str, str]

    @property
    def actor(self) -> Actor:
        return self.session.actor

    @property
    def tenant(self) -> Tenant:
        return self.runtime.config.tenants[self.actor.tenant_id]

    @property
    def files(self) -> list[UploadFile]:
        return list(self.request.state.files)

    @property
    def say(self) -> Translator:
        return translator_for(self.runtime.config, self.actor.tenant_id)

    def field(self, name: str) -> str:
        return self.form.get(name, "")


class WithSecurityHeaders:
    """Adds security headers to every response, including error pages and static files."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # A file's address holds its digest. A page holds people's data.
                headers["Cache-Control"] = "max-age=86400" if "etag" in headers else "no-store"
            await send(message)

        await self.app(scope, receive, send_with_headers)


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    public_url = request.app.state.runtime.settings.public_url or ""
    secure = request.url.scheme == "https" or public_url.lower().startswith("https:")
    # Lax, so that a link from Slack opens signed in. No GET acts for its visitor.
    response.set_cookie(name, value, seconds, path=ROOT, secure=secure, httponly=True, samesite="lax")


def enter(request: Request, secret: str, path: str = f"{ROOT}/") -> Response:
    """Give the browser a new session, and end the one that it had."""
    if earlier := request.cookies.get(SESSION_COOKIE):
        sessions.end(request.app.state.runtime, earlier)
    response = RedirectResponse(path, 303)
    set_cookie(request, response, SESSION_COOKIE, secret, sessions.SESSION_SECONDS)
    return response


async def _form(request: Request, runtime: CurrentRuntime) -> AsyncIterator[dict[str, str]]:
    if request.method == "GET":
        yield {}
        return
    if not _is_from_here(request, runtime):
        raise Forbidden(translator_of(request)("page_forged"))
    takes_files = request.scope["path"] == ASK_PATH
    if takes_files:  # a stranger's upload is not even received
        request.state.session = await asyncio.to_thread(_session, request, runtime)
    async with request.form(max_files=MOST_FILES if takes_files else 0) as sent:
        parts = sent.multi_items()
        # Browsers send every line break as CRLF, and a nameless file where none was chosen.
        form = {name: value.replace("\r\n", "\n") for name, value in parts if isinstance(value, str)}
        request.state.files = [value for _, value in parts if not isinstance(value, str) and value.filename]
        if not all(map(jsondata.is_clean, form.values())):
            raise BadInput(translator_of(request)("page_unclean"))
        yield form


def _is_from_here(request: Request, runtime: Runtime) -> bool:
    """Return whether a form came from the console's own origin. Sign-in has no CSRF token, only this."""
    if (site := request.headers.get("sec-fetch-site")) is not None:
        return site in ("same-origin", "none")
    # Over plain HTTP, browsers send only this.
    if (origin := request.headers.get("origin")) is None:
        return True
    ours = {request.headers.get("host"), urlsplit(runtime.settings.public_url or "").netloc or None}
    return origin.partition("://")[2] in ours


Form = Annotated[dict[str, str], Depends(_form)]


def _session(request: Request, runtime: Runtime) -> sessions.Session:
    secret = request.cookies.get(SESSION_COOKIE, "")
    if not secret or (session := sessions.find(runtime, secret)) is None:
        raise Unauthenticated(translator_of(request)("page_signed_out"))
    return session


def signed_in(request: Request, runtime: CurrentRuntime, form: Form) -> Visit:
    session = getattr(request.state, "session", None) or _session(request, runtime)
    csrf = runtime.keys.digest("csrf", session.secret)
    visit = request.state.visit = Visit(request, runtime, session, csrf, form)
    if request.method != "GET" and not hmac.compare_digest(visit.field("csrf").encode(), visit.csrf.encode()):
        raise Forbidden(translator_of(request)("page_forged"))
    return visit


Visitor = Annotated[Visit, Depends(signed_in)]


async def _operator(visit: Visitor) -> Visit:
    if not visit.actor.is_ops:
        raise Forbidden(visit.say("page_needs_role", role=OPS_ROLE))
    return visit


Operator = Annotated[Visit, Depends(_operator)]
