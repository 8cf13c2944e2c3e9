"""Wake-ups that arrive together are claimed in one commit."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from sayso.db import jobs
from sayso.models.job import Task, WakeUp
from sayso.queue.claims import Claims
from tests.support.waiting import eventually

SUBJECTS = ["a", "b", "c"]


@pytest.fixture
def claims(ledger):
    with ledger.write("site") as tx:
        jobs.schedule_many(tx, Task.STEP, ["first", *SUBJECTS])
    return Claims(ledger, lease_ms=600_000)


def claim(claims, subject):
    return claims.claim(WakeUp("site", Task.STEP, subject))


def during_one_commit(claims, ledger, monkeypatch, subjects, then_fail=False):
    """Their outcomes, as futures, and how many transactions were begun for them."""
    write, begun, gathered = ledger.write, [], Event()

    @contextmanager
    def held_up(tenant_id):
        begun.append(tenant_id)
        with write(tenant_id) as tx:
            assert gathered.wait(60)
            yield tx
            if then_fail and len(begun) > 1:
                raise ConnectionError

    with monkeypatch.context() as patch, ThreadPoolExecutor(len(subjects) + 1) as threads:
        patch.setattr(ledger, "write", held_up)
        threads.submit(claim, claims, "first")
        eventually(lambda: begun, "the first commit")
        outcomes = [threads.submit(claim, claims, subject) for subject in subjects]
        eventually(lambda: len(claims._lines["site"].waiting) == len(subjects), "the others")
        gathered.set()
    return outcomes, len(begun) - 1


def test_each_gets_a_lease_of_its_own_from_one_commit(claims, ledger, monkeypatch):
    outcomes, commits = during_one_commit(claims, ledger, monkeypatch, SUBJECTS)
    leases = [each.result() for each in outcomes]
    assert [lease.subject for lease in leases] == SUBJECTS
    assert (len({lease.holder for lease in leases}), commits) == (3, 1)


def test_copies_of_a_message_get_one_lease_between_them(claims, ledger, monkeypatch):
    outcomes, _ = during_one_commit(claims, ledger, monkeypatch, ["a"] * 3)
    assert sum(each.result() is not None for each in outcomes) == 1


def test_a_failed_commit_gives_nobody_a_lease_and_leaves_the_work_due(claims, ledger, monkeypatch):
    outcomes, _ = during_one_commit(claims, ledger, monkeypatch, SUBJECTS, then_fail=True)
    assert [type(each.exception()) for each in outcomes] == [ConnectionError] * 3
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
            assert jobs.exists(tx, Task.STEP, "a")  # which sends the statement that locks it
            locked = threads.submit(claim, claims, "a")
            eventually(someone_waits, "the claim to wait")
            assert claim(claims, "b")
        assert locked.result().subject == "a"
