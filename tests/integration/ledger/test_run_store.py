"""A commit is guarded by the run's version and the job's holder, and can hand the next job over."""

import pytest
import sqlalchemy as sa

from sayso.db import Transaction, jobs, pauses, run_store, runs
from sayso.db.run_store import RunStore
from sayso.errors import FencedOut
from sayso.models import CallStatus, Done, EventType, StopReason, Task, WakeUp, content_keys
from tests.support.chains import first_break
from tests.support.states import new_state, propose

STEP = WakeUp("site", Task.STEP, "run_1", run_id="run_1")


@pytest.fixture
def store(ledger):
    store = RunStore(ledger, lease_ms=600_000)
    store.create("site", lambda _tx, now: new_state(now))
    return store


def keep_none(_state, _due):
    return []


def two_reads(_tx, state):
    propose(state, CallStatus.QUEUED, CallStatus.QUEUED)
    return Done()


def closing(call_id):
    def transition(_tx, state):
        state.close_call(state.call(call_id), CallStatus.SUCCEEDED, call_id)
        return Done()

    return transition


def claim_call(store, call_id):
    return store.claim_and_load(WakeUp("site", Task.CALL, call_id, run_id="run_1"))


def stored(ledger):
    with ledger.read("site") as tx:
        state = run_store.load(tx, "run_1")
        assert first_break(state.run, runs.events_of(tx, "run_1")) is None
    return state


def test_parallel_calls_that_loaded_one_version_both_land_and_the_last_makes_the_step_due(store, ledger):
    lease, loaded = store.claim_and_load(STEP)
    store.commit(loaded.state, lease, two_reads, keep_none)
    claims = [claim_call(store, call_id) for call_id in ("call_1_0", "call_1_1")]
    assert len({loaded.state.run.version for _, loaded in claims}) == 1
    handed = [
        store.commit(loaded.state, lease, closing(lease.subject), lambda _, due: due)[2]
        for lease, loaded in claims
    ]
    assert [[lease.task for lease in leases] for leases in handed] == [[], [Task.STEP]]
    assert [seen.result for seen in stored(ledger).turns[0].observations] == ["call_1_0", "call_1_1"]
    assert store.claim_and_load(STEP) is None  # it is leased already


class EagerWorker:
    def __init__(self, has_room):
        self.has_room_for, self.taken = lambda _job: has_room, []

    def take(self, lease, loaded, _ended):
        self.taken.append((lease, loaded))


CALL = WakeUp("site", Task.CALL, "call_1_0", run_id="run_1")


def test_a_read_that_is_leased_as_it_is_stored_has_one_holder_who_sees_the_pauses(store, ledger):
    store.worker = EagerWorker(has_room=True)
    with ledger.write("site") as tx:
        pauses.pause(tx, "read_order", by="ops")
        store.add_call(tx, "run_1", lambda state: propose(state, CallStatus.QUEUED)[0])
        assert store.worker.taken == []  # not before the commit
    ((lease, loaded),) = store.worker.taken
    assert loaded.controls.paused == {"read_order"}
    assert store.claim_and_load(CALL) is None
    store.commit(loaded.state, lease, closing(lease.subject), keep_none)
    assert stored(ledger).call(lease.subject).status is CallStatus.SUCCEEDED


@pytest.mark.parametrize(("effect", "has_room"), [("write", True), ("read", False)])
def test_a_write_or_a_read_with_no_room_is_left_for_any_worker(store, ledger, effect, has_room):
    store.worker = EagerWorker(has_room)
    with ledger.write("site") as tx:
        store.add_call(tx, "run_1", lambda state: propose(state, CallStatus.QUEUED, effect=effect)[0])
    assert store.worker.taken == []
    assert store.claim_and_load(CALL)


def test_a_holder_that_was_overtaken_writes_nothing(store, ledger):
    lease, loaded = store.claim_and_load(STEP)
    with ledger.engine.begin() as connection:
        connection.execute(sa.text("UPDATE work SET due_at = 0"))
    assert store.claim_and_load(STEP)[0].losses == 1
    with pytest.raises(FencedOut):
        store.commit(loaded.state, lease, two_reads, keep_none)
    assert (stored(ledger).run, stored(ledger).calls) == (loaded.state.run, [])


def test_a_commit_whose_estimate_of_the_time_is_far_out_takes_the_databases(store, ledger):
    lease, loaded = store.claim_and_load(STEP)
    loaded.state.now += 3_600_000
    store.commit(loaded.state, lease, two_reads, keep_none)
    assert stored(ledger).calls[0].created_at < loaded.state.now - 3_000_000


def test_a_long_run_is_loaded_once_and_its_cached_content_goes_with_an_erasure(store, ledger):
    def five_steps(_tx, state):
        for _ in range(5):
            propose(state, CallStatus.DENIED)
        return two_reads(_tx, state)

    lease, loaded = store.claim_and_load(STEP)
    committed, *_ = store.commit(loaded.state, lease, five_steps, keep_none)
    with ledger.write("site") as tx, run_store.locked(tx, "run_1") as state:
        state.keep(content_keys.edit_note("call_6_0"), "Changed elsewhere.")
        state.record(EventType.APPROVAL_EDITED)
    state = claim_call(store, "call_6_0")[1].state
    assert state.contents[content_keys.QUESTION] is committed.state.contents[content_keys.QUESTION]
    assert state[content_keys.edit_note("call_6_0")] == "Changed elsewhere."

    with ledger.write("site") as tx, run_store.locked(tx, "run_1") as state:
        state.finish(StopReason.CANCELLED)
        state.erase("fact")
    assert claim_call(store, "call_6_1")[1].state.contents == {}


def test_a_run_that_is_cancelled_during_a_call_has_its_end_reported_once(store, ledger, monkeypatch):
    ended = []
    monkeypatch.setattr(run_store, "report_end", ended.append)
    lease, loaded = store.claim_and_load(STEP)
    store.commit(loaded.state, lease, two_reads, keep_none)
    lease, loaded = claim_call(store, "call_1_0")
    with ledger.write("site") as tx, run_store.locked(tx, "run_1") as state:
        state.finish(StopReason.CANCELLED)
    store.commit(loaded.state, lease, closing("call_1_0"), keep_none)
    assert len(ended) == 1


def test_a_commit_that_closes_a_write_locks_its_key_before_its_jobs_row(store, monkeypatch):
    """A leader holds that lock while it schedules its follower's job, so the other order can deadlock."""

    def close_as_a_write(_tx, state):
        call = state.move_call(state.call("call_1_0"), CallStatus.QUEUED, write_key="key")
        state.close_call(call, CallStatus.FAILED, "An identical call came first.")
        return Done()

    lease, loaded = store.claim_and_load(STEP)
    store.commit(loaded.state, lease, two_reads, keep_none)
    lease, loaded = claim_call(store, "call_1_0")
    locks = []
    monkeypatch.setattr(Transaction, "lock_parts", lambda _tx, _name, parts: locks.extend(parts))
    monkeypatch.setattr(jobs, "end", lambda *_: locks.append("job"))
    store.commit(loaded.state, lease, close_as_a_write, keep_none)
    assert locks == ["key", "job"]
