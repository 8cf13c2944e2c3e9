"""Real runs are put into each kind of wait, and the read model names it."""

from sayso.config.loading import load_config
from sayso.db import heartbeats, pauses
from sayso.models import Queue, StopReason
from sayso_orchestrator.metrics import attention, queues, rollups
from sayso_orchestrator.metrics.queues import Awaited
from sayso_orchestrator.metrics.rollups import TimeRange
from tests.support.outside import Coder, outside_site
from tests.support.waiting import eventually


def shown(site):
    return queues.read(site.deployment.ledger, site.name)


def depths(site):
    return {
        f"{queue} {awaited}": backlog.depth
        for queue, waits in shown(site).waits.items()
        for awaited, backlog in waits.items()
        if backlog.depth
    }


def settles_at(site, expected):
    eventually(lambda: depths(site) == expected, f"the queues to be {expected}")


def needs(site):
    config = load_config(site.deployment.variables["config"])
    with site.deployment.ledger.read(site.name) as tx:
        return {kind: n for kind, n in attention.read(tx, config.tenants[site.name]).counts.items() if n}


def test_a_run_waits_for_a_tool_then_a_person_then_a_pause_and_then_is_history(company):
    site, other = company.site(), company.site()
    site.erp.switch("stall", "read_order")
    run = site.start("order the part for 742")
    site.erp.wait_until("stalled", "read_order")
    settles_at(site, {"tools tool": 1})
    assert depths(other) == {}

    site.erp.restore()
    [approval] = site.pending()
    settles_at(site, {"tools person": 1})
    site.deployment.move_clock(600)
    assert 600 <= shown(site).awaiting(Awaited.PERSON).oldest_seconds < 700

    with site.deployment.ledger.write(site.name) as tx:
        pauses.pause(tx, None, "operator")
    site.decide(approval)
    second = site.start("why is order 742 still open")
    settles_at(site, {"tools paused": 1, "steps paused": 1})
    assert shown(site).awaiting(Awaited.PAUSED).oldest_seconds < 600  # the approver's time is not the pause's

    with site.deployment.ledger.write(site.name) as tx:
        pauses.resume(tx, None)
    site.finished(run), site.finished(second)
    settles_at(site, {})
    with site.deployment.ledger.read(site.name) as tx:
        hour = rollups.history(tx, TimeRange.HOUR)
    assert hour.total.stop_reasons == {StopReason.ACCEPTED: 2}
    assert 300 < hour.total.latency.quantile(0.95) <= 900
    assert needs(site) == {}


def test_an_idle_outside_agent_awaits_nothing_and_its_session_is_no_latency(company):
    site = outside_site(company)
    read = Coder(site).call("read_order", {"order_id": "742"})
    settles_at(site, {})
    site.deployment.move_clock(601)
    site.finished({"id": read["run_id"]})
    site.ask("why is order 742 still open")
    with site.deployment.ledger.read(site.name) as tx:
        hour = rollups.history(tx, TimeRange.HOUR).total
    assert hour.stop_reasons == {StopReason.IDLE: 1, StopReason.ACCEPTED: 1}
    assert hour.latency.count == 1
    assert hour.latency.total_seconds < 600


def test_a_write_of_unknown_outcome_waits_for_an_operator(site):
    site.erp.switch("crash", "order_part")
    site.start("order the part for 742")
    site.decide(*site.pending())
    [call] = site.unknown_calls()
    settles_at(site, {"tools person": 1})
    assert needs(site) == {"unknown_outcomes": 1}
    site.post(f"/v1/calls/{call['id']}/resolve", happened=False)
    settles_at(site, {})
    assert needs(site) == {}


def test_a_quota_and_a_rate_hold_work(company):
    site = company.site(quotas={"concurrent_runs": 1}, tools={"read_order": {"calls_per_minute": 1}})
    site.erp.switch("stall", "read_order")
    site.start("why is order 742 still open")
    site.erp.wait_until("stalled", "read_order")
    site.start("why is order 742 still open")
    settles_at(site, {"tools tool": 1, "steps held": 1})
    site.erp.restore()
    settles_at(site, {"tools held": 1})


def test_workers_are_listed_with_their_queues(site):
    eventually(lambda: not shown(site).unserved, "both queues to have a worker")
    worker = heartbeats.live(site.deployment.ledger)[-1]
    assert worker.queues == ((worker.queues[0],) if site.deployment.postgres else (Queue.STEPS, Queue.TOOLS))
