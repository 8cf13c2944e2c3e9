"""The approval service's table, and the queries on it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any

import sqlalchemy as sa

from sayso.errors import NotFound
from sayso.ledger import scope
from sayso.ledger.paging import Page, Window, newest_first
from sayso.ledger.scope import Tx
from sayso.ledger.tables import belongs_to_run, metadata, one_of, optional, required


class ApprovalStatus(StrEnum):
    PENDING = auto()
    APPROVED = auto()
    REJECTED = auto()
    EXPIRED = auto()
    WITHDRAWN = auto()


approvals = sa.Table(
    "approvals",
    metadata,
    required("tenant", key=True),
    required("id", key=True),
    required("run_id"),
    required("call_id"),
    required("tool"),
    required("digest"),
    required("requester"),
    required("approvers"),
    optional("rule"),
    required("reason"),
    required("status", one_of(ApprovalStatus)),
    required("created_at", sa.BigInteger),
    required("expires_at", sa.BigInteger),
    optional("decided_by"),
    optional("closed_at", sa.BigInteger),
    belongs_to_run("approvals"),
    sa.CheckConstraint("(status = 'pending') = (closed_at IS NULL)", name="approvals_close_with_a_time"),
    sa.Index("approvals_one_a_call", "tenant", "call_id", unique=True),
    sa.Index("approvals_by_status", "tenant", "status", "created_at", "id"),
)


@dataclass(frozen=True, kw_only=True)
class Approval:
    tenant: str
    id: str
    run_id: str
    call_id: str
    tool: str
    digest: str
    requester: str
    approvers: str
    rule: str | None
    reason: str
    created_at: int
    expires_at: int
    status: ApprovalStatus = ApprovalStatus.PENDING
    decided_by: str | None = None
    closed_at: int | None = None


_row = approvals.c
_GET = scope.select(approvals).where(_row.id == sa.bindparam("wanted"))
_FOR_CALL = scope.select(approvals).where(_row.call_id == sa.bindparam("wanted"))
_UPDATE = scope.update(approvals).where(_row.id == sa.bindparam("wanted"))


def insert(tx: Tx, approval: Approval) -> None:
    tx.run(
        scope.insert(approvals), **{name: value for name, value in vars(approval).items() if name != "tenant"}
    )


def get(tx: Tx, approval_id: str) -> Approval:
    return _one(tx, _GET, approval_id)


def for_call(tx: Tx, call_id: str) -> Approval:
    return _one(tx, _FOR_CALL, call_id)


def update(tx: Tx, approval: Approval, **changes: Any) -> Approval:
    """The caller holds the run's lock, which is what orders rival decisions."""
    tx.run(_UPDATE, wanted=approval.id, **changes)
    return replace(approval, **changes)


def page(
    tx: Tx, window: Window, *, status: ApprovalStatus | None, reader: tuple[str, Collection[str]] | None
) -> Page[Approval]:
    """`reader` is a person and their groups, or None for all of the tenant's."""
    query = scope.select(approvals)
    if status is not None:
        query = query.where(_row.status == status)
    if reader is not None:
        query = query.where((_row.requester == reader[0]) | _row.approvers.in_(reader[1]))
    return newest_first(tx, approvals, query, window, Approval)


def pending_for(
    tx: Tx, window: Window, person: str, groups: Collection[str], allowing_own: Collection[str]
) -> Page[Approval]:
    may_decide = _row.approvers.in_(groups) & ((_row.requester != person) | _row.approvers.in_(allowing_own))
    query = scope.select(approvals).where(_row.status == ApprovalStatus.PENDING, may_decide)
    return newest_first(tx, approvals, query, window, Approval)


def _one(tx: Tx, statement: sa.Executable, wanted: str) -> Approval:
    if (row := tx.run(statement, wanted=wanted).first()) is None:
        raise NotFound("There is no such approval.")
    return Approval(**row._mapping)
