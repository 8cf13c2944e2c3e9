"""Signing in to a hosted MCP server, with real workers and a real authorization server."""

import html
import json
import multiprocessing
import re
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest
from mcp.client.oauth import issuer_hash

from sayso.runtime import Runtime
from sayso_workers.sources.base import Succeeded
from sayso_workers.sources.pool import SourcePool
from tests.fakes.providers import call, say
from tests.integration.console.support import Visitor, words_of
from tests.integration.sources import support
from tests.integration.sources.remote import serving
from tests.support.waiting import eventually
from tests.system.sign_in.hosted import Hosted, authorization_server, consent

READ = {"source": "notes", "effect": "read", "untrusted_text": False}
TOOLS = {"whoami": READ, "audit": READ, "note": READ | {"effect": "write", "key": "title", "key_ttl": "1d"}}


@pytest.fixture(scope="module")
def issuer():
    with authorization_server() as address:
        yield address


@pytest.fixture
def hosted(issuer):
    with serving(Hosted(issuer)) as server:
        yield server


def settings(hosted, sign_in):
    source = {"mcp": {"url": hosted.url, "oauth": {"sign_in": sign_in}}}
    return {"sources": {"notes": source}, "tools": TOOLS, "agents": {"helper": {"tools": list(TOOLS)}}}


def begin(visitor):
    page = visitor.post("/connections/sign-in", page="/connections", source="notes")
    assert page.status_code == 200, words_of(page)
    assert 'data-address="/console/connections"' in page.text  # or Back would have to send the form again
    return html.unescape(re.search(r'href="(http[^"]+)"', page.text)[1])


def come_back(visitor, callback):
    return visitor.get(callback.partition("/console")[2])


def connect(visitor, login):
    page = come_back(visitor, consent(begin(visitor), login))
    assert page.status_code == 303, words_of(page)


def ask_who(deployment_settings, tenant_id):
    with closing(Runtime.open(deployment_settings)) as runtime, closing(SourcePool(runtime)) as pool:
        return support.call(pool.get(runtime.config, tenant_id, "notes"), "whoami")


def in_channel(slack):
    return " ".join(message.all_text for message in slack.everything_in("C01"))


def latest_result(model):
    return json.dumps(model.requests[-1].body["messages"][-1])


def test_each_person_signs_in_for_themselves_and_nothing_crosses_over(company, model, hosted):
    site = company.site(**settings(hosted, "person"))
    supervisor, colleague, operator = (
        Visitor(site, name) for name in ("supervisor", "colleague", "operator")
    )

    # Nobody has signed in, so even the tools are unknown. The wait uses none of the run's two minutes.
    model.script(call("whoami", {}), call("note", {"title": "pump"}), say("Done."))
    first = site.reaches(site.start(), "waiting")
    (event,) = site.events(first, "sign_in_requested")
    assert (event["person"], urlsplit(event["url"]).path) == (
        "supervisor",
        "/console/connections",
    )
    assert "waits for a sign-in" in supervisor.read(f"/runs/{first['id']}")
    assert "needs a sign-in to notes" in supervisor.read("/runs")
    assert "needs a sign-in" not in colleague.read("/runs")
    site.deployment.move_clock(150)

    url = begin(supervisor)
    query = parse_qs(urlsplit(url).query)
    assert (query["resource"], query["code_challenge_method"]) == ([hosted.url], ["S256"])
    callback = consent(url, "sue")
    for other in (colleague, operator, Visitor(site, "supervisor")):
        assert come_back(other, callback).status_code == 409
    assert hosted.issued == []
    assert come_back(supervisor, callback).status_code == 303
    first = site.finished(first)
    assert (first["stop_reason"], hosted.notes) == ("accepted", [("sue", "pump")])
    assert site.deployment.sql("SELECT private FROM runs WHERE id = :id", id=first["id"])[0]["private"]

    # The colleague waits for a sign-in of their own, and is not given the supervisor's result.
    model.script(call("whoami", {}), call("note", {"title": "pump"}), say("Done."))
    second = site.reaches(site.start(person="colleague"), "waiting")
    assert [each["status"] for each in second["calls"]] == ["held"]
    connect(colleague, "carl")
    assert [each["status"] for each in site.finished(second)["calls"]] == ["succeeded", "failed"]
    told = json.dumps(model.requests[-1].body)
    assert "carl, with Bearer [redacted]" in told
    assert "Conflict" in told
    assert not re.search(r"\bsue\b", told)
    assert hosted.notes == [("sue", "pump")]

    tables = ("oauth_values", "sign_ins", "contents", "events", "actions")
    stored = [site.deployment.sql(f"SELECT * FROM {name} WHERE tenant = :t", t=site.name) for name in tables]
    everywhere = f"{stored} {company.log} {[request.body for request in model.requests]}"
    tokens = [answer[kind] for answer in hosted.issued for kind in ("access_token", "refresh_token")]
    assert len(tokens) == 4
    assert not [token for token in tokens if token in everywhere]

    assert "supervisor" not in colleague.read("/connections")
    assert colleague.post("/connections/sign-out", source="notes", person="supervisor").status_code == 403
    assert operator.post("/connections/sign-out", source="notes", person="supervisor").status_code == 303
    assert [hosted.about(token)["active"] for token in tokens] == [False, False, True, True]
    assert "Not connected" in supervisor.read("/connections")
    assert "already" in supervisor.post("/connections/sign-out", source="notes").cookies["sayso_notice"]

    # A call gives up after a day, and is never sent under somebody else's sign-in, or under none.
    model.script(call("note", {"title": "valve"}), say("It failed."))
    third = site.reaches(site.start(), "waiting")
    site.deployment.move_clock(24 * 3600)
    assert site.finished(third)["calls"][0]["status"] == "failed"
    assert "supervisor has to sign in to notes" in latest_result(model)
    assert hosted.notes == [("sue", "pump")]


