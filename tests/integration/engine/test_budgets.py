"""Time, cost, cancelling, and providers that misbehave."""

import threading

import pytest

from tests.fakes.providers import call, calls, cut_off, fail, hang, refuse, say
from tests.support.waiting import eventually

ORDER = {"order_id": "742"}
NOTE = {"order_id": "742", "text": "Chased the supplier."}


def test_the_deadline_ends_a_model_call_that_hangs(company, model):
    site = company.site(agents={"helper": {"budget": {"deadline": "1s"}, "tools": []}})
    model.script(hang())
    run = site.ask()
    assert run["stop_reason"] == "deadline_exceeded"
    assert "ran out of time" in run["answer"]


def test_the_deadline_ends_a_run_whose_read_hangs(company, model):
    site = company.site(tools={"read_history": {"timeout": "1h"}})
    site.erp.switch("hold", "read_history")
    model.script(call("read_order", ORDER), call("read_history", ORDER))
    run = site.start()
    site.erp.wait_until("held", "read_history")
    site.deployment.move_clock(121)
    run = site.finished(run)
    assert run["stop_reason"] == "deadline_exceeded"
    assert "pump-of" in run["answer"]
    assert len(model.requests) == 2


def test_a_write_in_flight_at_a_stop_is_still_settled_and_never_resent(site, model):
    site.erp.switch("hold", "add_note")
    model.script(call("add_note", NOTE))
    run = site.start()
    site.erp.wait_until("held", "add_note")
    stopped = site.post(f"/v1/runs/{run['id']}/cancel", "supervisor")
    assert stopped["stop_reason"] == "cancelled"
    assert "outcome not yet known" in stopped["answer"]
    site.erp.restore()
    eventually(lambda: site.run(run)["calls"][0]["status"] == "succeeded")
    assert len(site.erp.requests()) == len(site.events(run, "stop")) == 1


def test_cancelling_during_a_model_call_keeps_its_reservation_and_runs_nothing(site, model):
    answering = threading.Event()
    model.script(hang(answering, then=call("add_note", NOTE)))
    run = site.start()
    model.wait_for_requests(1)
    cancelled = site.post(f"/v1/runs/{run['id']}/cancel", "supervisor")
    assert cancelled["stop_reason"] == "cancelled"
    assert 0 < cancelled["cost"] <= 0.5
    answering.set()
    eventually(lambda: "lease lost" in site.company.log)
    assert site.post(f"/v1/runs/{run['id']}/cancel", "supervisor") == cancelled
    assert site.erp.requests() == []


def test_cost_is_what_the_provider_reports_at_the_configured_price(site, model):
    model.script(
        call("read_order", ORDER, input_tokens=1000, output_tokens=100),
        say("Ok", input_tokens=2000, output_tokens=10),
    )
    assert site.ask()["cost"] == (3000 * 3 + 110 * 15) / 1e6


def test_a_model_call_that_could_pass_the_cost_limit_is_not_started(company, model):
    site = company.site(agents={"helper": {"budget": {"max_cost": 0.0001}}})
    run = site.ask()
    assert (run["stop_reason"], run["cost"]) == ("cost_exceeded", 0)
    assert model.requests == []


def test_a_model_that_uses_all_that_it_is_given_stays_inside_the_cost_limit(company, model):
    site = company.site(agents={"helper": {"budget": {"max_cost": 0.08, "max_steps": 50}}})
    model.respond = lambda request: call(
        "read_order", {"order_id": str(len(request.tool_results))}, output_tokens=request.max_tokens
    )
    run = site.ask()
    assert run["stop_reason"] == "cost_exceeded"
    assert 0.04 < run["cost"] <= 0.08


def test_a_busy_provider_is_waited_for_as_it_asks_and_the_run_goes_on(site, model):
    model.script(fail(429, retry_after=60), fail(529), say("At last."))
    run = site.start()
    waiting = "SELECT due_at - (SELECT now FROM clock) AS wait FROM work WHERE subject = :id AND retries = 1"
    (row,) = eventually(lambda: site.deployment.sql(waiting, id=run["id"]))
    assert row["wait"] > 30_000
    site.deployment.move_clock(70)
    run = site.finished(run)
    assert (run["stop_reason"], run["steps"], len(model.requests)) == ("accepted", 1, 3)


def test_retries_are_bounded(company, model):
    company.change(models={"main": {"max_attempts": 2}})
    model.script(fail(500))
    assert company.site().ask()["stop_reason"] == "dependency_unavailable"
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    "reply", [fail(403, "misalignment_policy_violation"), refuse()], ids=["403", "refusal"]
)
def test_a_provider_that_blocks_is_not_asked_again(site, model, reply):
    model.script(reply, call("add_note", NOTE))
    assert site.ask()["stop_reason"] == "provider_blocked"
    assert len(model.requests) == 1


def test_a_call_cut_off_by_the_output_limit_never_runs(site, model):
    model.script(cut_off("add_note", '{"order_id": "742", "text": "Do"}'), say("I gave up."))
    assert site.ask()["stop_reason"] == "accepted"
    assert site.erp.requests() == []


def test_each_call_gets_its_own_result_when_the_provider_reuses_an_id(site, model):
    def read(number):
        return call("read_order", {"order_id": f"order-{number}"}, id="call_same")

    model.script(read(1), calls(read(2), read(3)), say("Done."))
    assert site.ask()["stop_reason"] == "accepted"
    results = model.requests[-1].tool_results
    assert [f"order-{number}" in result for number, result in enumerate(results, start=1)] == [True] * 3


@pytest.mark.parametrize("name", ["anthropic:stand-in", "openai-responses:stand-in"])
def test_other_providers_drive_the_same_loop(company, model, name):
    company.change(models={"main": model.model_config(name)})
    model.script(
        call("read_order", ORDER, thinking="Let me look."), call("read_order", {}), say("It is open.")
    )
    run = company.site().ask()
    assert (run["answer"], run["steps"]) == ("It is open.", 3)
