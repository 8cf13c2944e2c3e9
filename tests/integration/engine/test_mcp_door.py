"""`/mcp`, in plain HTTP. `tests/system/` has the real clients, and the kills."""

import json
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from sayso.runtime import Runtime
from sayso_orchestrator.web_app import create_app
from tests.integration.sources.remote import Remote, serving
from tests.support.mcp_door import (
    DENIED,
    NEWEST,
    OLDER,
    PURCHASE,
    READ,
    McpCaller,
    mcp_site,
    status_of,
    text_of,
)
from tests.support.waiting import eventually

on_one_set_up = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def outcome(caller, pending):
    return eventually(
        lambda: (result := caller.wait(pending))["structuredContent"]["result"] and result,
        "the call's result",
    )


@pytest.mark.parametrize("revision", [NEWEST, OLDER])
def test_a_read_a_refusal_and_a_purchase_that_is_waited_for(company, revision):
    site = mcp_site(company)
    caller = McpCaller(site, revision=revision)

    read, denied = caller.call(READ), caller.call(DENIED)
    assert json.loads(text_of(read)) == read["structuredContent"]["result"]
    assert read["structuredContent"]["result"]["asset"] == f"pump-of-{site.name}"
    assert (read["isError"], denied["isError"], status_of(denied)) == (False, True, "denied")
    assert "no-notes" in text_of(denied)

    site.change(agents={"coder": {"hold": "50ms"}})
    pending = caller.call(PURCHASE)
    assert (pending["isError"], status_of(pending)) == (False, "pending")
    assert f'sayso_wait with {{"id": "{pending["structuredContent"]["id"]}"}}' in text_of(pending)
    assert status_of(caller.wait(pending)) == status_of(caller.call(PURCHASE)) == "pending"

    [approval] = site.approvals()
    assert site.decide(approval).is_success
    assert "PO-742-P-17" in text_of(outcome(caller, pending))
    assert [request["tool"] for request in site.erp.requests()] == ["read_order", "order_part"]
    assert {read["structuredContent"]["run_id"]} == {pending["structuredContent"]["run_id"]}


@on_one_set_up
def test_it_lists_only_what_this_person_may_call_through_it(company):
    site = mcp_site(
        company,
        tools={
            "order_part": {"roles": ["purchasing"], "fixed": {"amount": 5}},
        },
        agents={"coder": {"tools": ["read_order", "order_part", "shell"]}},
    )
    supervisor, buyer = McpCaller(site), McpCaller(site, "buyer")

    assert set(supervisor.tools()) == {"read_order", "sayso_wait"}
    tools = buyer.tools()
    assert {name: tool["annotations"]["readOnlyHint"] for name, tool in tools.items()} == {
        "read_order": True,
        "order_part": False,
        "sayso_wait": True,
    }
    assert set(tools["order_part"]["inputSchema"]["properties"]) == {"order_id", "part_id", "quantity"}
    assert buyer.send("tools/list")["cacheScope"] == "private"

    for name in ("order_part", "close_order", "shell", "no_such_tool"):
        assert supervisor.call({**PURCHASE, "name": name})["isError"]
    assert site.erp.requests() == site.approvals() == []
    assert status_of(supervisor.call(READ)) == "succeeded"


@on_one_set_up
def test_it_takes_only_an_agents_token_and_no_other_sites_page(company, deployment):
    site = mcp_site(company)
    caller = McpCaller(site)

    def status(**headers):
        return caller.post("tools/call", READ, headers).status_code

    assert status(Authorization="") == status(Authorization="Bearer wrong") == 401
    assert status(Authorization=f"Bearer {site.token('supervisor')}") == 403
    assert status(Origin="null") == status(Origin=f"{deployment.url}0") == 403
    assert status(Origin="http://other.example", Host="other.example") == 403
    assert site.erp.requests() == []
    assert status(Origin=deployment.url) == status(Host="sayso.example") == 200


@on_one_set_up
def test_a_token_cannot_wait_on_anothers_call(company):
    site = mcp_site(company)
    refusal = McpCaller(site).wait(McpCaller(site).call(READ))
    assert refusal["isError"]
    assert "pump" not in json.dumps(refusal)


@on_one_set_up
def test_only_another_idempotency_key_makes_a_new_write(company):
    caller = McpCaller(mcp_site(company, hold="50ms"))

    def call_id(key=None, **headers):
        meta = {"_meta": {"sayso/idempotency-key": key}} if key else {}
        return caller.call(PURCHASE | meta, headers)["structuredContent"]["id"]

    assert call_id() == call_id(**{"Mcp-Session-Id": "another"})
    assert call_id("a") == call_id(**{"Idempotency-Key": "a"}) != call_id("b")


@on_one_set_up
@pytest.mark.parametrize("revision", [NEWEST, OLDER])
def test_bad_input_is_answered_and_reaches_no_tool(company, revision):
    site = mcp_site(company)
    caller = McpCaller(site, revision=revision)
    deep = json.loads("[" * 100 + "]" * 100)

    for value in (742, "7\x0042", float("nan"), deep):
        assert status_of(caller.call({**READ, "arguments": {"order_id": value}})) == "invalid"
    for arguments in ({}, {"id": 7}, {"id": "\x00"}, {"id": "call_0"}):
        assert caller.call({"name": "sayso_wait", "arguments": arguments})["isError"]
    for key in (7, "k" * 5000):
        assert caller.call(READ | {"_meta": {"sayso/idempotency-key": key}})["isError"]
    assert caller.call(READ, {"Mcp-Session-Id": "s" * 5000})["isError"]
    assert caller.post("tools/call", {**READ, "arguments": {"order_id": "7" * 2**23}}).status_code == 413
    assert site.erp.requests() == []


@on_one_set_up
def test_a_source_gets_its_own_credentials_and_never_the_callers(company):
    with serving(Remote()) as remote:
        site = mcp_site(
            company,
            sources={"crm": {"mcp": {"url": remote.url, "token": "the-sources-own-token"}}},
            tools={"whoami": {"source": "crm", "effect": "read"}},
            agents={"coder": {"tools": ["whoami"]}},
        )
        caller = McpCaller(site)
        result = caller.call({"name": "whoami"})
    assert text_of(result) == "Bearer [redacted]"
    assert {request["headers"]["authorization"] for request in remote.requests} == {
        "Bearer the-sources-own-token"
    }
    assert caller.token not in json.dumps(remote.requests) + company.log


@on_one_set_up
def test_the_door_opens_again_after_a_fault_has_ended_the_sdks_tasks(company):
    site = mcp_site(company)
    caller = McpCaller(site, revision=OLDER)

    async def crash():
        raise RuntimeError

    def crash_in(tasks):
        tasks.start_soon(crash)

    with (
        closing(Runtime.open(site.deployment.settings)) as runtime,
        TestClient(app := create_app(runtime)) as caller.http,
    ):
        assert caller.send("ping") == {}
        first = app.state.mcp_server
        caller.http.portal.call(crash_in, first._manager._task_group)
        eventually(lambda: first.has_ended, "the SDK's tasks to end")
        assert first._task.exception()
        assert caller.send("ping") == {}
