"""Seals the trail in batches, in the background. A run's own commits only set a flag on its row."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from sayso.audit import tables, trail
from sayso.audit.tables import actions
from sayso.audit.trail import ACTION, RUN, Seal
from sayso.db import scope
from sayso.db.ledger import Ledger
from sayso.db.tables import runs
from sayso.db.transaction import Transaction
from sayso.keys import Keyring

EVERY_SECONDS = 1
BATCH = 500

# Spelled as the partial indexes spell it, or SQLite would not use them.
_UNSEALED = sa.text("unsealed")
_TENANTS = sa.union(*(sa.select(table.c.tenant).where(_UNSEALED) for table in (runs, actions)))
_RUNS = (
    scope.select(runs, runs.c.id, runs.c.finished_at, runs.c.last_seq, runs.c.last_hash)
    .where(_UNSEALED)
    .order_by(runs.c.finished_at)
    .limit(BATCH)
    .with_for_update(key_share=True, skip_locked=True)
)
_ACTIONS = scope.select(actions, actions.c.id).where(_UNSEALED).order_by(actions.c.at).limit(BATCH)
_IDS = sa.bindparam("ids", type_=sa.Text, expanding=True)
_RUNS_DONE = scope.update(runs).where(runs.c.id.in_(_IDS)).values(unsealed=False)
_ACTIONS_DONE = scope.update(actions).where(actions.c.id.in_(_IDS)).values(unsealed=False)
_INSERT = scope.insert(tables.seals)


@dataclass(frozen=True, order=True)
class _Head:
    at: int
    subject: str
    kind: str
    hash: str
    through: int = 0
    after: int = 0
    start: str = ""


def seal_pending(ledger: Ledger, keys: Keyring) -> None:
    """Seal every finished run and action that has no seal yet. Tenants take turns, a batch each."""
    with ledger.across_tenants() as connection:
        tenants = connection.scalars(_TENANTS).all()
    while tenants:
        tenants = [tenant_id for tenant_id in tenants if seal_batch(ledger, keys, tenant_id)]


def seal_batch(ledger: Ledger, keys: Keyring, tenant_id: str) -> bool:
    """Seal one batch of a tenant's runs and actions. Return True if there may be more."""
    with ledger.write(tenant_id) as tx:
        # Its holder waits for no other lock, so it needs no place in their order.
        tx.lock("seals")
        finished, action_ids = tx.run(_RUNS).all(), tx.run(_ACTIONS).scalars().all()
        heads = []
        if finished:
            run_ids = [run.id for run in finished]
            earlier = trail.latest_seals_of(tx, run_ids)
            for run in finished:
                after, start = (last.through, last.head) if (last := earlier.get(run.id)) else (0, "")
                if run.last_seq > after:
                    heads.append(
                        _Head(run.finished_at or 0, run.id, RUN, run.last_hash, run.last_seq, after, start)
                    )
            tx.run(_RUNS_DONE, ids=run_ids)
        if action_ids:
            for action in trail.actions_of(tx, action_ids).values():
                heads.append(
                    _Head(action["at"], action["id"], ACTION, trail.digest_of_action(tenant_id, action))
                )
            tx.run(_ACTIONS_DONE, ids=action_ids)
        if heads:
            _append(tx, keys, sorted(heads))
    return BATCH in (len(finished), len(action_ids))


def _append(tx: Transaction, keys: Keyring, heads: Sequence[_Head]) -> None:
    last, now, key_id, rows = trail.latest_seal(tx), tx.now(), trail.id_of_key(keys), []
    for head in heads:
        last = Seal(
            tenant=tx.tenant_id,
            number=last.number + 1 if last else 1,
            at=now,
            kind=head.kind,
            subject=head.subject,
            after=head.after,
            start=head.start,
            through=head.through,
            head=head.hash,
            previous=last.mac if last else "",
            key_id=key_id,
        ).signed(keys)
        rows.append({name: value for name, value in last.fields().items() if name != "tenant"})
    tx.run_each(_INSERT, rows)
