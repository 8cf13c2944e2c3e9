"""On PostgreSQL, a run's open commit holds up only the runs that share a limit with it."""

from contextlib import contextmanager

import pytest

from sayso.db import pauses, run_store, runs, scope
from sayso.db.gate_locks import GATE_LOCK
from sayso.db.tables import calls
from sayso.models import MICROS_PER_USD
from tests.fakes.providers import say
from tests.integration.engine.test_grants import GRANTING
from tests.integration.engine.test_policy import PERMIT, limit, note, script, statuses, trade
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("deployment", ["distributed"], indirect=True)

AGENTS = {"buy": script(trade(1)), "other": script(trade(1, "P-18")), "note": script(note("Chased."))}


def wait_for_blocked(site, count):
    blocked = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    eventually(lambda: len(site.deployment.sql(blocked)) == count, f"{count} commits to wait")


@contextmanager
def stuck_in_its_commit(site, **question):
    """Start a run, and keep its worker in the commit that has judged its first call."""
    ledger = site.deployment.ledger
    with ledger.write(site.name) as tx:
        pauses.pause(tx, None, by="operator")
    run = site.reaches(site.start(**question), "waiting")
    with ledger.write(site.name) as tx:
        in_the_way = tx.savepoint()
        place = {"id": "in the way", "run_id": run["id"], "step": 1, "position": 0, "tool": "", "attempts": 0}
        tx.run(scope.insert(calls), **place, status="denied", has_facts=False, holds_key=False, created_at=0)
        with ledger.write(site.name) as operators:
            pauses.resume(operators, None)
        wait_for_blocked(site, 1)
        yield run
        in_the_way.rollback()


@pytest.mark.parametrize(
    ("changes", "unrelated", "rival", "rivals_fate"),
    [
        pytest.param(
            {"tools": {"order_part": {"key": ["part_id"], "key_ttl": "1d"}}, "rules": [PERMIT]},
            {"agent": "other"},
            {"agent": "buy", "person": "colleague"},
            "replayed",
            id="a business key",
        ),
        pytest.param(
            {"rules": [PERMIT, limit(1)]},
            {"agent": "buy", "person": "colleague"},
            {"agent": "other"},
            "denied",
            id="a person's total",
        ),
        pytest.param(
            {"rules": [PERMIT, limit(1, by="tenant")]},
            {"agent": "note"},
            {"agent": "other", "person": "colleague"},
            "denied",
            id="a tenant's total",
        ),
    ],
)
def test_only_a_run_under_the_same_limit_waits(company, changes, unrelated, rival, rivals_fate):
    site = company.site(agents=AGENTS, **changes)
    with stuck_in_its_commit(site, agent="buy") as first:
        assert statuses(site.ask(**unrelated)) == ["succeeded"]
        second = site.start(**rival)
        wait_for_blocked(site, 2)
    assert [statuses(site.finished(run)) for run in (first, second)] == [["succeeded"], [rivals_fate]]


def test_a_write_waits_for_one_in_its_own_thread(company):
    site = company.site(agents=AGENTS, rules=[PERMIT])
    with stuck_in_its_commit(site, agent="buy", thread="pumps") as first:
        second = site.start(agent="note", thread="pumps")
        wait_for_blocked(site, 2)
    assert [statuses(site.finished(run)) for run in (first, second)] == [["succeeded"]] * 2


def test_two_runs_cannot_both_have_the_last_use_of_a_grant(company):
    site = company.site(agents=AGENTS, **GRANTING)
    granting = site.start(agent="buy")
    site.decide(site.pending()[0], grant={"for": "1h", "times": 1})
    site.finished(granting)
    with stuck_in_its_commit(site, agent="buy") as first:
        assert statuses(site.ask(agent="note")) == ["succeeded"]
        second = site.start(agent="buy")
        wait_for_blocked(site, 2)
    assert statuses(site.finished(first)) == ["succeeded"]
    assert statuses(site.reaches(second, "waiting")) == ["pending"]


@pytest.mark.parametrize("has_a_cap", [False, True])
def test_a_model_request_waits_for_anothers_charge_only_under_a_daily_cap(company, model, has_a_cap):
    company.deployment.keep_clear_of_midnight()
    site = company.site(agents=AGENTS, quotas={"daily_spend": 1} if has_a_cap else {})
    model.script(say("Done."))
    earlier = site.ask(agent="note")
    with site.deployment.ledger.write(site.name) as tx, run_store.locked(tx, earlier["id"]) as state:
        state.charge(MICROS_PER_USD, state.now)
        assert runs.spent_on_day_of(tx, state.now, locking=True) == MICROS_PER_USD
        run = site.start(agent="helper")
        wait_for_blocked(site, 1) if has_a_cap else site.finished(run)
    assert site.finished(run)["stop_reason"] == ("cost_exceeded" if has_a_cap else "accepted")


def test_a_write_is_sent_while_another_is_being_checked_against_the_pauses(company):
    site = company.site(agents=AGENTS)
    with site.deployment.ledger.write(site.name) as tx:
        assert not pauses.is_paused(tx, "add_note", locking=True)
        assert statuses(site.ask(agent="note")) == ["succeeded"]


def test_a_commit_with_too_many_keys_to_lock_takes_the_whole_gate(company):
    site = company.site(agents=AGENTS)
    with site.deployment.ledger.write(site.name) as tx:
        tx.lock_parts(GATE_LOCK, [str(number) for number in range(100_000)])
        run = site.start(agent="note")
        wait_for_blocked(site, 1)
    assert statuses(site.finished(run)) == ["succeeded"]
