"""Erases old runs' content and keeps their trail. The erasure is one more event, and is sealed in turn."""

import sqlalchemy as sa

from sayso.config.values import milliseconds
from sayso.db import Ledger, Transaction, files, outbox, run_store, scope
from sayso.db.tables import KEEPS_CONTENT, NOW, runs
from sayso.messages import translator_for
from sayso.models import RunState, RunStatus, content_keys
from sayso.runtime import Runtime
from sayso.slack.notices import body_of

EVERY_SECONDS = 5
BATCH = 200

_run, _linked = runs.c, runs.alias("linked").c
_UNFINISHED = sa.exists().where(_linked.tenant == _run.tenant, _linked.status != RunStatus.FINISHED)
_HAS_DRILLS = sa.exists().where(_linked.tenant == _run.tenant, _linked.drill_of == _run.id)
_DRILLS = scope.select(runs, _run.id).where(_run.drill_of == sa.bindparam("source"), _run.erased_at.is_(None))
_NEXT_DUE = (
    scope.select(runs, _run.id, _HAS_DRILLS.label("has_drills"))
    .where(
        sa.text(KEEPS_CONTENT),
        _run.finished_at <= NOW - sa.bindparam("kept_for", type_=sa.BigInteger),
        # Whoever settles a write of unknown outcome needs its arguments.
        _run.working_calls + _run.waiting_calls == 0,
        # A linked run that is still at work may read this one's.
        ~_UNFINISHED.where(_linked.root_id == sa.func.coalesce(_run.root_id, _run.id)),
        ~_UNFINISHED.where(_linked.id == _run.root_id),
    )
    .order_by(_run.finished_at)
    .limit(1)
    .with_for_update(of=runs, key_share=True, skip_locked=True)
)


def apply_retention(runtime: Runtime) -> bool:
    """Erase one batch of each tenant's expired runs. Return True if there may be more."""
    config, more = runtime.config, False
    for tenant_id, tenant in config.tenants.items():
        if tenant.retention is not None:
            notice = translator_for(config, tenant_id)("past_retention")
            kept_for = milliseconds(tenant.retention)
            more |= all(_erase_next(runtime.ledger, tenant_id, kept_for, notice) for _ in range(BATCH))
    return more


def _erase_next(ledger: Ledger, tenant_id: str, kept_for: int, notice: str) -> bool:
    """Erase one expired run, if there is one. Locked runs are skipped, so workers can share a backlog."""
    with ledger.write(tenant_id) as tx:
        if (due := tx.run(_NEXT_DUE, kept_for=kept_for).first()) is None:
            return False
        # A drill is a copy, so it is kept no longer than its source. All locks come before any message's.
        drills = tx.run(_DRILLS.with_for_update(key_share=True), source=due.id) if due.has_drills else ()
        for run_id in [due.id, *(drill.id for drill in drills)]:
            with run_store.locked(tx, run_id) as state:
                erase_content(tx, state, notice, reason="retention")
    return True


def erase_content(tx: Transaction, state: RunState, notice: str, *, reason: str) -> None:
    """Erase a finished run's content. A message that is still to be sent says the notice instead."""
    if content_keys.ATTACHMENTS in state:
        files.erase_of_run(tx, state.run.id)
    state.erase(reason)
    outbox.erase_of_run(tx, state.run.id, body_of(notice))
