"""The task that keeps a tenant's memory in step with time, and finishes an erasure that was cut short."""

from collections.abc import Sequence
from functools import partial

from memory_service import conflicts, store
from memory_service.erasure import AT_ONCE, TAKE_OVER_AFTER_MS, Eraser
from memory_service.facts import Fact
from memory_service.rules import Rules
from memory_service.traces import StopRun
from memory_service.writing import SWEEP, SWEEP_EVERY_MS
from sayso.config.values import milliseconds
from sayso.ledger import scope, work
from sayso.ledger.scope import Tx
from sayso.ledger.work import Lease
from sayso.runtime import Runtime

_PAST_RETENTION = """COALESCE(facts.ending, '') <> 'erasing' AND (facts.retain_until <= :now
    OR CASE WHEN facts.ending = 'superseded' THEN facts.ended_at ELSE facts.valid_until END <= :ended_by)"""


def sweep_memory(runtime: Runtime, stop_run: StopRun, lease: Lease) -> None:
    config, eraser = runtime.config, Eraser(runtime, lease.tenant, stop_run)
    if lease.subject != SWEEP:
        finished = eraser.finish()
        with runtime.ledger.write(lease.tenant) as tx:
            return work.finish(tx, lease) if finished else work.retry(tx, lease, TAKE_OVER_AFTER_MS / 1000)
    if lease.tenant in config.tenants:
        rules = Rules.of(config, lease.tenant)
        _apply_retention(eraser, rules)
        with runtime.ledger.write(lease.tenant) as tx:
            conflicts.reconcile_all(tx, rules, tx.now())
    with runtime.ledger.write(lease.tenant) as tx:
        return work.defer(tx, lease, SWEEP_EVERY_MS / 1000)


def _apply_retention(eraser: Eraser, rules: Rules) -> None:
    sql = f"SELECT id FROM facts WHERE tenant = :scope_tenant AND {_PAST_RETENTION}"
    with eraser.runtime.ledger.read(eraser.tenant) as tx:
        due = tx.run(scope.by_hand(sql), **_times(tx, rules)).scalars().all()
    batches = (due[start : start + AT_ONCE] for start in range(0, len(due), AT_ONCE))
    if due:
        eraser.erase(*(partial(_still_due, batch) for batch in batches), by="(retention)")


def _still_due(ids: Sequence[str], tx: Tx, rules: Rules) -> list[Fact]:
    """One may have been renewed since it was found."""
    return store.select(tx, "id", ids, _PAST_RETENTION, **_times(tx, rules))


def _times(tx: Tx, rules: Rules) -> dict[str, int | None]:
    now, retention = tx.now(), rules.memory.retention
    return {"now": now, "ended_by": now - milliseconds(retention) if retention else None}
