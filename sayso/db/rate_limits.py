"""Rate limits that all workers share: Slack's, and each tool's `calls_per_minute`.

A limit of Slack's is a name, and the time at which it is next free. Slack counts by app, and all tenants
share the app, so those rows belong to no real tenant. A tool's limit counts its attempts in the last minute.
"""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import NOW, paces, sendings
from sayso.db.transaction import Transaction

_EVERYONE = "*"
"""The tenant of Slack's limits. No configuration can name it."""


@dataclass(frozen=True)
class Pace:
    name: str
    interval_ms: int
    burst: int


_row = paces.c
_MS = sa.bindparam("ms", type_=sa.BigInteger)
_BOOKED = sa.case((_row.free_at > NOW, _row.free_at), else_=NOW) + _MS
_HELD = sa.case((_row.free_at > NOW + _MS, _row.free_at), else_=NOW + _MS)
_BOOK = scope.Upsert(paces, key=("name",), new={"free_at": NOW + _MS}, existing={"free_at": _BOOKED})
_HOLD = scope.Upsert(paces, key=("name",), new={"free_at": NOW + _MS}, existing={"free_at": _HELD})
_FREE_AT = scope.select(paces, sa.func.max(_row.free_at)).where(
    _row.name.in_(sa.bindparam("names", expanding=True))
)


def try_book(tx: Transaction, pace: Pace) -> int | None:
    """Take the next turn and return its time, or return None if another transaction is taking one.

    Turns are booked, so that those who wait do not all wake together.
    """
    if not (shared := tx.for_tenant(_EVERYONE)).try_lock(pace.name):
        return None
    shared.run(_BOOK, name=pace.name, ms=pace.interval_ms)
    return free_at(tx, [pace.name]) - pace.burst * pace.interval_ms


def room_at(tx: Transaction, pace: Pace, turns: int) -> int:
    """Return the time from which this many turns can be taken at once."""
    return free_at(tx, [pace.name]) + (turns - pace.burst) * pace.interval_ms


def hold(tx: Transaction, name: str, seconds: float) -> None:
    tx.for_tenant(_EVERYONE).run(_HOLD, name=name, ms=int(seconds * 1000))


def free_at(tx: Transaction, names: Collection[str]) -> int:
    return int(tx.for_tenant(_EVERYONE).run(_FREE_AT, names=list(names)).scalar() or 0)


_MINUTE_MS = 60_000
_sending = sendings.c
_OF_TOOL = _sending.tool == sa.bindparam("this_tool")
_FORGET = scope.delete(sendings).where(_OF_TOOL, _sending.at <= sa.bindparam("before"))
_RECENT = scope.select(sendings, _sending.at).where(_OF_TOOL).order_by(_sending.at)
_ADD = scope.insert(sendings)


def wait_or_count(tx: Transaction, tool: str, per_minute: int, now: int) -> float:
    """Count an attempt at a tool and return 0, or return the seconds until it has room."""
    tx.lock(f"rate of {tool}")
    tx.run(_FORGET, this_tool=tool, before=now - _MINUTE_MS)
    recent = tx.run(_RECENT, this_tool=tool).scalars().all()
    if len(recent) >= per_minute:
        return float(recent[-per_minute] + _MINUTE_MS - now) / 1000
    tx.run(_ADD, tool=tool, at=now)
    return 0
