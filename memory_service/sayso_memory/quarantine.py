"""Sets aside all that came from one source or run, and all that still comes, until it is released.

No fact is changed: queries apply the quarantine. So it takes effect at once, and a release loses nothing.
"""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa
import structlog
from pydantic import BaseModel

from sayso.db import Transaction, runs, scope
from sayso.db.actions import ActionType, record
from sayso.errors import NotFound
from sayso.runtime import Runtime
from sayso_memory import conflicts, store
from sayso_memory.models import QuarantineKind, Rules
from sayso_memory.tables import quarantines

log = structlog.get_logger()

_row = quarantines.c
_OF_RUN = scope.select(quarantines, _row.kind, _row.imposed_by, _row.created_at).where(
    _row.kind == "run", _row.name == sa.bindparam("run")
)


class Quarantine(BaseModel, val_temporal_unit="milliseconds"):
    kind: QuarantineKind
    name: str
    imposed_by: str
    created_at: datetime


def in_force(runtime: Runtime, tenant_id: str) -> list[Quarantine]:
    with runtime.ledger.read(tenant_id) as tx:
        rows = tx.run(scope.select(quarantines).order_by(_row.created_at.desc())).mappings()
        return [Quarantine(**row) for row in rows]


def impose(runtime: Runtime, tenant_id: str, kind: QuarantineKind, name: str, *, by: str) -> None:
    rules = Rules.of(runtime.config, tenant_id)
    with runtime.ledger.write(tenant_id) as tx:
        if kind == "source" and name not in rules.memory.sources:
            known = ", ".join(rules.memory.sources) or "none"
            raise NotFound(f"There is no such source. There are: {known}.")
        store.lock(tx)
        row = {"kind": kind, "imposed_by": by, "created_at": tx.now()}
        rows = [row | {"name": covered} for covered in _covered(tx, kind, name)]
        store.insert_rows(tx, "quarantines", rows, "ON CONFLICT DO NOTHING")
        conflicts.reconcile_all(tx, rules, tx.now())
        record(tx, ActionType.FACTS_QUARANTINED, by=by, **{str(kind): name})
    log.warning("facts quarantined", tenant=tenant_id, by=by, **{kind: name})


def release(runtime: Runtime, tenant_id: str, kind: QuarantineKind, name: str, *, by: str) -> None:
    rules = Rules.of(runtime.config, tenant_id)
    with runtime.ledger.write(tenant_id) as tx:
        # First, or a fact written meanwhile would miss its conflict with the released ones.
        store.lock(tx)
        if name not in store.quarantined(tx, kind):
            raise NotFound(f"That {kind} is not in quarantine.")
        tx.run(scope.delete(quarantines).where(_row.kind == kind, _row.name.in_(_covered(tx, kind, name))))
        conflicts.reconcile_all(tx, rules, tx.now())
        record(tx, ActionType.FACTS_RELEASED, by=by, **{str(kind): name})
    log.warning("facts released", tenant=tenant_id, by=by, **{kind: name})


def inherit(tx: Transaction, run_ids: Collection[str]) -> set[str]:
    """Quarantine those of these runs that work for a run in quarantine, and return them. Hold the lock."""
    rows = []
    for run_id in run_ids:
        run = runs.get(tx, run_id)
        while run.mandate and run.parent_id:
            if imposed := tx.run(_OF_RUN, run=run.parent_id).mappings().first():
                rows.append({**imposed, "name": run_id})
                break
            run = runs.get(tx, run.parent_id)
    store.insert_rows(tx, "quarantines", rows, "ON CONFLICT DO NOTHING")
    return {row["name"] for row in rows}


def _covered(tx: Transaction, kind: QuarantineKind, name: str) -> list[str]:
    """Return the names that a quarantine covers: a source, or a run with the runs that worked for it."""
    if kind == "source":
        return [name]
    run = runs.get(tx, name)
    return [name, *(linked.id for linked in runs.delegates(run, runs.linked_to(tx, [run.root])))]
