"""What each person decided. A vote is never deleted: one that no longer counts is marked as superseded."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Literal

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.transaction import Transaction
from sayso.jsondata import clean_text
from sayso.redaction import scrub
from sayso_approvals.store import votes

LONGEST_REASON = 3000

Door = Literal["slack", "api", "cli", "console"]
Verdict = Literal["approve", "reject", "edit"]


@dataclass(frozen=True, kw_only=True)
class Vote:
    approval_id: str
    number: int
    person: str
    approvers: str
    """The group through which they were asked."""
    verdict: Verdict
    digest: str
    """For an edit, that of the new version."""
    door: Door
    asked_at: int
    """When the version that they read was put to their group."""
    created_at: int
    superseded_at: int | None = None


_row = votes.c
_OF = (
    scope.select(votes, *(_row[each.name] for each in fields(Vote)))
    .where(_row.approval_id.in_(sa.bindparam("approval_ids", expanding=True)))
    .order_by(_row.number)
)
_SUPERSEDE = scope.update(votes).where(
    _row.approval_id == sa.bindparam("this_approval"), _row.superseded_at.is_(None)
)


def as_reason(typed: str | None) -> str | None:
    return scrub(clean_text(typed or "")).strip()[:LONGEST_REASON] or None


def of_approvals(tx: Transaction, approval_ids: Collection[str]) -> dict[str, list[Vote]]:
    found = defaultdict(list)
    for row in tx.run(_OF, approval_ids=list(approval_ids)):
        found[row.approval_id].append(Vote(**row._mapping))
    return found


def insert(tx: Transaction, vote: Vote) -> None:
    tx.run(scope.insert(votes), **vars(vote))


def supersede(tx: Transaction, approval_id: str, now: int, *, only_of: str | None = None) -> None:
    statement = _SUPERSEDE if only_of is None else _SUPERSEDE.where(_row.person == only_of)
    tx.run(statement, this_approval=approval_id, superseded_at=now)
