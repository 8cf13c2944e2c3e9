"""What a tenant has spent on models each UTC day, reservations included."""

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import DAY_MS, spend
from sayso.db.transaction import Transaction

_ON_DAY = scope.select(spend, spend.c.cost).where(spend.c.day == sa.bindparam("this_day"))


def on_day_of(tx: Transaction, at: int) -> int:
    """Return a day's total. A charge earlier in the transaction locks its row, so that is then exact."""
    return int(tx.run(_ON_DAY, this_day=at // DAY_MS).scalar() or 0)
