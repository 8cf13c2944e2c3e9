"""A job is leased to one worker at a time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso.db import jobs
from sayso.db.run_store import RunStore
from sayso.models import Task, WakeUp
from tests.support.waiting import eventually

SUBJECTS = ["a", "b", "c"]


@pytest.fixture
def claims(ledger):
    with ledger.write("site") as tx:
        jobs.schedule_many(tx, Task.STEP, SUBJECTS)
    return RunStore(ledger, lease_ms=600_000)


def claim(claims, subject):
    claimed = claims.claim_and_load(WakeUp("site", Task.STEP, subject))
    return claimed and claimed[0]


def together(claims, subjects):
    with ThreadPoolExecutor(len(subjects)) as threads:
        return [threads.submit(claim, claims, subject) for subject in subjects]


def test_each_gets_a_lease_of_its_own(claims):
    leases = [outcome.result() for outcome in together(claims, SUBJECTS)]
    assert [lease.subject for lease in leases] == SUBJECTS
    assert len({lease.holder for lease in leases}) == 3


def test_copies_of_a_message_get_one_lease_between_them(claims):
    assert sum(outcome.result() is not None for outcome in together(claims, ["a"] * 3)) == 1


def test_a_failed_commit_gives_nobody_a_lease_and_leaves_the_work_due(claims, ledger, monkeypatch):
    def fail(_moment):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(ledger, "commit_hook", fail)
        assert [type(outcome.exception()) for outcome in together(claims, SUBJECTS)] == [ConnectionError] * 3
    assert [claim(claims, subject).losses for subject in SUBJECTS] == [0] * 3


@pytest.mark.parametrize("new_engine", ["postgresql"], indirect=True)
def test_a_locked_row_is_waited_for_and_holds_up_no_other(claims, ledger):
    def someone_waits():
        with ledger.across_tenants() as connection:
            blocked = "datname = current_database() AND wait_event_type = 'Lock'"
            return connection.exec_driver_sql(f"SELECT 1 FROM pg_stat_activity WHERE {blocked}").all()

    with ThreadPoolExecutor(1) as threads:
        with ledger.write("site") as tx:
            jobs.schedule(tx, Task.STEP, "a")
            locked = threads.submit(claim, claims, "a")
            eventually(someone_waits, "the claim to wait")
            assert claim(claims, "b")
        assert locked.result().subject == "a"
