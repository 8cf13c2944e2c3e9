"""Tenants share the workers: retries, rests, caps, quotas, pauses, and a configuration that changes."""

import threading

import pytest

from sayso.runtime import Runtime
from sayso_orchestrator.runs.start import Question, start_run
from tests.fakes.providers import call, hang, say
from tests.support.waiting import eventually

WHY = "Why is order 742 still open?"
ORDER = {"order_id": "742"}


def flood(site, count, text=WHY):
    """Questions that are stored at once, as by many web processes."""
    runtime = Runtime.open(site.deployment.settings)
    asker = runtime.actor(site.name, "supervisor")
    for _ in range(count):
        start_run(runtime, asker, Question(text))
    runtime.close()


def count_runs(site, status):
    query = "SELECT COUNT(*) AS n FROM runs WHERE tenant = :tenant AND status = :status"
    return site.deployment.sql(query, tenant=site.name, status=status)[0]["n"]


def test_a_read_that_breaks_is_retried_a_few_times_and_a_refusal_is_not(site):
    site.erp.switch("crash", "read_order")
    assert site.ask(WHY)["stop_reason"] == "dependency_unavailable"
    assert len(site.erp.requests()) == 3
    run = site.start(WHY)
    eventually(lambda: len(site.erp.requests()) > 3)
    site.erp.restore()
    assert site.finished(run)["stop_reason"] == "accepted"
    site.ask("Why is order 404 still open?")
    assert [request["arguments"] for request in site.erp.requests()].count({"order_id": "404"}) == 1


def test_a_source_that_keeps_failing_is_rested_and_runs_say_so(company):
    site, neighbour = company.site(), company.site()
    site.erp.switch("crash", "read_order")
    for run in [site.start(WHY) for _ in range(5)]:
        site.finished(run)
    site.erp.restore()
    sent = len(site.erp.requests())
    assert "erp keeps failing, so it is being rested" in site.ask(WHY)["answer"]
    assert len(site.erp.requests()) == sent
    assert neighbour.ask(WHY)["stop_reason"] == "accepted"
    site.deployment.move_clock(31)
    assert site.ask(WHY)["stop_reason"] == "accepted"


def test_a_tenant_that_floods_the_queue_does_not_hold_up_another(company):
    noisy, quiet = company.site(), company.site()
    quiet.ask(WHY)
    noisy.post("/v1/pause")
    flood(noisy, 300)
    noisy.post("/v1/resume")
    assert quiet.ask(WHY)["stop_reason"] == "accepted"
    # First in, first out would have finished them all first.
    assert count_runs(noisy, "finished") < 150


def test_a_tenant_whose_tools_all_hang_keeps_to_its_cap_and_holds_up_nobody(company):
    stuck = company.site(sources={"erp": {"max_concurrent": 3}}, tools={"read_order": {"timeout": "100ms"}})
    quiet = company.site()
    stuck.erp.switch("hold", "read_order")
    runs = [stuck.start(WHY) for _ in range(10)]
    eventually(lambda: count_runs(stuck, "finished") == 3)
    assert quiet.ask(WHY)["stop_reason"] == "accepted"
    assert len(stuck.erp.requests()) == 3
    stuck.change(tools={"read_order": {"timeout": "30s"}})
    stuck.erp.restore()
    assert [stuck.finished(run)["stop_reason"] for run in runs].count("accepted") == 7


def test_further_runs_wait_their_turn_with_their_deadlines_stopped(company, model):
    site = company.site(quotas={"concurrent_runs": 2})
    answering = threading.Event()
    model.script(hang(answering, then=say("Done.")))
    runs = [site.start() for _ in range(6)]
    eventually(lambda: count_runs(site, "waiting") == 4)
    model.wait_for_requests(2)
    assert len(model.requests) == 2
    assert (
        len(
            site.deployment.sql(
                "SELECT 1 FROM runs WHERE tenant = :t AND time_left = 120000 AND deadline_at IS NULL",
                t=site.name,
            )
        )
        == 4
    )
    answering.set()
    assert {site.finished(run)["stop_reason"] for run in runs} == {"accepted"}


def test_a_run_that_waits_for_a_person_leaves_room_for_another(company):
    site = company.site(quotas={"concurrent_runs": 1})
    site.start("Order the part for 742")
    site.pending()
    assert site.ask(WHY)["stop_reason"] == "accepted"


def test_the_daily_spend_is_never_passed_and_starts_again_the_next_day(company, model):
    company.deployment.keep_clear_of_midnight()
    company.change(models={"main": {"max_output_tokens": 1000}})
    site = company.site(quotas={"daily_spend": 0.1})
    now = site.deployment.sql("SELECT now FROM clock")[0]["now"] // 1000
    site.deployment.move_clock(86400 - now % 86400 + 60)
    model.script(say("Dear.", output_tokens=1000))
    runs = [site.finished(run) for run in [site.start() for _ in range(12)]]
    assert 0 < sum(run["cost"] for run in runs) <= 0.1
    assert {run["stop_reason"] for run in runs} == {"accepted", "cost_exceeded"}
    eventually(lambda: "quotas.daily_spend" in site.ask()["answer"])
    site.deployment.move_clock(86400)
    assert site.ask()["stop_reason"] == "accepted"


