"""Seals in batches, in the background. A run's own commits only raise a flag on its row."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from sayso.audit import trail
from sayso.db import Ledger, Transaction, scope, tables
from sayso.db.batch import Batch, Passed, Rows, json_rows
from sayso.db.tables import NOW, actions, runs
from sayso.jsondata import JsonObject
from sayso.keys import Keyring

EVERY_SECONDS = 1
BATCH = 500

# Spelled as the partial indexes spell it, or SQLite would not use them.
_UNSEALED = sa.text("unsealed")
_TENANTS = sa.union(*(sa.select(table.c.tenant).where(_UNSEALED) for table in (runs, actions)))
_WAITING = scope.select(runs, runs.c.id).where(_UNSEALED).order_by(runs.c.finished_at, runs.c.id).limit(BATCH)
_seal = tables.seals.c


def _reads(_dialect: str, _passed: Passed) -> dict[str, Any]:
    chosen = runs.c.id.in_(_WAITING.correlate(None))
    heads = scope.select(runs, runs.c.id, runs.c.finished_at, runs.c.last_seq, runs.c.last_hash)
    earlier = scope.select(tables.seals, _seal.subject, _seal.through, _seal.head)
    return {
        "runs": heads.where(chosen).with_for_update(key_share=True, skip_locked=True),
        "earlier": earlier.where(_seal.subject.in_(_WAITING)),
        "actions": scope.select(actions, actions.c.id).where(_UNSEALED).order_by(actions.c.at).limit(BATCH),
        "last": scope.select(tables.seals, _seal.number, _seal.mac).order_by(_seal.number.desc()).limit(1),
    }


def _writes(dialect: str, passed: Passed) -> dict[str, Any]:
    columns = {column.name: column.type for column in _seal if column.name != "tenant"}
    new = json_rows(dialect, "seals", columns)
    done = {
        f"{table.name}_done": scope.update(table)
        .where(table.c.id.in_(json_rows(dialect, table.name, {"id": sa.Text()}).select()))
        .values(unsealed=sa.false())
        for table in (runs, actions)
    }
    return {"new": scope.insert_from(dialect, tables.seals, dict(new.c.items()), passed.exists()), **done}


_CLOCK = scope.mark(sa.select(NOW.label("now")))
_READ, _WRITE = Batch(lambda _: _CLOCK, _reads), Batch(lambda _: _CLOCK, _writes)


def seal_pending(ledger: Ledger, keys: Keyring) -> None:
    """Seal every finished run and action that has no seal yet. Tenants take turns, a batch each."""
    with ledger.across_tenants() as connection:
        tenants = connection.scalars(_TENANTS).all()
    while tenants:
        tenants = [tenant_id for tenant_id in tenants if seal_batch(ledger, keys, tenant_id)]


def seal_batch(ledger: Ledger, keys: Keyring, tenant_id: str) -> bool:
    """Seal one batch of a tenant's finished runs and actions. Return whether there may be more."""
    with ledger.write(tenant_id) as tx:
        # Its holder waits for no other lock, so it needs no place in their order.
        tx.lock("seals")
        found = _READ.run(tx) or {}
        (last,) = found["last"] or [{"number": 0, "mac": ""}]
        signer = {"tenant": tenant_id, "at": found["guard"][0]["now"], "key_id": trail.id_of_key(keys)}
        seals, mac = [], last["mac"]
        for number, (_, subject, covered) in enumerate(sorted(_heads(tx, found)), start=last["number"] + 1):
            seal = trail.Seal(number=number, subject=subject, previous=mac, **signer, **covered).signed(keys)
            seals.append(seal.fields())
            mac = seal.mac
        rows = {"seals": seals, "runs": found["runs"], "actions": found["actions"]}
        _WRITE.run(tx, **{name: json.dumps(given) for name, given in rows.items()})
    return BATCH in (len(found["runs"]), len(found["actions"]))


def _heads(tx: Transaction, found: Mapping[str, Rows]) -> Iterator[tuple[int, str, JsonObject]]:
    """Yield each unsealed run's or action's time and id, with the fields of the seal that will cover it."""
    latest = {seal["subject"]: seal for seal in sorted(found["earlier"], key=lambda seal: seal["through"])}
    for run in found["runs"]:
        seal = latest.get(run["id"], {"through": 0, "head": ""})
        if run["last_seq"] > seal["through"]:
            start = {"kind": trail.RUN, "after": seal["through"], "start": seal["head"]}
            end = {"through": run["last_seq"], "head": run["last_hash"]}
            yield run["finished_at"], run["id"], start | end
    if found["actions"]:
        for action in trail.actions_of(tx, [row["id"] for row in found["actions"]]).values():
            head = trail.digest_of_action(tx.tenant_id, action)
            covered = {"kind": trail.ACTION, "after": 0, "start": "", "through": 0, "head": head}
            yield action["at"], action["id"], covered
