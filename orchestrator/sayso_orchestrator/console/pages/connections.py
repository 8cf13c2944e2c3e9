"""The page on which people sign in to hosted MCP servers, and to which those servers send them back."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fastapi import APIRouter, Response

from sayso.config.tools import McpServer
from sayso.db import sign_ins
from sayso.db.paging import page_of
from sayso.errors import Conflict, Forbidden, NotFound
from sayso.models.run import OPS_ROLE
from sayso.sign_in_waits import PAGE
from sayso_orchestrator.console.forms import note_refusal
from sayso_orchestrator.console.guard import SESSION_COOKIE, Visit, Visitor
from sayso_orchestrator.console.paging import window
from sayso_orchestrator.console.rendering import go_to, page
from sayso_workers.sources.base import SourceUnavailable

if TYPE_CHECKING:
    from sayso_workers.sources.mcp.sign_in import Account

router = APIRouter(prefix="/connections")


@router.get("")
def list_connections(visit: Visitor) -> Response:
    return _page(visit)


@router.post("/sign-in")
def start_sign_in(visit: Visitor) -> Response:
    source = visit.field("source")
    try:
        url = _account(visit, source).start_sign_in(_session(visit))
    except SourceUnavailable as error:
        return _failure(visit, source, error)
    # A link, since the console's policy lets no form lead to another site. The visitor also sees where to.
    return page(visit, "connecting.html", source=source, url=url, host=urlsplit(url).netloc)


@router.get("/{source}/callback/{issuer}")
def finish_sign_in(visit: Visitor, source: str, issuer: str) -> Response:
    """The one GET that acts. Its `state` works once, and only in the session that began the sign-in."""
    url = f"{_callback(visit, source)}/{issuer}?{visit.request.url.query}"
    try:
        _account(visit, source).finish_sign_in(url, _session(visit), visit.actor.person)
    except SourceUnavailable as error:
        return _failure(visit, source, error)
    return go_to(visit, "/connections", visit.say("page_connected", source=source))


@router.post("/sign-out")
def disconnect(visit: Visitor) -> Response:
    source = visit.field("source")
    try:
        revoked = _account(visit, source, visit.field("person")).sign_out(visit.actor.person)
    except SourceUnavailable as error:
        return _failure(visit, source, error)
    messages = {
        True: "page_disconnected",
        False: "page_disconnected_unrevoked",
        None: "page_not_connected_now",
    }
    notice = visit.say(messages[revoked], source=source)
    return go_to(visit, "/connections", notice)


def _account(visit: Visit, source: str, person: str = "") -> "Account":
    """Return the account that the visitor's runs use. Only operators get the tenant's or another's."""
    declared, actor = visit.tenant.sources.get(source), visit.actor
    account = declared.account_of(person or actor.person) if declared else None
    if declared is None or account is None or not isinstance(declared.mcp, McpServer):
        raise NotFound("There is no such source to sign in to.")
    if account != actor.person and not actor.is_ops:
        raise Forbidden(visit.say("page_needs_role", role=OPS_ROLE))
    from sayso_workers.sources.mcp.sign_in import Account  # the SDK takes a second to import

    return Account(visit.runtime, actor.tenant_id, source, account, declared.mcp, _callback(visit, source))


def _callback(visit: Visit, source: str) -> str:
    settings, here = visit.runtime.settings, visit.request.url
    address = settings.address if settings.public_url else f"{here.scheme}://{here.netloc}"
    return f"{address}{PAGE}/{source}/callback"


def _session(visit: Visit) -> str:
    return visit.runtime.keys.digest("oauth session", visit.request.cookies[SESSION_COOKIE])


def _failure(visit: Visit, source: str, error: SourceUnavailable) -> Response:
    note_refusal(visit, Conflict(visit.say("page_connection_failed", source=source, cause=error)))
    return _page(visit)


def _page(visit: Visit) -> Response:
    actor, own, others = visit.actor, [], []
    with visit.runtime.ledger.read(actor.tenant_id) as tx:
        for source, declared in visit.tenant.sources.items():
            if (account := declared.account_of(actor.person)) is not None:
                own.append(sign_ins.get(tx, source, account))
            if account and actor.is_ops:
                others += [row for row in sign_ins.in_force(tx, source) if row.account not in ("", account)]
    shown = page_of(others, window(visit, "others"))
    # It also stands at the callback's address, to which no form may lead back.
    return page(visit, "connections.html", own=own, others=shown, address="/connections")
