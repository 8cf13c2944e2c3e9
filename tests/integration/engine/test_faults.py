"""Real kills, restarts and repeated messages."""

import os
import signal
import threading

import pytest

from sayso.models import Task, WakeUp
from sayso.queue.broker import Broker
from tests.fakes.providers import call, hang, say
from tests.support.waiting import eventually

ORDER = {"order_id": "742"}
NOTE = {"order_id": "742", "text": "Chased the supplier."}
PAST_THE_LEASE = 16

distributed_only = pytest.mark.parametrize("deployment", ["distributed"], indirect=True)


def test_a_worker_killed_mid_step_loses_no_run(site, model):
    model.script(call("read_order", ORDER), hang(), say("Resumed."))
    run = site.start()
    model.wait_for_requests(2)
    reserved = site.run(run)["cost"]
    site.deployment.restart("steps")
    site.deployment.move_clock(PAST_THE_LEASE)
    run = site.finished(run)
    assert (run["answer"], run["steps"]) == ("Resumed.", 2)
    assert run["cost"] > reserved
    assert len(site.erp.requests()) == 1


def test_a_killed_read_is_run_again_and_a_killed_write_is_not(site, model):
    site.erp.switch("hold", "read_history")
    site.erp.switch("hold", "add_note")
    model.script(call("add_note", NOTE), call("add_note", NOTE), say("It was noted."))
    reading, writing = site.start("Why is order 742 still open?"), site.start()
    site.erp.wait_until("held", "read_history")
    site.erp.wait_until("held", "add_note")
    site.deployment.restart("tools")
    site.erp.restore()
    site.deployment.move_clock(PAST_THE_LEASE)

    assert site.finished(reading)["stop_reason"] == "accepted"
    assert len(site.erp.requests("read_order")) == 1
    site.reaches(writing, "waiting")
    (unknown,) = site.unknown_calls()
    assert unknown["arguments"] == NOTE
    site.post(f"/v1/calls/{unknown['id']}/resolve", happened=True, result="noted")
    assert site.finished(writing)["stop_reason"] == "accepted"
    assert len(site.erp.requests("add_note")) == 1


@pytest.mark.usefixtures("real_starts")
def test_a_parked_run_survives_a_restart_of_every_process(company, slack):
    site = company.slack_site(slack)
    slack.mention("U01", "order the part for 742")
    (card,) = eventually(lambda: slack.messages("C02"))
    site.wait_until_idle()
    site.deployment.restart()
    slack.click("U02", card, "approve")
    assert site.finished(site.get("/v1/runs")["items"][0])["stop_reason"] == "accepted"
    site.wait_until_idle()
    assert len(site.erp.requests("order_part")) == len(slack.messages("C02")) == 1


def test_a_step_that_outlives_its_lease_cannot_commit(site, model):
    thawed = threading.Event()
    model.script(hang(thawed, then=call("add_note", NOTE)), say("From the second holder."))
    run = site.start()
    model.wait_for_requests(1)

    def lose_the_lease():
        site.deployment.sql("UPDATE work SET due_at = 0 WHERE subject = :id AND losses = 0", id=run["id"])
        return len(model.requests) == 2

    eventually(lose_the_lease)
    assert site.finished(run)["answer"] == "From the second holder."
    thawed.set()
    eventually(lambda: "lease lost" in site.company.log)
    assert site.run(run)["steps"] == 1
    assert site.erp.requests() == []


def test_a_lease_is_renewed_while_its_step_works(site, model):
    model.script(hang())
    run = site.start()
    model.wait_for_requests(1)

    def lease():
        return site.deployment.sql("SELECT holder, due_at FROM work WHERE subject = :id", id=run["id"])[0]

    first = lease()
    eventually(lambda: lease()["due_at"] > first["due_at"], "a renewal")
    assert lease()["holder"] == first["holder"]


def test_a_steps_fifth_lost_lease_stops_the_run(company, model):
    site = company.site(agents={"helper": {"budget": {"max_cost": 5}}})
    model.script(hang())
    run = site.start()

    def lose_leases():
        expire = "UPDATE work SET due_at = 0 WHERE subject = :id AND holder IS NOT NULL AND losses = :lost"
        site.deployment.sql(expire, id=run["id"], lost=len(model.requests) - 1)
        return site.run(run)["stop_reason"]

    assert eventually(lose_leases) == "dependency_unavailable"
    assert len(model.requests) == 5


@distributed_only
def test_restarting_redis_empty_loses_no_run(site):
    deployment = site.deployment
    workers = [deployment.process(name) for name in ("steps", "tools")]
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)
    try:
        before = [site.start(f"Why is order {number} still open?") for number in range(20)]
        deployment.redis.stop()
        during = [site.start(f"Why is order {number} still open?") for number in range(20, 25)]
        deployment.redis.start()
    finally:
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
    assert {site.finished(run)["stop_reason"] for run in before + during} == {"accepted"}
    assert len(site.erp.requests()) == 50


@distributed_only
def test_a_write_that_ends_while_the_database_is_down_is_still_recorded(site, model):
    site.erp.switch("hold", "add_note")
    model.script(call("add_note", NOTE), say("Noted."))
    run = site.start()
    site.erp.wait_until("held", "add_note")
    site.token("operator")
    site.deployment.postgres.stop()
    try:
        site.erp.restore()
        assert site.request("GET", "/v1/runs").status_code == 503
    finally:
        site.deployment.postgres.start()
        site.deployment.ledger.engine.dispose()
        eventually(lambda: site.deployment.http.get("/readyz").is_success, "any pooler to connect again")
    assert site.finished(run)["calls"][0]["status"] == "succeeded"
    assert len(site.erp.requests()) == 1


def test_a_stopping_worker_finishes_the_write_that_it_has_begun(site, model):
    site.erp.switch("hold", "add_note")
    model.script(call("add_note", NOTE), say("Noted."))
    run = site.start()
    site.erp.wait_until("held", "add_note")
    process = site.deployment.process("tools")
    process.terminate()
    eventually(lambda: "draining" in site.company.log)
    site.erp.restore()
    assert process.wait(60) == 0
    site.deployment.restart("tools")
    assert site.finished(run)["calls"][0]["status"] == "succeeded"


@distributed_only
def test_a_worker_stops_whichever_of_its_threads_gets_the_signal(site):
    site.ask("Why is order 742 still open?")
    process = site.deployment.process("steps")
    _main, oldest, *_ = os.listdir(f"/proc/{process.pid}/task")  # noqa: PTH208 - in the order of their start
    os.kill(int(oldest), signal.SIGTERM)
    try:
        assert process.wait(30) == 0
    finally:
        site.deployment.restart("steps")


@distributed_only
def test_stale_and_invented_messages_on_the_broker_do_nothing(site):
    run = site.start("Order the part for 742")
    (approval,) = site.pending()
    site.decide(approval, "reject")
    finished = site.finished(run)
    broker = Broker(site.deployment.redis.url)
    subjects = [(Task.STEP, run["id"]), (Task.CALL, approval["call_id"]), (Task.CALL, "invented")]
    broker.publish([WakeUp(site.name, task, subject) for task, subject in subjects])
    broker.close()
    site.ask("Why is order 742 still open?")
    assert site.run(run) == finished
    assert site.erp.requests("order_part") == []
