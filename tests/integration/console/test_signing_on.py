"""What holds once the provider has vouched for an address: sessions, tenants, and roles from groups."""

import json
import re
from contextlib import closing

import pytest

from sayso.db import sign_on_groups
from sayso.runtime import Runtime
from sayso_orchestrator.console import sessions
from tests.integration.console.support import Visitor, words_of
from tests.support.approving import bought, park

ANA = "ana@example.com"
GROUPS = {"groups": {"Buyers": "purchasing", "Admins": "ops"}}


@pytest.fixture
def site(company):
    provider = {"client_id": "sayso", "client_secret": "never sent", "groups_claim": "groups"}
    company.change(oidc={"issuer": f"{company.deployment.url}/no-provider", **provider})
    return company.site(people={"colleague": {"email": ANA}}, oidc=GROUPS)


def sign_on(site, *groups):
    with closing(Runtime.open(site.deployment.settings)) as runtime:
        return Visitor(site, None, secret=sessions.sign_on(runtime, runtime.config.oidc.issuer, ANA, groups))


def test_a_groups_role_holds_in_its_own_tenant_until_the_next_sign_on_or_for_twelve_hours(company, site):
    south = company.site(people={"buyer": {"email": ANA}}, oidc={"groups": {"South admins": "ops"}})

    def is_ops(tenant=site, person="colleague"):
        return tenant.request("GET", "/v1/pauses", person).is_success

    assert not is_ops()
    first = sign_on(site, "Admins", "ops")
    assert (first.get("/queues").status_code, is_ops(), is_ops(south, "buyer")) == (200, True, False)
    sign_on(site, "admins", "South admins")
    assert (first.get("/queues").status_code, is_ops(), is_ops(south, "buyer")) == (403, False, True)

    sign_on(site, "Admins")
    site.change(people={"colleague": {"email": "heir@example.com"}})
    assert not is_ops()
    site.change(people={"colleague": {"email": ANA}}, oidc={"groups": {"Admins": None}})
    assert not is_ops()
    site.change(oidc=GROUPS)
    assert is_ops()
    site.deployment.move_clock(12 * 3600)
    assert not is_ops()


def test_a_vote_by_a_groups_member_counts_only_while_they_are_in_it(site, model):
    site.change(approvers={"default": {"quorum": 2}})
    run, approval = park(site, model)
    assert site.decide(approval, person="colleague").status_code in (403, 404)
    sign_on(site, "Buyers")
    assert site.run(run)["waiting_for"][0]["people"] == ["buyer", "colleague"]
    assert site.decide(approval, person="colleague").is_success
    sign_on(site)
    assert site.decide(approval).json()["status"] == "pending"
    assert not bought(site)


def test_only_a_signed_on_session_switches_and_that_neither_extends_it_nor_keeps_its_forms(company, site):
    south, foreign = company.site(people={"buyer": {"email": ANA}}), company.site()
    by_link, visitor = Visitor(site, "colleague"), sign_on(site)
    assert south.name not in by_link.read("/tenants")
    assert by_link.post("/tenants", tenant=south.name).status_code == 404
    assert visitor.post("/tenants", tenant=foreign.name).status_code == 404

    site.deployment.move_clock(11 * 3600)
    moved = Visitor(south, None, secret=visitor.post("/tenants", tenant=south.name).cookies["sayso_session"])
    assert f"buyer {south.name}" in moved.read("/runs")
    assert visitor.get("/runs").status_code == 401
    assert moved.post("/runs", csrf=visitor.csrf, text="Meant for the first tenant").status_code == 403
    site.deployment.move_clock(3600)
    assert moved.get("/runs").status_code == 401


def test_a_session_ends_with_its_address_or_its_provider(company, site):
    visitor = sign_on(site)
    site.change(people={"colleague": {"email": None}, "operator": {"email": ANA}})
    assert visitor.get("/runs").status_code == 401
    visitor = sign_on(site)
    company.change(oidc={"issuer": f"{site.deployment.url}/another"})
    assert visitor.get("/runs").status_code == 401


def test_a_session_ends_when_the_variable_that_names_its_provider_changes(company, site, monkeypatch):
    company.change(oidc={"issuer": "${TEST_ISSUER}"})
    monkeypatch.setenv("TEST_ISSUER", f"{site.deployment.url}/first")
    with closing(Runtime.open(site.deployment.settings)) as runtime:
        secret = sessions.sign_on(runtime, runtime.config.oidc.issuer, ANA, ())
        assert sessions.find(runtime, secret)
        monkeypatch.setenv("TEST_ISSUER", f"{site.deployment.url}/second")
        assert sessions.find(runtime, secret) is None
        monkeypatch.delenv("TEST_ISSUER")
        assert sessions.find(runtime, secret) is None
    company.change(oidc={"issuer": f"{site.deployment.url}/no-provider"})


def test_each_way_in_is_in_the_trail_of_its_tenant(company, site):
    south = company.site(people={"buyer": {"email": ANA}})

    def ways_into(tenant):
        query = "SELECT person, data FROM actions WHERE tenant = :t AND type = 'console_signed_in'"
        rows = site.deployment.sql(f"{query} ORDER BY at, id", t=tenant.name)
        return [(row["person"], json.loads(row["data"])) for row in rows]

    Visitor(site, "operator")
    sign_on(site, "Admins", "Chess club").post("/tenants", tenant=south.name)
    assert ways_into(site) == [
        ("operator", {"way": "link"}),
        ("colleague", {"way": "provider", "groups": ["Admins"]}),
    ]
    assert ways_into(south) == [("buyer", {"way": "provider", "groups": []}), ("buyer", {"way": "switch"})]


def test_a_sign_on_clears_away_lapsed_groups(site):
    with site.deployment.ledger.write(site.name) as tx:
        sign_on_groups.replace(tx, "bo@example.com", ["Buyers"], 3_600_000)
        sign_on_groups.replace(tx, "left@example.com", ["Buyers"], 0)
    sign_on(site)
    kept = site.deployment.sql("SELECT email FROM sign_on_groups WHERE tenant = :t", t=site.name)
    assert {row["email"] for row in kept} == {"bo@example.com"}


def test_an_answer_that_nobody_asked_for_is_refused_and_without_oidc_nothing_is_offered(company, site):
    http = site.deployment.http
    refused = http.get("/console/oidc/callback", params={"code": "any", "state": "any"})
    assert (refused.status_code, "set-cookie" in refused.headers) == (401, False)
    assert re.search(r'href="[^"]+/console/oidc/start"', refused.text)
    site.change(oidc=None)
    company.change(oidc=None)
    assert "single sign-on" not in http.get("/console/runs").text
    assert "not set up" in words_of(http.get("/console/oidc/start"))
