"""Every route of the console, found by asking the application, so that a new one cannot be missed."""

import re

import pytest
from fastapi import FastAPI

from sayso_orchestrator.console.app import mount_console
from tests.integration.console.support import MARKUP, Visitor, troubled_site, words_of

CHOICES = {
    "verdict": "approve",
    "reach": "fact",
    "kind": "run",
    "automation": "trigger",
    "source": "notes",
    "issuer": "any",
}
ACTIONS = {"quarantines": "impose", "pauses": "pause", "fallbacks": "switch", "schedules": "pause"}
OPEN = ("/sign-in", "/oidc/start", "/oidc/callback")
FOR_ANYONE = re.compile(
    r"/(|sign-out|tenants|runs.*|approvals.*|away.*|grants.*|connections|escalations|conflicts.*|facts(/[^/]+(/report)?)?)"
)


def every_route():
    app = FastAPI()
    mount_console(app, None)
    paths = app.routes[-1].app.app.openapi()["paths"]
    return [
        (method.upper(), path) for path, methods in paths.items() for method in methods if path not in OPEN
    ]


@pytest.fixture
def trouble(company, model, slack):
    trouble = troubled_site(company, model, slack, f"zebra {MARKUP}")
    # The walk's form has one `name`, which is a run's id.
    trigger = {"secret": "only the sender's", "person": "supervisor", "input": "zebra <img src=x>"}
    trouble.site.change(triggers={trouble.ids["run_id"]: trigger})
    hosted = {"url": f"{trouble.site.deployment.url}/nowhere", "oauth": {"sign_in": "tenant"}}
    trouble.site.change(sources={"notes": {"mcp": hosted}})
    return trouble


def requests_about(trouble):
    """Each is well formed, so that only who sends it can be the reason for a refusal."""
    ids = trouble.ids
    form = {
        "text": "Why is order 742 still open?",
        "digest": trouble.site.pending()[0]["digest"],
        "happened": "yes",
        "keep": ids["fact_id"],
        "understood": "on",
        "name": ids["run_id"],
        "tool": "close_order",
        "agent": "helper",
        "source": "notes",
    }
    for method, route in sorted(every_route(), key=lambda each: each[1] == "/sign-out"):
        yield (
            method,
            route,
            route.format(**ids, grant_id="grant_unknown", **CHOICES, action=ACTIONS.get(route.split("/")[1])),
            form,
        )


def state_of(site):
    site.wait_until_idle()
    tables = (
        "runs",
        "calls",
        "approvals",
        "votes",
        "grants",
        "facts",
        "conflicts",
        "pauses",
        "quarantines",
        "actions",
        "automations",
        "sign_ins",
        "oauth_values",
    )
    rows = {
        name: site.deployment.sql(f"SELECT * FROM {name} WHERE tenant = :t", t=site.name) for name in tables
    }
    # An outsider's attempt on an approval is itself audited: one commit, with one event.
    rows["runs"] = [{**run, "version": run["version"] - run["last_seq"]} for run in rows["runs"]]
    # The sealer lowers `unsealed` by itself, at any moment.
    ignored = dict.fromkeys(("last_seq", "last_hash", "unsealed"))
    return {name: sorted(str({**row, **ignored}) for row in rows[name]) for name in tables}


def send(visitor, method, path, form, **changes):
    return visitor.get(path) if method == "GET" else visitor.post(path, **(form | changes))