def test_an_operator_signs_in_for_the_tenant_and_again_when_the_server_asks(company, model, slack, hosted):
    slack.add_user("U09")
    slack.allowed_hosts.add(urlsplit(company.deployment.url).hostname)  # the console's own
    site = company.slack_site(slack, **settings(hosted, "tenant"))
    # This client is registered by hand.
    callback = f"{site.deployment.url}/console/connections/notes/callback/{issuer_hash(hosted.issuer)}"
    wanted = {"redirect_uris": [callback], "grant_types": ["authorization_code", "refresh_token"]}
    client = httpx2.post(f"{hosted.issuer}/reg", json=wanted, trust_env=False).json()
    oauth = {"issuer": hosted.issuer, **{key: client[key] for key in ("client_id", "client_secret")}}
    site.change(sources={"notes": {"mcp": {"oauth": oauth}}})
    operator = Visitor(site, "operator")
    for action in ("sign-in", "sign-out"):
        assert Visitor(site, "colleague").post(f"/connections/{action}", source="notes").status_code == 403
    connect(operator, "robot")
    assert hosted.about(hosted.issued[0]["access_token"])["client_id"] == client["client_id"]

    # Several workers find the token rejected. Spending the refresh token twice would revoke the grant.
    hosted.rejected.add(hosted.issued[0]["access_token"])
    hosted.rejects_together = threading.Barrier(2, timeout=60)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        outcomes = list(processes.map(ask_who, [site.deployment.settings] * 2, [site.name] * 2))
    assert outcomes == [Succeeded("robot, with Bearer [redacted]")] * 2
    assert [answer["grant"] for answer in hosted.issued] == ["authorization_code", "refresh_token"]

    # A 401 after the write: neither the SDK nor a model that tries again sends it a second time unasked.
    hosted.fails_next_note = True
    model.script(call("note", {"title": "pump"}), call("note", {"title": "pump"}))
    site.start()
    site.pending()
    assert "HTTP 401" in latest_result(model)
    assert hosted.notes == [("robot", "pump")]

    # A tool needs one more scope. The asker is told in Slack, and the next sign-in asks for that scope.
    model.script(call("audit", {}), say("All is in order."))
    slack.mention("U01", "Is all in order?")
    eventually(lambda: "An operator has to sign in to notes" in in_channel(slack), "the notice")
    assert "/console/connections|Connections>" in in_channel(slack)
    assert "asks for a new sign-in" in operator.read("/connections")
    connect(operator, "robot")
    eventually(lambda: "All is in order." in in_channel(slack), "the answer")
    assert "All is in order." in latest_result(model)


