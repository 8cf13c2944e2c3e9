"""Renders a page inside the shared frame, with its badges, alarms and notices."""

import hashlib
from datetime import datetime
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

import jinja2
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from sayso.db import heartbeats, pauses, sign_ins
from sayso.jsondata import shorten
from sayso.messages import Translator
from sayso.models import Queue
from sayso.slack.blocks import visible
from sayso.times import local_time, moment
from sayso_approvals import wording
from sayso_approvals.views import count_decidable
from sayso_orchestrator import formats
from sayso_orchestrator.console.forms import Refusal, address_of
from sayso_orchestrator.console.guard import Visit, set_cookie
from sayso_orchestrator.console.language import for_templates
from sayso_orchestrator.console.names import names_of
from sayso_orchestrator.console.paging import CURSOR, cursor_name
from sayso_orchestrator.console.sessions import ROOT
from sayso_orchestrator.metrics import attention, queues

_MOST_COUNTED = 100
_STALLED = {Queue.STEPS: "No run can take a step", Queue.TOOLS: "No tool can be called"}
STATIC = Path(__file__).with_name("static")
_NOTICE_COOKIE = "sayso_notice"
# The operators' pages are not translated, so the pieces that they share with others must not be either.
_IN_ENGLISH = {f"{name}.html" for name in ("attention", "queues", "schedules", "sources", "erasure", "rules")}


class Alarm(NamedTuple):
    tone: str
    headline: str
    advice: str


def _seen(value: object) -> object:
    """Make invisible characters in a template's value visible, so that none can hide or reorder text."""
    if value is None:
        return ""
    return value if isinstance(value, Markup | int | float) else visible(str(value))


@cache
def _asset(name: str) -> str:
    return f"{ROOT}/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:12]}"


def _link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{ROOT}{quote(path)}{'?' if given else ''}{given}"


@jinja2.pass_context
def clock(context: jinja2.runtime.Context, at: int | datetime, pattern: str = "%Y-%m-%d %H:%M") -> str:
    """Write a time in the tenant's zone."""
    return local_time(moment(at) if isinstance(at, int) else at, context["zone"], pattern)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("sayso_orchestrator.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_seen,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(asset=_asset, link=_link, cursor_name=cursor_name, percent=formats.percent)
for _filter in (
    *(formats.tone, formats.words, formats.duration, formats.number, formats.usd, formats.plural),
    *(formats.as_yaml, formats.named, wording.quoted, wording.name_of, shorten, moment, clock),
):
    _templates.filters[_filter.__name__] = _filter


def bare_page(language: str, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    """Render a page without the frame, for someone who is not signed in."""
    return HTMLResponse(_templates.get_template(template).render(for_templates(language) | values), status)


def page(visit: Visit, template: str, status: int = 200, **values: object) -> HTMLResponse:
    request, actor = visit.request, visit.actor
    refusal: Refusal | None = getattr(request.state, "refusal", None)
    status = refusal.status if refusal and status == HTTPStatus.OK else status
    path, query = address_of(visit)
    parameters = dict(parse_qsl(query))
    # A refresh in another tab must not use up what this tab is about to be told.
    notice = None if "x-refresh" in request.headers else request.cookies.get(_NOTICE_COOKIE)
    unserved = queues.unserved(heartbeats.live(visit.runtime.ledger)) if actor.is_ops else []
    advice = "{} until one starts. Nothing is lost."
    alarms = [
        Alarm("bad", f"No worker serves the {queue} queue.", advice.format(_STALLED[queue]))
        for queue in unserved
    ]
    with visit.runtime.ledger.read(actor.tenant_id) as tx:
        now = moment(tx.now())
        badges = {"approvals": count_decidable(tx, visit.tenant, actor, _MOST_COUNTED)}
        if actor.is_ops:
            badges["attention"] = sum(attention.read(tx, visit.tenant).counts.values())
        if pauses.is_paused(tx):
            advice = visit.say("page_tenant_paused_advice")
            alarms.append(Alarm("wait", visit.say("page_tenant_paused", tenant=actor.tenant_id), advice))
        accounts = visit.tenant.accounts_of(actor.person)
        mine = [sign_ins.get(tx, *each) for each in accounts.items() if each[1] or actor.is_ops]
    language = "en" if template in _IN_ENGLISH else visit.tenant.language
    frame = for_templates(language) | {
        "language": visit.tenant.language,
        "content_language": language,
        "has_connections": bool(accounts),
        "awaited_sign_ins": [row.source for row in mine if moment(row.awaited_until or 0) > now],
        "actor": actor,
        "may_switch": len(visit.session.people) > 1,
        "plain": names_of(visit),
        "say": Translator(language, visit.tenant.timezone),
        "frame_say": visit.say,
        "csrf": visit.csrf,
        "typed": refusal.typed if refusal else visit.form,
        "refusal": refusal,
        "now": now,
        "zone": visit.tenant.timezone,
        "badges": badges,
        "warnings": alarms,
        "notice": notice and unquote(notice),
        "error": refusal and refusal.message,
        "is_live": request.method == "GET" and status == 200,
        "address": f"{quote(path)}?{query}",
        "sets_address": refusal is not None or request.method != "GET",
        "parameters": parameters,
        "here": partial(_with_query, path, {n: v for n, v in parameters.items() if not n.endswith(CURSOR)}),
        "turned": partial(_with_query, path, parameters),
    }
    response = bare_page(visit.tenant.language, template, status, **(frame | values))
    if notice:
        set_cookie(request, response, _NOTICE_COOKIE, "", 0)
    return response


def go_to(visit: Visit, path: str, notice: str | None = None, anchor: str = "") -> RedirectResponse:
    """Redirect after an action, so that reloading the page does not repeat it.

    If the form was on that page, its filters and its place in each list are kept.
    """
    origin, query = address_of(visit)
    kept = dict(parse_qsl(query)) if origin == path and visit.form else {}
    response = RedirectResponse(_link(path, **kept) + (anchor and f"#{anchor}"), 303)
    if notice:
        set_cookie(visit.request, response, _NOTICE_COOKIE, quote(shorten(notice, 300)), 30)
    return response


def _with_query(path: str, query: dict[str, str], /, **changes: object) -> str:
    """Return a page's address with changed parameters."""
    return _link(path, **(query | changes))
