"""Agent tokens: what they cannot do, and how they end."""

import re

import pytest

from sayso.db import tokens
from tests.support.approving import bought
from tests.support.outside import PART, Coder, outside_site

pytestmark = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
READ = {"tool": "read_order", "arguments": {"order_id": "742"}}
_OWN_ROUTES = ("POST /v1/calls", "GET /v1/calls/{call_id}", "POST /v1/calls/{call_id}/outcome")


def test_an_agent_token_opens_no_other_route_even_for_an_operator(company):
    coder = Coder(outside_site(company), person="operator")
    paths = coder.request("GET", "/openapi.json").json()["paths"]
    guarded = [
        (method.upper(), path)
        for path, operations in paths.items()
        for method in operations
        if path.startswith("/v1/") and not path.startswith(("/v1/hooks/", "/v1/triggers/"))
        if f"{method.upper()} {path}" not in _OWN_ROUTES
    ]
    assert len(guarded) > 25
    for method, path in guarded:
        assert coder.request(method, re.sub(r"\{\w+\}", "x", path), json={}).status_code == 403, path
    assert coder.request("GET", "/console/runs").status_code in (303, 401)


def test_a_persons_token_proposes_nothing_and_an_outside_agent_takes_no_question(company):
    site = outside_site(company)
    site.change(agents={"helper": None})
    assert site.request("POST", "/v1/calls", json=READ).status_code == 403
    for question in ({"input": "Hello"}, {"input": "Hello", "agent": "coder"}):
        assert site.request("POST", "/v1/runs", json=question).status_code == 422


def test_a_token_ends_with_its_time_or_its_agent(company):
    site = outside_site(company)
    create = ["token", "create", "--tenant", site.name, "--person", "supervisor"]
    for wrong in (["--agent", "helper"], ["--expires", "soon"]):
        assert site.deployment.sayso(*create, *wrong).returncode != 0
    brief, lasting = Coder(site), Coder(site)
    brief.token = site.deployment.sayso(*create, "--agent", "coder", "--expires", "1m").stdout.strip()
    assert brief.call(**READ)["status"] == "succeeded"
    site.deployment.move_clock(61)
    assert brief.request("POST", "/v1/calls", json=READ).status_code == 401
    assert "expired\tagent coder" in site.deployment.sayso("token", "list", "--tenant", site.name).stdout
    assert lasting.call(**READ)["status"] == "succeeded"
    site.change(agents={"coder": None})
    assert lasting.request("POST", "/v1/calls", json=READ).status_code == 401


def test_a_revoked_tokens_calls_are_withdrawn_and_never_sent(company):
    site = outside_site(company)
    coders = [Coder(site), Coder(site)]
    _, raced = (coder.call("order_part", PART, wait=0) for coder in coders)
    ids = site.deployment.sql("SELECT token_id FROM calls WHERE tenant = :name ORDER BY id", name=site.name)
    assert site.deployment.sayso("token", "revoke", ids[0]["token_id"]).returncode == 0
    assert coders[0].request("POST", "/v1/calls", json=READ).status_code == 401
    with site.deployment.ledger.write(site.name) as tx:  # as if the command had died before it cancelled
        tokens.revoke(tx, ids[1]["token_id"])
    site.decide(*site.approvals(status="pending"))
    site.wait_until_idle()
    assert [call["status"] for call in site.run({"id": raced["run_id"]})["calls"]] == ["denied"]
    assert bought(site) == []
