"""Rate limits that all workers share. A limit is a name, and the time at which it is next free.

Slack counts by app, and all tenants share the app. So these rows belong to no real tenant.
"""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.scope import Transaction
from sayso.db.tables import NOW, paces

EVERYONE = "*"
"""The tenant of these transactions. No configuration can name it."""


@dataclass(frozen=True)
class Pace:
    name: str
    interval_ms: int
    burst: int


_row = paces.c
_MS = sa.bindparam("ms", type_=sa.BigInteger)
_BOOK = scope.Upsert(
    paces,
    key=("name",),
    new={"free_at": NOW + _MS},
    existing={"free_at": sa.case((_row.free_at > NOW, _row.free_at), else_=NOW) + _MS},
)
_HOLD = scope.Upsert(
    paces,
    key=("name",),
    new={"free_at": NOW + _MS},
    existing={"free_at": sa.case((_row.free_at > NOW + _MS, _row.free_at), else_=NOW + _MS)},
)
_FREE_AT = scope.select(paces, sa.func.max(_row.free_at)).where(
    _row.name.in_(sa.bindparam("names", expanding=True))
)


def book(tx: Transaction, pace: Pace) -> int:
    """Take the next turn, and return its time. Turns are booked, so that waiters do not all wake together."""
    tx.run(_BOOK, name=pace.name, ms=pace.interval_ms)
    return free_at(tx, [pace.name]) - pace.burst * pace.interval_ms


def hold(tx: Transaction, name: str, seconds: float) -> None:
    tx.run(_HOLD, name=name, ms=int(seconds * 1000))


def free_at(tx: Transaction, names: Collection[str]) -> int:
    return int(tx.run(_FREE_AT, names=list(names)).scalar() or 0)
