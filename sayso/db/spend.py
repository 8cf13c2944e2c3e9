"""What a tenant has spent on models each UTC day, reservations included."""

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.scope import Transaction
from sayso.db.tables import DAY_MS, spend

_AMOUNT = sa.bindparam("amount", type_=sa.BigInteger)
_ADD = scope.prepared(
    scope.Upsert(spend, ("day",), new={"cost": _AMOUNT}, existing={"cost": spend.c.cost + _AMOUNT})
)
_ON_DAY = scope.select(spend, spend.c.cost).where(spend.c.day == sa.bindparam("this_day"))


def add(tx: Transaction, at: int, amount: int) -> None:
    """The day's row stays locked until commit, so a total read afterwards is exact."""
    tx.run(_ADD, day=at // DAY_MS, amount=amount)


def on_day_of(tx: Transaction, at: int) -> int:
    return int(tx.run(_ON_DAY, this_day=at // DAY_MS).scalar() or 0)
