"""Commits that arrive together share a statement, and each passes or fails by itself."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa

from sayso.db import group_commit, run_store, runs
from sayso.db.run_store import RunStore
from sayso.errors import FencedOut
from sayso.models import CallStatus, Done, StopReason, Task, WakeUp
from tests.support.chains import first_break
from tests.support.states import new_state, propose
from tests.support.waiting import eventually

RUNS = ["run_a", "run_b", "run_c"]


@pytest.fixture
def store(ledger, monkeypatch):
    monkeypatch.setattr(group_commit, "PATIENCE_SECONDS", 600)
    store = RunStore(ledger, lease_ms=600_000)
    for run_id in (*RUNS, "run_first"):
        store.create("site", lambda _tx, now, run_id=run_id: new_state(now, id=run_id))
    return store


def claim(store, subject, task=Task.STEP):
    return store.claim_and_load(WakeUp("site", task, subject))


def finish(_tx, state):
    state.charge(7, state.now)
    state.finish(StopReason.ACCEPTED)
    return Done()


def together(store, ledger, commits):
    """Hold one commit back until all of these wait behind it. Return their outcomes, and the commits made."""
    go, moments, first = threading.Event(), [], (claim(store, "run_first"), lambda *_: Done())

    def commit(claimed, transition):
        lease, loaded = claimed
        return store.commit(loaded.state, lease, transition, lambda *_: [])

    ledger.commit_hook = lambda moment: (moments.append(moment), go.wait())
    with ThreadPoolExecutor() as threads:
        threads.submit(commit, *first)
        eventually(lambda: moments, "the first commit to begin")
        outcomes = [threads.submit(commit, *parts) for parts in commits]
        eventually(lambda: len(store._groups["site"]._open[0]) == len(commits), "the others to arrive")
        go.set()
    return [type(outcome.exception()) if outcome.exception() else "done" for outcome in outcomes], (
        moments.count("after") - 1
    )


def stored(ledger, run_id):
    with ledger.read("site") as tx:
        state = run_store.load(tx, run_id)
        assert first_break(state.run, runs.events_of(tx, run_id)) is None
    return state


def sql(ledger, statement):
    with ledger.engine.begin() as connection:
        result = connection.execute(sa.text(statement))
        return result.scalars().all() if result.returns_rows else None


def test_three_runs_take_one_commit_and_their_spend_adds_up(store, ledger):
    assert together(store, ledger, [(claim(store, run_id), finish) for run_id in RUNS]) == (["done"] * 3, 1)
    assert [stored(ledger, run_id).run.cost for run_id in RUNS] == [7] * 3
    assert sql(ledger, "SELECT sum(cost) FROM spend") == [21]
    assert sql(ledger, "SELECT subject FROM work") == ["run_first"]


def test_an_overtaken_holder_writes_nothing_and_the_others_land(store, ledger):
    commits = [(claim(store, run_id), finish) for run_id in RUNS]
    sql(ledger, "UPDATE work SET holder = 'another' WHERE subject = 'run_b'")
    assert together(store, ledger, commits)[0] == ["done", FencedOut, "done"]
    assert [stored(ledger, run_id).run.finished for run_id in RUNS] == [True, False, True]
    assert sql(ledger, "SELECT sum(cost) FROM spend") == [14]
    assert sql(ledger, "SELECT subject FROM work ORDER BY subject") == ["run_b", "run_first"]


def test_a_write_that_the_database_refuses_fails_alone(store, ledger):
    def overspend(_tx, state):
        state.run.steps = state.run.max_steps + 1
        return Done()

    commits = [(claim(store, run_id), overspend if run_id == "run_b" else finish) for run_id in RUNS]
    assert together(store, ledger, commits)[0] == ["done", sa.exc.IntegrityError, "done"]
    assert sql(ledger, "SELECT sum(cost) FROM spend") == [14]


def test_a_commit_whose_later_row_is_refused_leaves_none_of_its_earlier_rows(store, ledger):
    def run_without_leave(_tx, state):
        (call,) = propose(state, CallStatus.QUEUED)
        state.pending.calls[call.id] = replace(call, verdict="deny")
        return Done()

    lease, loaded = claim(store, "run_a")
    with pytest.raises(sa.exc.IntegrityError, match="calls_run_only_with_leave"):
        store.commit(loaded.state, lease, run_without_leave, lambda *_: [])
    assert stored(ledger, "run_a").run == loaded.state.run
    store.commit(loaded.state, lease, finish, lambda *_: [])
    assert stored(ledger, "run_a").run.finished


def test_two_calls_of_one_run_both_land(store, ledger):
    def two_reads(_tx, state):
        propose(state, CallStatus.QUEUED, CallStatus.QUEUED)
        return Done()

    def closing(call_id):
        return lambda _tx, state: (
            state.close_call(state.call(call_id), CallStatus.SUCCEEDED, call_id) and Done()
        )

    lease, loaded = claim(store, "run_a")
    store.commit(loaded.state, lease, two_reads, lambda *_: [])
    calls = ["call_1_0", "call_1_1"]
    commits = [(claim(store, call_id, Task.CALL), closing(call_id)) for call_id in calls]
    assert together(store, ledger, commits)[0] == ["done", "done"]
    assert [seen.result for seen in stored(ledger, "run_a").turns[0].observations] == calls


@pytest.mark.parametrize("new_engine", ["postgresql"], indirect=True)
def test_a_locked_run_holds_up_no_other(store, ledger):
    (locked_lease, locked), (free_lease, free) = claim(store, "run_a"), claim(store, "run_b")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with ThreadPoolExecutor(1) as threads:
        with ledger.write("site") as tx, run_store.locked(tx, "run_a"):
            held_up = threads.submit(store.commit, locked.state, locked_lease, finish, lambda *_: [])
            eventually(lambda: sql(ledger, waiting), "the commit to wait")
            store.commit(free.state, free_lease, finish, lambda *_: [])
        assert held_up.result()[0].state.run.finished
    assert sql(ledger, "SELECT sum(cost) FROM spend") == [14]


@pytest.mark.parametrize("new_engine", ["postgresql"], indirect=True)
def test_a_group_that_waits_for_a_lock_holds_up_no_claim_or_commit(store, ledger, monkeypatch):
    monkeypatch.setattr(group_commit, "PATIENCE_SECONDS", 0.01)
    for_spend = (
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    (first_lease, first), (stuck_lease, stuck) = claim(store, "run_first"), claim(store, "run_a")
    store.commit(first.state, first_lease, finish, lambda *_: [])
    with ThreadPoolExecutor(1) as threads:
        with ledger.engine.begin() as connection:
            connection.execute(sa.text("LOCK TABLE spend"))
            held_up = threads.submit(store.commit, stuck.state, stuck_lease, finish, lambda *_: [])
            eventually(lambda: sql(ledger, for_spend), "the commit to wait")
            lease, loaded = claim(store, "run_b")
            assert store.commit(loaded.state, lease, lambda *_: Done(), lambda *_: [])[1] == Done()
        assert held_up.result()[0].state.run.finished


def test_a_lease_on_another_tenants_job_passes_no_guard(store, ledger):
    store.create("other", lambda _tx, now: new_state(now, tenant="other", id="run_a"))
    lease, _ = claim(store, "run_a")
    _, theirs = store.claim_and_load(WakeUp("other", Task.STEP, "run_a"))
    with pytest.raises(FencedOut):
        store.commit(theirs.state, replace(lease, tenant_id="other"), finish, lambda *_: [])
    assert sql(ledger, "SELECT id FROM runs WHERE finished_at IS NOT NULL") == []
