"""Tools that an outside agent runs itself: Sayso rules on each call, and records what the client reports."""

import pytest

from tests.support.approving import edit
from tests.support.outside import Coder, outside_site

embedded = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
MAKE = {"command": "make deploy"}
ASKS = {"rules": []}
ALLOWS = {"known": {"command": ["make deploy", "ls"]}}


def approved(site, coder):
    call = coder.call("shell", MAKE, wait=0)
    assert (call["status"], call["may_run"]) == ("pending", False)
    site.decide(*site.pending())
    assert coder.settled(call)["status"] == "cleared"
    return call


def test_an_approval_lets_one_attempt_run_and_after_its_report_the_command_is_new(company):
    coder = Coder(site := outside_site(company, **ASKS))
    call = approved(site, coder)
    assert coder.request("POST", f"/v1/calls/{call['id']}/outcome", json={}).status_code == 409
    first, second = (coder.call("shell", MAKE, session) for session in "ab")
    assert (first["id"], first["may_run"], first["arguments"]) == (call["id"], True, MAKE)
    assert (second["id"], second["may_run"]) == (call["id"], False)
    assert coder.report(call, result={"stdout": "done"})["status"] == "succeeded"
    assert coder.report(call, result="no", failed=True)["result"] == {"stdout": "done"}
    again = coder.call("shell", MAKE, wait=0)
    assert (again["status"], again["joined"]) == ("pending", False)
    site.wait_until_idle()
    assert not site.deployment.sql(
        "SELECT 1 FROM work WHERE task = 'sayso.call' AND subject = :id", id=call["id"]
    )


@embedded
def test_an_allowed_command_runs_again_whether_it_worked_or_failed(company):
    coder = Coder(site := outside_site(company, **ALLOWS))
    outcomes = [{"result": "ok"}, {"result": "exit 2", "failed": True}, {"result": "ok"}]
    for outcome in outcomes:
        call = coder.call("shell", MAKE)
        assert (call["may_run"], call["joined"]) == (True, False)
        coder.report(call, **outcome)
    run = site.run({"id": call["run_id"]})
    assert [each["status"] for each in run["calls"]] == ["succeeded", "failed", "succeeded"]


@embedded
def test_the_client_is_given_the_edited_command(company):
    coder = Coder(site := outside_site(company, **ASKS))
    coder.call("shell", MAKE, wait=0)
    assert edit(site, *site.pending(), command="make test").is_success
    retry = coder.call("shell", MAKE)
    assert (retry["may_run"], retry["arguments"]) == (True, {"command": "make test"})


@embedded
def test_a_pause_or_a_new_rule_stops_a_call_that_was_cleared_earlier(company):
    coder = Coder(site := outside_site(company, **ASKS))
    approved(site, coder)
    assert site.deployment.sayso("pause", "--tenant", site.name).returncode == 0
    assert coder.call("shell", MAKE)["may_run"] is False
    assert site.deployment.sayso("resume", "--tenant", site.name).returncode == 0
    site.change(rules=[{"name": "never", "decision": "deny", "tool": "shell"}])
    assert coder.call("shell", MAKE)["status"] == "denied"


@embedded
def test_a_call_that_is_never_collected_or_reported_closes_after_the_period(company):
    coder = Coder(site := outside_site(company, **ALLOWS))
    unreported = coder.call("shell", MAKE)
    uncollected = coder.settled(coder.call("shell", {"command": "ls"}, wait=0))
    site.deployment.move_clock(3601)
    site.wait_until_idle()
    assert "never reported" in coder.settled(unreported)["reason"]
    assert coder.settled(uncollected)["status"] == "cancelled"
    assert coder.call("shell", MAKE)["may_run"] is True


@embedded
def test_an_unreported_command_runs_again_only_if_nothing_counts_it(company):
    coder = Coder(site := outside_site(company, **ALLOWS))
    assert [coder.call("shell", MAKE)["may_run"] for _ in range(2)] == [True, True]
    site.change(tools={"shell": {"calls_per_minute": 5}})
    assert coder.call("shell", MAKE)["may_run"] is False
