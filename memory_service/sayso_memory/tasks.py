"""The task that keeps a tenant's memory in step with time, and finishes an erasure that was cut short."""

from collections.abc import Sequence
from functools import partial

from sayso.config.values import milliseconds
from sayso.db import Transaction, scope
from sayso.models import Done, JobResult, Lease, RetryIn, WaitFor
from sayso.runtime import Runtime
from sayso_memory import conflicts, store
from sayso_memory.erasure import AT_ONCE, TAKE_OVER_AFTER_MS, Eraser, StopRun
from sayso_memory.models import Fact, Rules
from sayso_memory.service import SWEEP, SWEEP_EVERY_MS

_PAST_RETENTION = """COALESCE(facts.ending, '') <> 'erasing' AND (facts.retain_until <= :now
    OR CASE WHEN facts.ending = 'superseded' THEN facts.ended_at ELSE facts.valid_until END <= :ended_by)"""


def sweep_memory(runtime: Runtime, stop_run: StopRun, lease: Lease, tx: Transaction) -> JobResult:
    config, eraser = runtime.config, Eraser(runtime, lease.tenant_id, stop_run)
    if lease.subject != SWEEP:
        return Done() if eraser.finish() else RetryIn(TAKE_OVER_AFTER_MS / 1000)
    if lease.tenant_id in config.tenants:
        rules = Rules.of(config, lease.tenant_id)
        _apply_retention(eraser, rules)
        conflicts.reconcile_all(tx, rules, tx.now())
    return WaitFor(SWEEP_EVERY_MS / 1000)


def _apply_retention(eraser: Eraser, rules: Rules) -> None:
    sql = f"SELECT id FROM facts WHERE tenant = :scope_tenant AND {_PAST_RETENTION}"
    with eraser.runtime.ledger.read(eraser.tenant_id) as tx:
        due = tx.run(scope.by_hand(sql), **_times(tx, rules)).scalars().all()
    batches = (due[start : start + AT_ONCE] for start in range(0, len(due), AT_ONCE))
    if due:
        eraser.erase(*(partial(_still_due, batch) for batch in batches), by="(retention)")


def _still_due(ids: Sequence[str], tx: Transaction, rules: Rules) -> list[Fact]:
    """Load the facts that are still past retention. One may have been renewed since it was found."""
    return store.select(tx, "id", ids, _PAST_RETENTION, **_times(tx, rules))


def _times(tx: Transaction, rules: Rules) -> dict[str, int | None]:
    now, retention = tx.now(), rules.memory.retention
    return {"now": now, "ended_by": now - milliseconds(retention) if retention else None}
