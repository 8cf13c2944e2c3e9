"""Single sign-on: the way to the provider and back, and switching between a person's tenants.

An attempt stores nothing. Its state, nonce and PKCE verifier are keyed digests of a secret in the browser's
cookie, so any web process can finish it, and only for the browser that began it.
"""

import asyncio
import hmac
import secrets
from urllib.parse import quote, unquote, urlencode

import structlog
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from sayso.config.oidc import Oidc
from sayso.errors import NotFound, Unauthenticated
from sayso.jsondata import shorten
from sayso.runtime import Runtime
from sayso.web.dependencies import CurrentRuntime
from sayso_orchestrator.console import guard, oidc, sessions
from sayso_orchestrator.console.language import translator_of
from sayso_orchestrator.console.rendering import page
from sayso_orchestrator.console.sessions import ROOT

log = structlog.get_logger()

arriving = APIRouter(prefix="/oidc")
router = APIRouter()

_ATTEMPT_SECONDS = 15 * 60
_LONGEST_PATH = 500


def start_url(request: Request) -> str | None:
    """Return the link that signs on and comes back to this page, or None without `oidc`."""
    runtime = request.app.state.runtime
    if runtime.config.oidc is None:
        return None
    path = quote(request.scope["path"])
    is_page = request.method == "GET" and not path.startswith((f"{ROOT}/oidc/", f"{ROOT}/sign-in"))
    query = request.url.query
    back = f"?{urlencode({'to': f'{path}?{query}' if query else path})}" if is_page else ""
    # The public address, since the cookie must be set on the host that the provider returns to.
    return f"{runtime.settings.address}{ROOT}/oidc/start{back}"


@arriving.get("/start")
async def start(request: Request, runtime: CurrentRuntime, to: str = "") -> Response:
    provider, secret = _provider(request, runtime), secrets.token_urlsafe(32)
    attempt = _attempt(runtime, provider, secret)
    try:
        response = RedirectResponse(await oidc.authorization_url(provider, attempt), 303)
    except oidc.ProviderFailed:
        raise _refusal(request, "page_sign_on_failed") from None
    cookie = f"{secret}.{quote(to, safe='') if len(to) <= _LONGEST_PATH else ''}"
    guard.set_cookie(request, response, _cookie_name(attempt.state), cookie, _ATTEMPT_SECONDS)
    return response


@arriving.get("/callback")
async def finish(
    request: Request, runtime: CurrentRuntime, state: str = "", code: str = "", error: str = ""
) -> Response:
    provider = _provider(request, runtime)
    secret, _, to = request.cookies.get(_cookie_name(state), "").partition(".")
    attempt = _attempt(runtime, provider, secret)
    if not secret or not hmac.compare_digest(state.encode(), attempt.state.encode()):
        raise _refusal(request, "page_sign_on_stale")
    if error or not code:
        log.warning("the sign-on provider refused", reason=shorten(error, 100))
        raise _refusal(request, "page_sign_on_declined")
    try:
        identity = await oidc.identify(provider, attempt, code)
    except oidc.ProviderFailed:
        raise _refusal(request, "page_sign_on_failed") from None
    if identity.email is None:
        raise _refusal(request, "page_sign_on_unverified")
    session = await asyncio.to_thread(
        sessions.sign_on, runtime, provider.issuer, identity.email, identity.groups
    )
    if session is None:
        raise _refusal(request, "page_sign_on_unlisted", email=shorten(identity.email, 254))
    path = unquote(to) if unquote(to).startswith(f"{ROOT}/") else f"{ROOT}/"
    response = await asyncio.to_thread(guard.enter, request, session, path)
    guard.set_cookie(request, response, _cookie_name(state), "", 0)
    return response


@router.get("/tenants")
def list_tenants(visit: guard.Visitor) -> Response:
    return page(visit, "tenants.html", people=visit.session.people, is_live=False)


@router.post("/tenants")
def switch_tenant(visit: guard.Visitor) -> Response:
    if (secret := sessions.switch(visit.runtime, visit.session, visit.field("tenant"))) is None:
        raise NotFound(visit.say("page_not_found"))
    return guard.enter(visit.request, secret)


def _provider(request: Request, runtime: Runtime) -> Oidc:
    if (provider := runtime.config.oidc) is None:
        raise _refusal(request, "page_sign_on_absent")
    return provider


def _attempt(runtime: Runtime, provider: Oidc, secret: str) -> oidc.Attempt:
    values = (
        runtime.keys.digest(f"oidc {use}", provider.issuer, secret) for use in ("state", "nonce", "verifier")
    )
    return oidc.Attempt(f"{runtime.settings.address}{ROOT}/oidc/callback", *values)


def _cookie_name(state: str) -> str:
    """Name a cookie for each attempt, so that two tabs can sign on at once."""
    return f"sayso_sign_on_{state[:12]}"


def _refusal(request: Request, message: str, **values: str) -> Unauthenticated:
    return Unauthenticated(translator_of(request)(message, **values))