def test_a_refused_refresh_holds_the_call_for_a_new_sign_in_also_over_sse(company, model, issuer):
    with serving(Hosted(issuer, speaks_sse=True)) as hosted:
        site = company.site(**settings(hosted, "tenant"))
        operator = Visitor(site, "operator")
        connect(operator, "robot")
        hosted.loses_session = True
        model.script(call("whoami", {}), say("Done."))
        assert site.finished(site.start())["calls"][0]["status"] == "succeeded"

        # The authorization server revokes the whole grant when it sees a used refresh token.
        first = hosted.issued[0]
        client_id = hosted.about(first["access_token"])["client_id"]
        form = {
            "grant_type": "refresh_token",
            "refresh_token": first["refresh_token"],
            "client_id": client_id,
        }
        statuses = [httpx2.post(f"{issuer}/token", data=form, trust_env=False).status_code for _ in range(2)]
        assert statuses == [200, 400]
        model.script(call("whoami", {}), say("Done."))
        run = site.start()
        eventually(lambda: site.events(run, "sign_in_requested"), "the request to sign in")
        connect(operator, "second")
        assert site.finished(run)["calls"][0]["status"] == "succeeded"
        assert "second, with Bearer [redacted]" in latest_result(model)
        assert first["refresh_token"] not in company.log

        # A stream that the server had to cut as it stopped would leak inside the SDK.
        gone = {"sources": {"notes": None}, "tools": dict.fromkeys(TOOLS)}
        site.change(**gone, agents={"helper": {"tools": ["read_order"]}})
        eventually(lambda: hosted.open_requests == 0, "the streams to be closed")


def let_grace_pass(site, hosted):
    query = "SELECT subject FROM work WHERE tenant = :t AND task = 'sayso.revoke_sign_in'"
    eventually(lambda: site.deployment.sql(query, t=site.name), "the job")
    assert still_active(hosted)[-1]
    site.deployment.move_clock(600)
    eventually(lambda: not site.deployment.sql(query, t=site.name), "the job's end")


def still_active(hosted):
    return [hosted.about(answer["refresh_token"])["active"] for answer in hosted.issued]


def test_tokens_are_revoked_after_their_person_has_left(company, hosted):
    site = company.site(sources=settings(hosted, "person")["sources"])
    connect(Visitor(site, "supervisor"), "sue")
    connect(Visitor(site, "colleague"), "carl")
    site.change(people={"colleague": None})
    let_grace_pass(site, hosted)
    assert still_active(hosted) == [True, False]
    accounts = site.deployment.sql("SELECT account FROM sign_ins WHERE tenant = :t", t=site.name)
    assert [row["account"] for row in accounts] == ["supervisor"]


def test_tokens_are_revoked_after_their_source_has_moved_or_gone(company, hosted, issuer):
    site = company.site(sources=settings(hosted, "tenant")["sources"])
    operator = Visitor(site, "operator")
    connect(operator, "old")
    with serving(Hosted(issuer)) as moved:
        site.change(sources={"notes": {"mcp": {"url": moved.url}}})
        eventually(
            lambda: parse_qs(urlsplit(begin(operator)).query)["resource"] == [moved.url], "the new address"
        )
        connect(operator, "new")
        let_grace_pass(site, hosted)
        assert still_active(hosted) == [False, True]
        assert "Connected by operator" in operator.read("/connections")

        site.change(sources={"notes": None})
        let_grace_pass(site, hosted)
        assert still_active(hosted) == [False, False]
    stored = site.deployment.sql("SELECT key FROM oauth_values WHERE tenant = :t", t=site.name)
    assert not [row for row in stored if re.search("tokens/|grant/", row["key"])]
    assert site.deployment.sql("SELECT * FROM sign_ins WHERE tenant = :t", t=site.name) == []
