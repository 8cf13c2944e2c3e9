"""Reads the trail as it is stored. It may have been edited, so no value is trusted to be well formed."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from sayso.audit.seals import RUN, Seal
from sayso.audit.tables import actions, plain, seals
from sayso.db import scope
from sayso.db.ledger import Ledger
from sayso.db.tables import events, runs
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject, canonical

PAGE = 200


@dataclass(frozen=True)
class Sealed:
    seal: Seal
    entries: list[JsonObject]
    """The events that it covers, in order, or its one action."""


def as_stored(table: sa.Table, *names: str) -> list[sa.ColumnElement[Any]]:
    """These columns, with no parsing of JSON or of states."""
    return [sa.type_coerce(table.c[name], sa.types.NullType()).label(name) for name in names]


_IDS = sa.bindparam("ids", type_=sa.Text, expanding=True)
_EVENTS = (
    scope.select(events, events.c.run_id, *as_stored(events, "seq", "type", "at", "data", "hash"))
    .join(runs)  # a run whose row is gone has been removed, whatever is left of it
    .where(events.c.run_id.in_(_IDS))
    .order_by(events.c.run_id, events.c.seq)
)
_ACTIONS = scope.select(actions, *as_stored(actions, "id", "type", "at", "person", "data")).where(
    actions.c.id.in_(_IDS)
)
_SEALS = (
    scope.select(seals).where(seals.c.number > sa.bindparam("beyond")).order_by(seals.c.number).limit(PAGE)
)
_TENANTS = sa.union(*(sa.select(table.c.tenant).distinct() for table in (seals, runs, actions)))


def tenants(ledger: Ledger) -> set[str]:
    """Those with a trail, even if they have left the configuration."""
    with ledger.across_tenants() as connection:
        return set(connection.scalars(_TENANTS))


def in_order(ledger: Ledger, tenant_id: str, *, after: int = 0) -> Iterator[Sealed]:
    """No transaction is open while the caller works."""
    while True:
        with ledger.read(tenant_id) as tx:
            page = [Seal(**plain(row)) for row in tx.run(_SEALS, beyond=after)]
            subjects = {seal.subject for seal in page}
            chains, acts = events_of(tx, subjects), actions_of(tx, subjects)
        for seal in page:
            if seal.kind == RUN:
                yield Sealed(seal, between(chains[seal.subject], seal.after, seal.through))
            else:
                yield Sealed(seal, [acts[seal.subject]] if seal.subject in acts else [])
        if len(page) < PAGE:
            return
        after = page[-1].number


def between(chain: list[JsonObject], after: int, through: int) -> list[JsonObject]:
    return [event for event in chain if after < event["seq"] <= through]


def events_of(tx: Transaction, run_ids: Collection[str]) -> defaultdict[str, list[JsonObject]]:
    chains = defaultdict(list)
    for row in tx.run(_EVENTS, ids=list(run_ids)):
        event = _entry(row)
        chains[event.pop("run_id")].append(event)
    return chains


def actions_of(tx: Transaction, ids: Collection[str]) -> dict[str, JsonObject]:
    return {row.id: _entry(row) for row in tx.run(_ACTIONS, ids=list(ids))}


def _entry(row: sa.Row[*tuple[Any, ...]]) -> JsonObject:
    entry = plain(row)
    try:
        data = json.loads(entry["data"])
        canonical(data)
    except (ValueError, RecursionError):
        return entry
    return {**entry, "data": data}
