"""However the rollups are cut up, delayed or repeated, a reader's figures stay the same."""

import itertools

import pytest
import sqlalchemy as sa

from sayso.db import heartbeats, jobs, scope
from sayso.db.tables import runs
from sayso.errors import FencedOut
from sayso.models import Queue, Task, WakeUp
from sayso_orchestrator.metrics import rollups
from sayso_orchestrator.metrics.rollups import TimeRange
from sayso_orchestrator.metrics.tallies import MINUTE_MS, Measure, TallyKey

_numbers = itertools.count()
_BLANK = {sa.Text: "", sa.Boolean: False, sa.Integer: 0, sa.BigInteger: 0}


def add_run(tx, finished_at):
    row = {column.name: _BLANK.get(type(column.type)) for column in runs.c if not column.nullable}
    del row["tenant"]
    ending = {"status": "finished", "stop_reason": "accepted", "finished_at": finished_at}
    more = {"id": f"run_{next(_numbers)}", "cost": 7, "created_at": finished_at - 2000}
    tx.run(scope.insert(runs), **row | ending | more)


def claim(ledger, lease_ms=60_000):
    with ledger.write("site") as tx:
        jobs.schedule(tx, Task.ROLL_UP, rollups.SUBJECT)
        return jobs.claim(tx, WakeUp("site", Task.ROLL_UP, rollups.SUBJECT), lease_ms)


def roll_up(ledger, lease):
    with ledger.write("site") as tx:
        jobs.end(tx, lease, rollups.roll_up(ledger, lease, tx))


def accepted(ledger):
    with ledger.read("site") as tx:
        return rollups.totals(tx)[TallyKey(Measure.RUNS, ("accepted",))]


def test_small_batches_change_no_figure_even_when_they_end_among_runs_of_one_instant(ledger, monkeypatch):
    monkeypatch.setattr(rollups, "BATCH_RUNS", 2)
    with ledger.write("site") as tx:
        now = tx.now()
        for minutes in (20_000, 3000, 300, 300, 300, 30, 5, 0):
            add_run(tx, now - minutes * MINUTE_MS)

    def figures():
        with ledger.read("site") as tx:
            totals = [rollups.history(tx, span).total for span in TimeRange]
        return accepted(ledger), [(total.runs, total.cost, total.latency.mean) for total in totals]

    marks = []
    for _ in range(4):
        assert figures() == (8, [(3, 21, 2), (6, 42, 2), (7, 49, 2)])
        roll_up(ledger, claim(ledger))
        with ledger.read("site") as tx:
            marks.append(rollups.mark(tx))
    assert marks == sorted(set(marks))
    assert marks[-1] > now - 5 * MINUTE_MS
    assert figures() == (8, [(3, 21, 2), (6, 42, 2), (7, 49, 2)])


def test_a_worker_that_has_lost_its_lease_adds_nothing(ledger):
    with ledger.write("site") as tx:
        add_run(tx, tx.now() - MINUTE_MS)
    lost, current = claim(ledger, lease_ms=0), claim(ledger)
    with pytest.raises(FencedOut):
        roll_up(ledger, lost)
    with ledger.read("site") as tx:
        assert rollups.mark(tx) == 0
    roll_up(ledger, current)
    assert accepted(ledger) == 1


@pytest.mark.parametrize("new_engine", ["postgresql"], indirect=True)
def test_a_run_whose_transaction_was_open_during_a_rollup_is_still_counted(ledger, monkeypatch):
    monkeypatch.setattr(rollups, "_MARGIN_MS", 2)
    with ledger.write("site") as slow:
        add_run(slow, finished_at := slow.now())
        while slow.now() < finished_at + 10:
            pass
        roll_up(ledger, claim(ledger))
    assert accepted(ledger) == 1


def test_a_worker_that_stops_beating_is_no_longer_listed(ledger):
    heartbeats.beat(ledger, "killed", [Queue.TOOLS], 8, 0, good_for_ms=0)
    heartbeats.beat(ledger, "alive", [Queue.STEPS], 8, 3, good_for_ms=60_000)
    assert [(worker.name, worker.busy) for worker in heartbeats.live(ledger)] == [("alive", 3)]