def test_calls_past_a_tools_rate_wait_for_the_next_minute(company):
    budget = {"budget": {"deadline": "50s"}}
    site = company.site(tools={"read_order": {"calls_per_minute": 2}}, workflows={"why-open": budget})
    runs = [site.start(WHY) for _ in range(5)]
    for sent in (2, 4):
        eventually(lambda n=sent: (count_runs(site, "finished"), count_runs(site, "waiting")) == (n, 5 - n))
        site.wait_until_idle()
        assert len(site.erp.requests("read_order")) == sent
        site.deployment.move_clock(61)
    assert {site.finished(run)["stop_reason"] for run in runs} == {"accepted"}


def test_a_paused_tool_holds_even_an_approved_call_until_it_is_resumed(site):
    run = site.start("Order the part for 742")
    (approval,) = site.pending()
    assert site.request("POST", "/v1/pause", "buyer", json={}).status_code == 403
    assert site.request("POST", "/v1/pause", "operator", json={"tool": "order_prat"}).status_code == 422
    assert site.post("/v1/pause", tool="order_part")["items"][0]["paused_by"] == "operator"
    site.decide(approval)
    eventually(lambda: site.run(run)["calls"][-1]["status"] == "held")
    assert site.ask(WHY)["stop_reason"] == "accepted"
    site.deployment.move_clock(3600)
    site.wait_until_idle()
    assert site.erp.requests("order_part") == []
    assert site.post("/v1/resume", tool="order_part")["items"] == []
    assert site.finished(run)["stop_reason"] == "accepted"


def test_a_tenant_paused_from_the_command_line_takes_no_step_and_loses_nothing(company, model):
    site, neighbour = company.site(), company.site()
    answering = threading.Event()
    model.script(hang(answering, then=call("read_order", ORDER)), say("Done."))
    under_way = site.start()
    model.wait_for_requests(1)
    assert "the whole tenant" in site.deployment.sayso("pause", "--tenant", site.name).stdout
    answering.set()
    runs = [site.reaches(run, "waiting") for run in (under_way, site.start(WHY))]
    assert neighbour.ask(WHY)["stop_reason"] == "accepted"
    site.deployment.move_clock(3600)
    site.wait_until_idle()
    assert site.erp.requests() == []
    assert site.deployment.sayso("resume", "--tenant", site.name).returncode == 0
    assert [site.finished(run)["stop_reason"] for run in runs] == ["accepted"] * 2


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_an_inline_read_needs_no_tool_worker(company):
    site = company.site(tools={tool: {"inline": True} for tool in ("read_order", "read_history")})
    site.ask(WHY)
    site.deployment.kill("tools")
    run = site.ask(WHY)
    assert (run["stop_reason"], len(site.events(run, "tool_observation"))) == ("accepted", 2)


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
@pytest.mark.usefixtures("real_starts")
def test_step_workers_need_no_tool_credentials_and_tool_workers_no_model_key(company, model, monkeypatch):
    deployment = company.deployment
    secrets = {"steps": {"MODEL_KEY": model.api_key}, "tools": {"ERP_TOKEN": "token-for-the-erp"}}
    monkeypatch.setattr(deployment, "extra_env", secrets)
    deployment.restart("steps", "tools")
    company.change(models={"main": {"api_key": "${MODEL_KEY}"}})
    site = company.site(sources={"erp": {"settings": {"token": "${ERP_TOKEN}"}}})
    model.script(call("read_order", ORDER), say("Open."))
    assert site.ask()["calls"][0]["status"] == "succeeded"


def test_a_bad_file_never_replaces_a_good_one_and_a_run_records_what_judged_it(site):
    parked = site.reaches(site.start("Order the part for 742"), "waiting")
    site.deployment.configure("version: 1\ntenants: {oops")
    assert site.ask(WHY)["config_version"] == parked["config_version"]
    site.change(people={"newcomer": {}})
    site.decide(site.pending()[0])
    finished = site.finished(parked)
    assert finished["stop_reason"] == "accepted"
    assert finished["config_version"] != parked["config_version"]
    assert {event["config"] for event in site.events(parked, "call_proposed")} == {parked["config_version"]}


def test_a_parked_run_whose_workflow_was_removed_ends_with_a_reason(site):
    run = site.start("Order the part for 742")
    (approval,) = site.pending()
    site.change(workflows={"order-part": None})
    site.decide(approval)
    assert site.finished(run)["stop_reason"] == "dependency_unavailable"
    assert site.erp.requests("order_part") == []


def test_retries_count_against_a_tools_rate(company):
    site = company.site(tools={"read_order": {"calls_per_minute": 2}})
    site.erp.switch("crash", "read_order")
    site.reaches(site.start(WHY), "waiting")
    assert len(site.erp.requests()) == 2


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_a_tenant_that_waits_on_a_lock_does_not_stop_anothers_lease_being_renewed(company, model):
    stuck, healthy = company.site(), company.site()
    model.respond = lambda request: call("add_note", {"order_id": "742", "text": "Chased."})
    for site, count in ((stuck, 4), (healthy, 1)):
        site.erp.switch("hold", "add_note")
        for _ in range(count):
            site.start()
        eventually(lambda site=site, count=count: len(site.erp.requests()) == count)

    def lease_ends():
        query = "SELECT due_at FROM work WHERE tenant = :tenant AND task = 'sayso.call'"
        return healthy.deployment.sql(query, tenant=healthy.name)[0]["due_at"]

    with stuck.deployment.ledger.write(stuck.name) as tx:
        tx.lock("gate")
        stuck.erp.restore()
        blocked = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        eventually(lambda: len(stuck.deployment.sql(blocked)) == 3)
        before = lease_ends()
        eventually(lambda: tx.now() and lease_ends() > before, "a renewal")
