"""When a requester has asked approvers so much that their runs must wait."""

from sayso.config.model import Tenant
from sayso.config.values import milliseconds
from sayso.db import scope
from sayso.db.tables import NOW
from sayso.db.transaction import Transaction
from sayso_approvals.store import approvals

_row = approvals.c


def slowed_until(tx: Transaction, tenant: Tenant, person: str) -> int | None:
    """When enough of their asks will have left the window. None if they need not wait."""
    if (limits := tenant.fatigue) is None:
        return None
    window = milliseconds(limits.flood_window)
    one_too_many = (
        scope.select(approvals, _row.created_at)
        .where(_row.requester == person, _row.created_at > NOW - window, _row.asked_at.is_not(None))
        .order_by(_row.created_at.desc())
        .offset(limits.flood_asks - 1)
        .limit(1)
    )
    asked_at = tx.run(one_too_many).scalar()
    return None if asked_at is None else int(asked_at) + window
