"""Every route refuses a missing token, and gives another tenant's operator nothing.

A new route fails the first test until it is listed here. The console's routes have a walk of their own.
"""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from string import Template

from fastapi.routing import iter_route_contexts

from sayso_orchestrator.web_app import create_app
from tests.support import memory
from tests.support.stocked import SUBJECT, stocked_site

OPEN = {
    "GET /healthz",
    "GET /readyz",
    "GET /docs",
    "GET /docs/swagger-ui-bundle.js",
    "GET /docs/swagger-ui.css",
    "GET /docs/favicon-32x32.png",
    "GET /",
    "HEAD /",
    "GET /openapi.json",
    "HEAD /openapi.json",
}
WITH_THEIR_OWN_SECRET = {
    "POST /v1/hooks/claude-code",
    "GET /metrics",
    "POST /slack/events",
    "POST /v1/triggers/{tenant}/{name}",
}
FOR_OUTSIDE_AGENTS = {
    "GET /mcp",
    "HEAD /mcp",
    "POST /mcp",
    "DELETE /mcp",
    "POST /v1/calls",
    "GET /v1/calls/{call_id}",
    "POST /v1/calls/{call_id}/outcome",
}


@dataclass(frozen=True)
class Visit:
    """`$name` stands for one of the owner's ids."""

    ids: tuple[str, ...] = ()
    """For the path. With these, a stranger is told that there is no such thing."""
    query: str = ""
    body: dict | None = None
    files: dict | None = None
    shows: str | None = None
    """What the owner is shown, and a stranger is not."""


def of(*ids, **body):
    return Visit(ids, body=body or None)


IN_300_DAYS = (datetime.now(UTC) + timedelta(days=300)).isoformat()
NEW_FACT = {"subject": SUBJECT, "attribute": "voltage", "value": "110 V", "source": {"system": "erp"}}
# In an order in which the owner can make them all.
VISITS = {
    "GET /v1/runs": Visit(shows="$run"),
    "GET /v1/runs/{run_id}": of("$run"),
    "GET /v1/runs/{run_id}/events": of("$run"),
    "GET /v1/runs/{run_id}/stream": Visit(("$run",), query="wait=0", shows="run_started"),
    "GET /v1/reports/escalations": Visit(shows="order_part"),
    "GET /v1/approvals": Visit(shows="$approval"),
    "GET /v1/approvals/{approval_id}": of("$approval"),
    "GET /v1/approvals/{approval_id}/incidents": of("$approved"),
    "POST /v1/approvals/{approval_id}/incident": of("$approved", note="Wrong part"),
    "POST /v1/approvals/{approval_id}/decision": of("$approval", verdict="approve", digest="$digest"),
    "GET /v1/grants": Visit(shows="$grant"),
    "DELETE /v1/grants/{grant_id}": of("$grant"),
    # Its reply repeats the ids that it is given, so `test_approving_batches` tries another tenant's.
    "POST /v1/approvals/decisions": of(items=[{"id": "apr_0", "digest": "0", "verdict": "approve"}]),
    "GET /v1/people/me/away": Visit(shows="$delegate"),
    "PUT /v1/people/me/away": Visit(body={"delegate": "buyer", "until": IN_300_DAYS}),
    "DELETE /v1/people/me/away": Visit(),
    "GET /v1/calls": Visit(shows="$call"),
    "POST /v1/calls/{call_id}/resolve": of("$call", happened=True),
    "POST /v1/runs/{run_id}/cancel": of("$run"),
    "POST /v1/files": Visit(files={"file": ("note.txt", b"A note")}),
    "POST /v1/runs": Visit(body={"input": "Why is order 742 still open?"}),
    "GET /v1/messages": Visit(shows="$message"),
    "POST /v1/messages/{message_id}/retry": of("$message"),
    "POST /v1/messages/{message_id}/drop": of("$other_message"),
    "GET /v1/pauses": Visit(shows="close_order"),
    "POST /v1/resume": Visit(body={"tool": "close_order"}),
    "POST /v1/pause": Visit(body={"tool": "add_note"}),
    "GET /v1/fallbacks": Visit(shows="$agent"),
    "POST /v1/fallbacks/{agent}/switch": of("$agent"),
    "POST /v1/fallbacks/{agent}/restore": of("$agent"),
    "GET /v1/facts": Visit(query="q=EQ-19", shows="$fact"),
    "GET /v1/facts/history": Visit(query=f"subject={SUBJECT}", shows="$fact"),
    "GET /v1/facts/{fact_id}": of("$fact"),
    "GET /v1/facts/{fact_id}/runs": of("$fact"),
    "GET /v1/conflicts": Visit(shows="$conflict"),
    "GET /v1/conflicts/{conflict_id}": of("$conflict"),
    "POST /v1/conflicts/{conflict_id}/resolve": of("$conflict", keep="$fact"),
    "POST /v1/facts/{fact_id}/report": of("$fact"),
    "POST /v1/facts": Visit(body=NEW_FACT),
    "GET /v1/quarantines": Visit(shows="$quarantined_run"),
    "PUT /v1/quarantines/{kind}/{name}": of("run", "$run"),
    "DELETE /v1/quarantines/{kind}/{name}": of("run", "$quarantined_run"),
    "DELETE /v1/facts/{fact_id}": of("$fact"),
    "DELETE /v1/facts": Visit(query=f"subject={SUBJECT}"),
}
_CHANGED_BY_ROUTES = """
    runs calls events contents files approvals votes grants incidents facts conflicts
    quarantines pauses standings outbox actions
"""


