"""The audit trail: names, verdicts, counts and salted digests, chained by hash within a run."""

from collections.abc import Sequence

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.scope import Transaction
from sayso.db.tables import events
from sayso.jsondata import JsonObject
from sayso.models.event import Event, EventType, link
from sayso.models.run import Run

_INSERT = scope.prepared(scope.insert(events))
_AFTER = (
    scope.select(events, events.c.seq, events.c.type, events.c.at, events.c.data, events.c.hash)
    .where(events.c.run_id == sa.bindparam("run_id"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
)


def chain(run: Run, kind: EventType, at: int, data: JsonObject) -> Event:
    """Make the run's next event, and move the head of its chain there."""
    run.last_seq += 1
    run.last_hash = link(run.tenant, run.id, run.last_hash, run.last_seq, kind, at, data)
    return Event(run.last_seq, kind.value, at, data, run.last_hash)


def insert(tx: Transaction, run_id: str, new: Sequence[Event]) -> None:
    tx.run_each(_INSERT, [{"run_id": run_id, **vars(event)} for event in new])


def of_run(tx: Transaction, run_id: str, *, after: int = 0, limit: int | None = None) -> list[Event]:
    query = _AFTER if limit is None else _AFTER.limit(limit)
    return [Event(*row) for row in tx.run(query, run_id=run_id, after=after)]