def test_each_route_refuses_whoever_should_not_use_it(company, trouble):
    site, other = trouble.site, company.site(memory=trouble.site.config["memory"])
    operator, colleague, stranger = (
        Visitor(site, "operator"),
        Visitor(site, "colleague"),
        Visitor(other, "operator"),
    )
    nobody, before = Visitor(site, "operator"), state_of(site)
    walk = list(requests_about(trouble))
    assert len(walk) >= 30
    for method, route, path, form in walk:
        for nobody.secret in ("", "guessed", site.token("operator")):
            refused = send(nobody, method, path, form)
            assert refused.status_code == 401, route
            assert "default-src 'none'" in refused.headers["content-security-policy"]

        if method == "POST":
            for token in ("", "é", colleague.csrf):
                assert send(operator, method, path, form, csrf=token).status_code == 403, route
            for forged in ({"Origin": "https://elsewhere.example"}, {"Sec-Fetch-Site": "same-site"}):
                assert operator.post(path, forged, **form).status_code == 403, route

        foreign = send(stranger, method, path, form)
        if "_id}" in route or "quarantines" in route:
            assert foreign.status_code == 404, route
        assert foreign.status_code < 500, route
        assert "zebra" not in foreign.text, route
        assert not re.search(rf"\b{site.name}\b", foreign.text), route

        if not FOR_ANYONE.fullmatch(route):
            assert send(colleague, method, path, form).status_code == 403, route
        elif re.search(r"\{(run|approval|conflict|grant)_id\}", route):
            assert send(colleague, method, path, form).status_code in (403, 404), route
    assert state_of(site) == before


def test_what_others_wrote_stays_text_on_every_page(trouble):
    operator, buyer = Visitor(trouble.site, "operator"), Visitor(trouble.site, "buyer")
    paths = [path for method, route, path, _ in requests_about(trouble) if method == "GET" and route != "/"]
    paths += [f"/runs/{run['id']}" for run in (trouble.answered, trouble.blocked, trouble.in_doubt)]
    pages = [operator.get(path) for path in paths if not re.search("/export$|/callback/", path)]
    pages += [buyer.get("/approvals"), buyer.get(f"/approvals/{trouble.ids['approval_id']}")]
    pages += [operator.get("/runs", q=MARKUP, person=MARKUP), operator.get("/facts", q=MARKUP)]
    for page in pages:
        assert page.status_code == 200, (page.url, words_of(page))
        assert "<img src=x" not in page.text, page.url
        assert "\u202e" not in page.text, page.url
        assert page.headers["cache-control"] == "no-store"
        assert not re.search(r"""(src|href|action)="(?!/console|#|")| style=|<script>""", page.text), page.url
    assert sum("<img src=x id=planted>{{ 7*7 }}\\u202e" in words_of(page) for page in pages) >= 12


def test_bad_input_gets_a_page_that_names_the_cause(trouble):
    operator, ids = Visitor(trouble.site, "operator"), trouble.ids
    resolve = f"/calls/{ids['call_id']}/resolve"
    for response, status, cause in [
        (operator.get("/runs", cursor="x"), 422, "cursor"),
        (operator.get("/runs", status="asleep"), 422, "status"),
        (operator.get("/escalations", days="0"), 422, "days"),
        (operator.get("/queues", span="year"), 422, "span"),
        (operator.get("/nowhere"), 404, "Not found"),
        (operator.post("/runs", text=" "), 422, "question"),
        (operator.post("/runs", text="a\x00"), 422, "NUL"),
        (operator.post("/connections/sign-in", source="erp"), 404, "no such source"),
        (operator.get("/connections/notes/callback/any", state="guess", code="x"), 409, "unknown or expired"),
        (operator.post(resolve), 422, "whether it happened"),
        (operator.post(resolve, happened="yes", result="{"), 422, "JSON"),
        (operator.post("/contracts/accept", tool="close_order", digest="old"), 409, "no longer on offer"),
        (operator.post("/fallbacks/switch", agent="helper"), 422, "has no `fallback`"),
        (operator.post("/pauses/pause", tool="nothing"), 422, "no such tool"),
        (operator.post(f"/facts/{ids['fact_id']}/erase/fact"), 422, "cannot be undone"),
        (operator.post(f"/conflicts/{ids['conflict_id']}/resolve"), 422, "which fact"),
    ]:
        assert (response.status_code, response.headers["content-type"][:9]) == (status, "text/html"), cause
        assert cause in words_of(response)


def test_a_message_that_was_given_up_can_be_dropped_once(trouble):
    operator, path = Visitor(trouble.site, "operator"), f"/messages/{trouble.ids['message_id']}/drop"
    assert "not_in_channel" in operator.read("/attention")
    assert [operator.post(path).status_code for _ in range(2)] == [303, 409]
    assert "Undeliverable" not in operator.read("/attention")