def request_for(route, ids):
    visit, (method, path) = VISITS[route], route.split()
    path = re.sub(r"\{\w+\}", "{}", path).format(*visit.ids)
    url, body = (Template(text).substitute(ids) for text in (f"{path}?{visit.query}", json.dumps(visit.body)))
    return {"method": method, "url": url, "json": json.loads(body), "files": visit.files}


def as_operator(site, request):
    return site.deployment.http.request(
        **request, headers={"Authorization": f"Bearer {site.token('operator')}"}
    )


def rows_of(site):
    """But for the flag that the sealer lowers by itself."""
    return {
        (table, str({**row, "unsealed": None}))
        for table in _CHANGED_BY_ROUTES.split()
        for row in site.deployment.sql(f"SELECT * FROM {table} WHERE tenant = :t", t=site.name)
    }


def test_the_walk_lists_every_route():
    """From the application itself, since a route can be left out of its OpenAPI document."""
    served = {
        f"{method} {route.path}"
        for route in iter_route_contexts(create_app(runtime=None).routes)
        for method in route.methods or ["ANY"]
        if not re.match(r"/console(/|$)", route.path)
    }
    assert served == OPEN | WITH_THEIR_OWN_SECRET | FOR_OUTSIDE_AGENTS | VISITS.keys()
    for route, visit in VISITS.items():
        assert route.count("{") == len(visit.ids), route
        assert visit.ids or visit.shows or not route.startswith("GET"), route


def test_every_route_refuses_a_missing_token_and_gives_another_tenant_nothing(company, slack):
    owner, ids = stocked_site(company)
    stranger, http = company.site(memory=memory.MEMORY), company.deployment.http
    imagined = {name: f"{value[:-6]}000000" for name, value in ids.items()}
    before = rows_of(owner)
    assert as_operator(stranger, request_for("PUT /v1/people/me/away", ids)).is_success

    for route, visit in VISITS.items():
        request = request_for(route, ids)
        for headers in (
            {},
            {"Authorization": "Bearer sayso_wrong"},
            {"Authorization": owner.token("operator")},
        ):
            refusal = http.request(**request, headers=headers)
            assert (refusal.status_code, refusal.headers["content-type"]) == (
                401,
                "application/problem+json",
            ), route
        answer = as_operator(stranger, request)
        if visit.ids:
            assert answer.status_code == 404, route
            assert answer.json() == as_operator(stranger, request_for(route, imagined)).json(), route
        else:
            assert answer.is_success, route
        theirs = [*ids.values(), owner.name + '"', *([visit.shows] if visit.shows else [])]
        assert not [each for each in theirs if each in answer.text], route
    assert rows_of(owner) == before

    # The very same requests work for the owner, so none was refused for being wrong.
    for route, visit in VISITS.items():
        answer = as_operator(owner, request_for(route, ids))
        assert answer.is_success, (route, answer.text)
        assert Template(visit.shows or "").substitute(ids) in answer.text, route

    for route in OPEN:
        assert not http.request(*route.split()).is_error, route
    for route in FOR_OUTSIDE_AGENTS:
        assert http.request(*route.split()).status_code == 401, route
        assert owner.request(*route.split(), "operator").status_code == 403, route
    company.slack_site(slack)
    owner.change(
        triggers={"alert": {"secret": "only the sender's", "person": "supervisor", "input": "Hello"}}
    )
    for route in (each.format(tenant=owner.name, name="alert") for each in WITH_THEIR_OWN_SECRET):
        # Metrics are open on loopback, but not through a proxy.
        for headers in ({}, {"Authorization": f"Bearer {owner.token('operator')}"}):
            assert http.request(*route.split(), headers={"Via": "1.1 proxy", **headers}).status_code == 401, (
                route
            )
