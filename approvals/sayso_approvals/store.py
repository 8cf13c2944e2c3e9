"""The approval service's tables, and the queries on approvals. To change a row, hold its run's lock."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.paging import Page, Window, newest_first
from sayso.db.tables import (
    belongs_to_run,
    day_of_creation,
    metadata,
    one_of,
    optional,
    partial_index,
    required,
)
from sayso.db.transaction import Transaction
from sayso.errors import NotFound


class ApprovalStatus(StrEnum):
    CHECKING = auto()
    PENDING = auto()
    APPROVED = auto()
    REJECTED = auto()
    EXPIRED = auto()
    WITHDRAWN = auto()

    @property
    def is_open(self) -> bool:
        return self in (ApprovalStatus.CHECKING, ApprovalStatus.PENDING)


def belongs_to_approval(table: str) -> sa.ForeignKeyConstraint:
    columns = ["tenant", "approval_id"]
    return sa.ForeignKeyConstraint(columns, ["approvals.tenant", "approvals.id"], name=f"{table}_approval")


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
    required("cause"),
    required("status", one_of(ApprovalStatus)),
    required("created_at", sa.BigInteger),
    required("edits", sa.Integer),
    optional("asked_at", sa.BigInteger),
    required("expires_at", sa.BigInteger),
    optional("decided_by"),
    optional("closed_at", sa.BigInteger),
    day_of_creation(),
    belongs_to_run("approvals"),
    sa.CheckConstraint(
        "(status IN ('checking', 'pending')) = (closed_at IS NULL)", name="approvals_close_with_a_time"
    ),
    sa.Index("approvals_one_a_call", "tenant", "call_id", unique=True),
    sa.Index("approvals_by_requester", "tenant", "requester", "created_at"),
    sa.Index("approvals_by_status", "tenant", "status", "created_at", "id"),
    partial_index("approvals_by_closing", "tenant", "closed_at", where="closed_at IS NOT NULL"),
)

asks = sa.Table(
    "asks",
    metadata,
    required("tenant", key=True),
    required("approval_id", key=True),
    required("approvers", key=True),
    optional("channel"),
    required("decides", sa.Boolean),
    required("asked_at", sa.BigInteger),
    optional("remind_at", sa.BigInteger),
    optional("escalate_at", sa.BigInteger),
    optional("backup"),
    belongs_to_approval("asks"),
)

votes = sa.Table(
    "votes",
    metadata,
    required("tenant", key=True),
    required("approval_id", key=True),
    required("number", sa.Integer, key=True),
    required("person"),
    required("approvers"),
    required("verdict"),
    required("digest"),
    required("door"),
    required("asked_at", sa.BigInteger),
    required("created_at", sa.BigInteger),
    optional("superseded_at", sa.BigInteger),
    belongs_to_approval("votes"),
    partial_index(
        "votes_one_a_person", "tenant", "approval_id", "person", where="superseded_at IS NULL", unique=True
    ),
    sa.Index("votes_by_person", "tenant", "person", "created_at"),
)


@dataclass(frozen=True, kw_only=True)
class Approval:
    tenant: str
    id: str
    run_id: str
    call_id: str
    tool: str
    digest: str
    """Names what its readers are shown. It is the call's own digest until the first edit."""
    requester: str
    approvers: str
    """The first group that the rules ask. `asks` has every group that it was put to."""
    rule: str | None
    """The one that asked about the planner's proposal. After an edit, the call has the one that applies."""
    reason: str
    cause: str
    """What first made it an ask, in a word. An edit leaves it."""
    created_at: int
    expires_at: int
    status: ApprovalStatus = ApprovalStatus.CHECKING
    edits: int = 0
    asked_at: int | None = None
    """When its present version was put to approvers. Until the first was, nobody can read it."""
    decided_by: str | None = None
    closed_at: int | None = None
    day: int | None = None
    """The database works it out."""


_row = approvals.c
_SHOWN = scope.select(approvals).where(_row.asked_at.is_not(None))
_GET = _SHOWN.where(_row.id == sa.bindparam("wanted"))
_FOR_CALL = scope.select(approvals).where(_row.call_id == sa.bindparam("wanted"))
_UPDATE = scope.update(approvals).where(_row.id == sa.bindparam("wanted"))


def insert(tx: Transaction, approval: Approval) -> None:
    tx.run(
        scope.insert(approvals),
        **{name: value for name, value in vars(approval).items() if name not in ("tenant", "day")},
    )


def get(tx: Transaction, approval_id: str) -> Approval:
    return _one(tx, _GET, approval_id)


def for_call(tx: Transaction, call_id: str) -> Approval:
    return _one(tx, _FOR_CALL, call_id)


def update(tx: Transaction, approval: Approval, **changes: Any) -> Approval:
    tx.run(_UPDATE, wanted=approval.id, **changes)
    return replace(approval, **changes)


def page(
    tx: Transaction,
    window: Window,
    *,
    status: ApprovalStatus | None,
    reader: tuple[str, Collection[str]] | None,
) -> Page[Approval]:
    """`reader` is a person and their groups, or None for all of the tenant's."""
    query = _SHOWN
    if status is not None:
        query = query.where(_row.status == status)
    if reader is not None:
        query = query.where((_row.requester == reader[0]) | _has(asks, asks.c.approvers.in_(reader[1])))
    return newest_first(tx, approvals, query, window, Approval)


def pending_for(
    tx: Transaction, window: Window, person: str, groups: Collection[str], allowing_own: Collection[str]
) -> Page[Approval]:
    ask = asks.c
    not_their_own = (_row.requester != person) | ask.approvers.in_(allowing_own)
    query = _SHOWN.where(
        _row.status == ApprovalStatus.PENDING,
        _has(asks, ask.decides, ask.approvers.in_(groups) | ask.backup.in_(groups), not_their_own),
        ~_has(votes, votes.c.person == person, votes.c.superseded_at.is_(None)),
    )
    return newest_first(tx, approvals, query, window, Approval)


def _has(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> sa.Exists:
    return sa.exists().where(table.c.tenant == _row.tenant, table.c.approval_id == _row.id, *conditions)


def _one(tx: Transaction, statement: sa.Executable, wanted: str) -> Approval:
    if (row := tx.run(statement, wanted=wanted).first()) is None:
        raise NotFound("There is no such approval.")
    return Approval(**row._mapping)
