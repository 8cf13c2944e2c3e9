"""When each attempt at a rate-limited tool was begun, for as long as that counts."""

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.scope import Transaction
from sayso.db.tables import sendings

_MINUTE_MS = 60_000
_row = sendings.c
_OF_TOOL = _row.tool == sa.bindparam("this_tool")
_FORGET = scope.delete(sendings).where(_OF_TOOL, _row.at <= sa.bindparam("before"))
_RECENT = scope.select(sendings, _row.at).where(_OF_TOOL).order_by(_row.at)
_ADD = scope.insert(sendings)


def wait_or_count(tx: Transaction, tool: str, per_minute: int, now: int) -> float:
    """Seconds until there is room, or zero, and then this attempt is counted. The caller holds a lock."""
    tx.run(_FORGET, this_tool=tool, before=now - _MINUTE_MS)
    recent = tx.run(_RECENT, this_tool=tool).scalars().all()
    if len(recent) >= per_minute:
        return float(recent[-per_minute] + _MINUTE_MS - now) / 1000
    tx.run(_ADD, tool=tool, at=now)
    return 0
