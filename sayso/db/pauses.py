"""Operators' switches that hold a tenant's work, or one tool's calls. Held work waits, and is not lost."""

from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import jobs, scope
from sayso.db.tables import NOW, pauses
from sayso.db.transaction import Transaction

RESUMED = "resumed"
# Resuming wakes held work at once, so this only matters if the switch's row is removed by hand.
RECHECK_SECONDS = 300
_WHOLE_TENANT = ""
_LOCK = "pauses"


@dataclass(frozen=True)
class Pause:
    tool: str | None
    paused_by: str
    paused_at: int


_row = pauses.c
_PAUSE = scope.Upsert(pauses, ("tool",), new={"paused_at": NOW}, existing={"paused_at": _row.paused_at})
_COVERING = scope.select(pauses, _row.tool).where(
    (_row.tool == _WHOLE_TENANT) | (_row.tool == sa.bindparam("this_tool"))
)


def pause(tx: Transaction, tool: str | None, by: str) -> None:
    tx.lock(_LOCK)
    tx.run(_PAUSE, tool=tool or _WHOLE_TENANT, paused_by=by)


def resume(tx: Transaction, tool: str | None) -> None:
    tx.lock(_LOCK)
    tx.run(scope.delete(pauses).where(_row.tool == (tool or _WHOLE_TENANT)))
    jobs.wake(tx, RESUMED)


def is_paused(tx: Transaction, tool: str | None = None, *, locking: bool = False) -> bool:
    """With `locking`, the answer holds until commit: pausing and resuming wait for that."""
    if locking:
        tx.lock(_LOCK, shared=True)
    return tx.run(_COVERING, this_tool=tool or _WHOLE_TENANT).first() is not None


def all_of(tx: Transaction) -> list[Pause]:
    rows = tx.run(scope.select(pauses).order_by(_row.tool))
    return [Pause(row.tool or None, row.paused_by, row.paused_at) for row in rows]
