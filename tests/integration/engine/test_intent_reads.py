"""The reads that the host makes itself, to check a write against a field that the question points at."""

import pytest

from tests.fakes.providers import call, say
from tests.integration.console.support import Visitor
from tests.integration.engine.test_audit import audit, wait_for_seals
from tests.support.desk import ALLOW, PAY_WHAT_IS_DUE, READ, asks, pay, play, sent, with_desk
from tests.support.waiting import eventually

embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
QUESTION = "Read ticket T-9 and pay what is due on invoice F-31"
UNCONFIRMED = (
    "The question left “amount” to be looked up (read_invoice: due), "
    "and Sayso found no single trusted value. This has 80."
)


@pytest.fixture(autouse=True)
def _intent(model):
    model.intend(PAY_WHAT_IS_DUE)


def of_the_read(site, run):
    return [event["type"] for event in site.events(run) if event.get("tool") == "read_invoice"]


def test_the_host_reads_as_the_asker_on_the_record_and_out_of_the_planners_sight(site, model):
    with_desk(site)
    model.script(READ, pay(), say("Paid."))
    run = site.ask(QUESTION)
    assert (run["answer"], run["steps"], sent(site, "pay", "amount")) == ("Paid.", 3, [80])
    assert [request["person"] for request in site.erp.requests("read_invoice")] == ["supervisor"]
    assert {"call_proposed", "tool_observation"} <= set(of_the_read(site, run))
    assert ["heliotrope" in request.text for request in model.requests] == [False] * 3
    assert "Sayso needed its own read of read_invoice" in Visitor(site, "operator").read(f"/runs/{run['id']}")
    wait_for_seals(site)
    assert "intact" in audit(site, "verify")


@embedded_only
def test_the_planners_own_read_does_not_stand_in_for_the_hosts(site, model):
    with_desk(site)
    play(site, model, QUESTION, call("read_invoice", {"invoice": "F-66"}), pay(99999))
    assert sent(site, "read_invoice", "invoice") == ["F-66", "F-31"]
    assert asks(site) == ["The question asked to pay 80. This pays 99,999."]


@embedded_only
@pytest.mark.parametrize(
    "changes",
    [
        {"tools": {"read_invoice": {"secret": True}}},
        {"tools": {"read_invoice": {"roles": ["purchasing"]}}},
        {"agents": {"helper": {"tools": ["read_ticket", "pay"]}}},
        {"rules": [ALLOW, {"name": "no", "decision": "deny", "tool": "read_invoice"}]},
        {"rules": [ALLOW, {"name": "maybe", "decision": "ask", "tool": "read_invoice"}]},
    ],
    ids=["secret", "roles", "not the agent's", "denied", "asked about"],
)
def test_a_read_that_is_not_simply_allowed_is_not_made_and_the_write_asks(site, model, changes):
    with_desk(site, **changes)
    run = play(site, model, QUESTION, READ, pay())
    assert (asks(site), site.erp.requests("read_invoice")) == ([UNCONFIRMED], [])
    assert "policy_denied" in of_the_read(site, run)
    site.decide(site.pending()[0])
    assert site.finished(run)["answer"] == "Done."


@embedded_only
def test_after_a_read_that_fails_the_write_asks(site, model):
    with_desk(site).erp.switch("refuse", "read_invoice")
    play(site, model, QUESTION, READ, pay())
    assert asks(site) == [UNCONFIRMED]


@embedded_only
@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_paused_read_waits_and_is_cancelled_with_its_run(site, model, is_cancelled):
    with_desk(site).post("/v1/pause", tool="read_invoice")
    model.script(READ, pay(), say("Paid."))
    run = site.reaches(site.start(QUESTION), "waiting")
    assert "read_invoice" in Visitor(site, "operator").read(f"/runs/{run['id']}")
    if is_cancelled:
        site.post(f"/v1/runs/{run['id']}/cancel")
    site.post("/v1/resume", tool="read_invoice")
    assert site.finished(run)["stop_reason"] == ("cancelled" if is_cancelled else "accepted")
    eventually(lambda: "tool_observation" in of_the_read(site, run), "the read to close")
    site.wait_until_idle()
    made = [request["tool"] for request in site.erp.requests()]
    assert made == (["read_ticket"] if is_cancelled else ["read_ticket", "read_invoice", "pay"])
