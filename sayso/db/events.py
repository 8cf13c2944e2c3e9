"""Queries on a run's events."""

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import events
from sayso.db.transaction import Transaction
from sayso.models.event import Event

_AFTER = (
    scope.select(events, events.c.seq, events.c.type, events.c.at, events.c.data, events.c.hash)
    .where(events.c.run_id == sa.bindparam("run_id"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
)


def of_run(tx: Transaction, run_id: str, *, after: int = 0, limit: int | None = None) -> list[Event]:
    query = _AFTER if limit is None else _AFTER.limit(limit)
    return [Event(*row) for row in tx.run(query, run_id=run_id, after=after)]
