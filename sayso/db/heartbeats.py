"""Which workers are alive. This only informs operators: leases, not heartbeats, recover lost work."""

from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.ledger import Ledger
from sayso.db.tables import NOW, heartbeats
from sayso.models import Queue

# A worker serves them all. No tenant can have this name.
_EVERY_TENANT = "*"


@dataclass(frozen=True)
class LiveWorker:
    name: str
    queues: tuple[Queue, ...]
    threads: int
    busy: int
    """Threads that had a task at its last beat, for any tenant."""
    started_at: int
    seen_at: int


_row = heartbeats.c
_FRESH = {
    "busy": sa.bindparam("now_busy", type_=sa.Integer),
    "seen_at": NOW,
    "lapses_at": NOW + sa.bindparam("ms", type_=sa.BigInteger),
}
_BEAT = scope.Upsert(heartbeats, ("worker",), new={"started_at": NOW, **_FRESH}, existing=_FRESH)
_LEAVE = scope.delete(heartbeats).where(_row.worker == sa.bindparam("this_worker"))
_FORGET_LAPSED = scope.delete(heartbeats).where(_row.lapses_at <= NOW)
_SHOWN = (_row.worker, _row.queues, _row.threads, _row.busy, _row.started_at, _row.seen_at)
_LIVE = scope.select(heartbeats, *_SHOWN).where(_row.lapses_at > NOW).order_by(_row.started_at, _row.worker)


def beat(ledger: Ledger, name: str, queues: list[Queue], threads: int, busy: int, good_for_ms: int) -> None:
    with ledger.write(_EVERY_TENANT, queueing=False) as tx:
        tx.run(_BEAT, worker=name, queues=queues, threads=threads, now_busy=busy, ms=good_for_ms)


def leave(ledger: Ledger, name: str) -> None:
    with ledger.write(_EVERY_TENANT, queueing=False) as tx:
        tx.run(_LEAVE, this_worker=name)


def forget_lapsed(ledger: Ledger) -> None:
    with ledger.write(_EVERY_TENANT, queueing=False) as tx:
        tx.run(_FORGET_LAPSED)


def live(ledger: Ledger) -> list[LiveWorker]:
    """Oldest first."""
    with ledger.read(_EVERY_TENANT) as tx:
        return [LiveWorker(name, tuple(map(Queue, queues)), *rest) for name, queues, *rest in tx.run(_LIVE)]
