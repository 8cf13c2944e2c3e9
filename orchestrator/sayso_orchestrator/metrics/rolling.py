"""The task that moves a tenant's rollups forward. Steps and calls do nothing for it.

A batch is stored with its mark in one fenced commit, so nothing is counted twice. Nothing is missed
either, because the mark never passes a time that an open transaction could still store.
"""

import sqlalchemy as sa

from sayso.db import jobs, scope
from sayso.db.ledger import Ledger
from sayso.db.tables import runs
from sayso.db.transaction import Transaction
from sayso.models.job import Done, JobResult, Lease, Task, WaitFor
from sayso.runtime import Runtime
from sayso_orchestrator.metrics import rollups, tallies

CHECK_SECONDS = 20
BATCH_RUNS = 5000
# For a clock that is set back, and for sessions of another database role, whose age cannot be seen.
_MARGIN_MS = 20_000
SUBJECT = "metrics"
_OLDEST_TRANSACTION_MS = sa.text(
    "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp() - MIN(xact_start)) * 1000 AS BIGINT) "
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sayso'"
)
_END_OF_BATCH = (
    scope.select(runs, runs.c.finished_at + 1)
    .where(runs.c.finished_at >= sa.bindparam("since"))
    .order_by(runs.c.finished_at)
    .offset(sa.bindparam("most"))
    .limit(1)
)


def start_rollups(runtime: Runtime) -> None:
    """Only for tenants that have something new, so an idle one costs no writes."""
    for tenant_id in runtime.config.tenants:
        with runtime.ledger.read(tenant_id) as tx:
            is_behind = _is_behind(tx)
        if is_behind:
            with runtime.ledger.write(tenant_id) as tx:
                jobs.schedule(tx, Task.ROLL_UP, SUBJECT)


def roll_up(ledger: Ledger, lease: Lease, tx: Transaction) -> JobResult:
    settled = lease.claimed_at - _oldest_transaction_ms(ledger) - _MARGIN_MS
    with ledger.read(lease.tenant_id) as reading:
        since = rollups.mark(reading)
        end_of_batch = reading.run(_END_OF_BATCH, since=since, most=BATCH_RUNS - 1).scalar()
        until = max(since, min(settled, end_of_batch or settled))
        by_minute = tallies.of_runs_by_minute(reading, since, until)
        rest = tallies.of_calls(reading, since, until, for_keeps=True)
    jobs.hold(tx, lease)  # first, so that a worker which was overtaken waits for no tally's row
    rollups.add(tx, since, until, by_minute, rest)
    return WaitFor(0) if until < settled else Done()


def _is_behind(tx: Transaction) -> bool:
    since, until = rollups.mark(tx), tx.now() - _MARGIN_MS
    first_finish = tx.run(_END_OF_BATCH, since=since, most=0).scalar()
    if first_finish is not None:
        return bool(first_finish <= until)
    return bool(tallies.of_calls(tx, since, until, for_keeps=True))


def _oldest_transaction_ms(ledger: Ledger) -> int:
    """SQLite has one writer, so every earlier one had ended when the lease was claimed."""
    if ledger.engine.dialect.name != "postgresql":
        return 0
    with ledger.across_tenants() as connection:
        return int(connection.scalar(_OLDEST_TRANSACTION_MS) or 0)
