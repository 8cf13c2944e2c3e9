"""Each group that an approval has been put to, with that group's timers."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, fields

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.transaction import Transaction
from sayso_approvals.store import asks


@dataclass(frozen=True, kw_only=True)
class Ask:
    approval_id: str
    approvers: str
    channel: str | None
    """Where its card is, whatever the configuration says later. None is where the asker asked."""
    decides: bool
    """Its quorum is needed. A backup's is not, nor that of a group which has passed the request on."""
    asked_at: int
    remind_at: int | None = None
    """None once the reminder has gone."""
    escalate_at: int | None = None
    backup: str | None = None
    """Set on escalation: the group that may stand in for this one."""

    @property
    def card_key(self) -> str:
        """Groups in one channel share a card."""
        return f"card:{self.approval_id}:{self.channel or ''}"

    @property
    def timers(self) -> list[int]:
        return [at for at in (self.remind_at, None if self.backup else self.escalate_at) if at is not None]


_row = asks.c
_OF = (
    scope.select(asks, *(_row[each.name] for each in fields(Ask)))
    .where(_row.approval_id.in_(sa.bindparam("approval_ids", expanding=True)))
    .order_by(_row.asked_at, _row.approvers)
)
_UPDATE = scope.update(asks).where(
    _row.approval_id == sa.bindparam("this_approval"), _row.approvers == sa.bindparam("this_group")
)


def of_approvals(tx: Transaction, approval_ids: Collection[str]) -> dict[str, list[Ask]]:
    found = defaultdict(list)
    for row in tx.run(_OF, approval_ids=list(approval_ids)):
        found[row.approval_id].append(Ask(**row._mapping))
    return found


def insert(tx: Transaction, ask: Ask) -> None:
    tx.run(scope.insert(asks), **vars(ask))


def update(tx: Transaction, ask: Ask, **changes: object) -> None:
    tx.run(_UPDATE, this_approval=ask.approval_id, this_group=ask.approvers, **changes)
