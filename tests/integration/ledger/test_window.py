"""The backlog waits in rows, and only a window of each tenant's is published."""

import pytest

from sayso.db import jobs
from sayso.db.jobs import WINDOW
from sayso.db.run_store import RunStore
from sayso.models import Task


@pytest.fixture
def published(ledger):
    """A tenant has far more new runs than fit, and these are the wake-ups sent so far."""
    sent = []
    ledger.publish = sent.extend
    with ledger.write("busy") as tx:
        jobs.schedule_many(tx, Task.STEP, [f"new-{number}" for number in range(5 * WINDOW)])
    return sent


def test_a_full_window_holds_back_only_its_own_tenant_and_queue(ledger, published):
    assert len(published) == WINDOW
    for tenant_id, task in (("busy", Task.STEP), ("quiet", Task.STEP), ("busy", Task.CALL)):
        with ledger.write(tenant_id) as tx:
            jobs.schedule_many(tx, task, ["one-more"])
    assert [(each.tenant_id, each.task) for each in published[WINDOW:]] == [
        ("quiet", Task.STEP),
        ("busy", Task.CALL),
    ]


def test_each_claim_lets_one_more_through_and_runs_under_way_go_first(ledger, published):
    with ledger.write("busy") as tx:
        jobs.schedule(tx, Task.STEP, "under-way")
    for claimed, wake_up in enumerate(published):  # the list grows as it is read
        assert len(published) == min(claimed + WINDOW, 5 * WINDOW + 1)
        assert RunStore(ledger, lease_ms=600_000).claim_and_load(wake_up)
    assert published[WINDOW].subject == "under-way"
    assert len(set(published)) == len(published) == 5 * WINDOW + 1
