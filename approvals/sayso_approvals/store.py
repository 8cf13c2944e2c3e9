"""The approval service's tables and queries. To change a row, hold its run's lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from typing import Any

import sqlalchemy as sa

from sayso.config.model import Tenant
from sayso.db import Transaction, scope
from sayso.db.paging import Page, Window, newest_first
from sayso.db.tables import (
    NOW,
    belongs_to_run,
    day_of_creation,
    metadata,
    one_of,
    optional,
    partial_index,
    required,
)
from sayso.errors import NotFound
from sayso.people import find_actor
from sayso_approvals.models import Approval, ApprovalStatus, Cover, GroupRequest, Vote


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
    optional("stages"),
    optional("decided_by"),
    optional("closed_at", sa.BigInteger),
    sa.Column("is_drill", sa.Boolean, nullable=False, server_default=sa.false()),
    day_of_creation(),
    belongs_to_run("approvals"),
    sa.CheckConstraint(
        "(status IN ('checking', 'pending')) = (closed_at IS NULL)", name="approvals_close_with_a_time"
    ),
    sa.Index("approvals_one_a_call", "tenant", "call_id", unique=True),
    sa.Index("approvals_by_requester", "tenant", "requester", "created_at"),
    sa.Index("approvals_by_status", "tenant", "status", "created_at", "id"),
    partial_index("approvals_by_closing", "tenant", "closed_at", where="closed_at IS NOT NULL"),
    partial_index("approvals_of_drills", "tenant", "id", where="is_drill"),
)
approvals.info["real"] = ~approvals.c.is_drill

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
    optional("batch"),
    belongs_to_approval("asks"),
    partial_index("asks_by_batch", "tenant", "batch", where="batch IS NOT NULL"),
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
    sa.Column("stage", sa.Integer, nullable=False, server_default="1"),
    optional("on_behalf_of"),
    sa.Column("is_extra", sa.Boolean, nullable=False, server_default=sa.false()),
    optional("grant_for", sa.BigInteger),
    optional("grant_times", sa.Integer),
    belongs_to_approval("votes"),
    partial_index(
        "votes_one_a_person", "tenant", "approval_id", "person", where="superseded_at IS NULL", unique=True
    ),
    sa.Index("votes_by_person", "tenant", "person", "created_at"),
)
IS_DRILL = sa.text("is_drill")
"""Spelled as the partial index spells it, or SQLite would not use that."""
votes.info["real"] = votes.c.approval_id.not_in(scope.select(approvals, approvals.c.id).where(IS_DRILL))


incidents = sa.Table(
    "incidents",
    metadata,
    required("tenant", key=True),
    required("approval_id", key=True),
    required("person", key=True),
    required("created_at", sa.BigInteger),
    optional("reviewed_at", sa.BigInteger),
    belongs_to_approval("incidents"),
)

covers = sa.Table(
    "covers",
    metadata,
    required("tenant", key=True),
    required("person", key=True),
    required("delegate"),
    required("starts_at", sa.BigInteger),
    required("ends_at", sa.BigInteger),
)

flagged_approvers = sa.Table(
    "flagged_approvers",
    metadata,
    required("tenant", key=True),
    required("person", key=True),
    required("last_flagged_at", sa.BigInteger),
)


_row = approvals.c
_SHOWN = scope.select(approvals).where(_row.asked_at.is_not(None))
_GET = _SHOWN.where(_row.id == sa.bindparam("wanted"))
_FOR_CALL = scope.select(approvals).where(_row.call_id == sa.bindparam("wanted"))
_UPDATE = scope.update(approvals).where(_row.id == sa.bindparam("wanted"))


_cover = covers.c
_COVERS = scope.select(covers).where(_cover.ends_at > NOW)
_TERMS = {
    name: sa.bindparam(f"new_{name}", type_=_cover[name].type)
    for name in ("delegate", "starts_at", "ends_at")
}
_PUT_COVER = scope.Upsert(covers, key=("person",), new=_TERMS, existing=_TERMS)


_request = asks.c
_REQUESTS_OF = (
    scope.select(asks, *(_request[field.name] for field in fields(GroupRequest)))
    .add_columns(_COVERS.exists().label("is_anyone_away"))
    .where(_request.approval_id.in_(sa.bindparam("approval_ids", expanding=True)))
    .order_by(_request.asked_at, _request.approvers)
)
_UPDATE_REQUEST = scope.update(asks).where(
    _request.approval_id == sa.bindparam("this_approval"), _request.approvers == sa.bindparam("this_group")
)
_IN_BATCH = _SHOWN.where(
    _row.id.in_(scope.select(asks, _request.approval_id).where(_request.batch == sa.bindparam("wanted")))
)


_vote = votes.c
_VOTES_OF = (
    scope.select(votes, *(_vote[field.name] for field in fields(Vote)))
    .where(_vote.approval_id.in_(sa.bindparam("approval_ids", expanding=True)))
    .order_by(_vote.number)
)
_SUPERSEDE = scope.update(votes).where(
    _vote.approval_id == sa.bindparam("this_approval"), _vote.superseded_at.is_(None)
)


def insert(tx: Transaction, approval: Approval) -> None:
    columns = {name: value for name, value in vars(approval).items() if name not in ("tenant", "day")}
    tx.run(scope.insert(approvals), **columns)


def get(tx: Transaction, approval_id: str) -> Approval:
    return _one(tx, _GET, approval_id)


def for_call(tx: Transaction, call_id: str) -> Approval:
    return _one(tx, _FOR_CALL, call_id)


def runs_of(tx: Transaction, approval_ids: Collection[str]) -> dict[str, str]:
    """Return the run of each of these approvals that approvers have been shown."""
    return {row.id: row.run_id for row in tx.run(_SHOWN.where(_row.id.in_(approval_ids)))}


def in_batch(tx: Transaction, batch: str) -> list[Approval]:
    return [Approval(**row._mapping) for row in tx.run(_IN_BATCH, wanted=batch)]


def update(tx: Transaction, approval: Approval, **changes: Any) -> Approval:
    tx.run(_UPDATE, wanted=approval.id, **changes)
    return replace(approval, **changes)


def page(
    tx: Transaction,
    window: Window,
    *,
    status: ApprovalStatus | None,
    reader: tuple[str, Collection[str]] | None,
    covering: Mapping[Cover, Collection[str]],
) -> Page[Approval]:
    """List approvals, newest first. `reader` is a person and their groups, or None for all.

    `covering` has the groups that the reader stands in for, under each of their covers.
    """
    query = _SHOWN
    if status is not None:
        query = query.where(_row.status == status)
    if reader is not None:
        is_their_own = (_row.requester == reader[0]) & ~_row.is_drill
        covered = [
            _has(asks, _request.approvers.in_(groups))
            & ~_row.is_drill
            & (_row.requester != cover.absent.person)
            & (_row.closed_at.is_(None) | (_row.closed_at >= cover.starts_at))
            for cover, groups in covering.items()
        ]
        has_covered = _has(votes, _vote.person == reader[0], _vote.on_behalf_of.is_not(None))
        is_member = _has(asks, _request.approvers.in_(reader[1]))
        query = query.where(sa.or_(is_their_own, is_member, has_covered, *covered))
    return newest_first(tx, approvals, query, window, Approval)


def pending_for(
    tx: Transaction,
    window: Window,
    tenant: Tenant,
    person: str,
    groups: Collection[str],
    covering: Mapping[Cover, Collection[str]],
) -> Page[Approval]:
    """List what waits for a person's own vote, or for that of someone whom they cover for."""

    def is_asked(names: Collection[str], condition: sa.ColumnElement[bool]) -> sa.Exists:
        return _has(
            asks, _request.decides, _request.approvers.in_(names) | _request.backup.in_(names), condition
        )

    def has_voted(name: str) -> sa.Exists:
        return _has(
            votes, (_vote.person == name) | (_vote.on_behalf_of == name), _vote.superseded_at.is_(None)
        )

    allowing_own = [name for name, group in tenant.approvers.items() if group.allow_requester]
    allowing_cover = [name for name, group in tenant.approvers.items() if group.allow_delegates]
    not_their_own = (_row.requester != person) | _request.approvers.in_(allowing_own)
    covered = [
        is_asked(names, _request.approvers.in_(allowing_cover))
        & _row.requester.not_in([person, cover.absent.person])
        & ~_row.is_drill
        & ~has_voted(cover.absent.person)
        for cover, names in covering.items()
    ]
    query = _SHOWN.where(
        _row.status == ApprovalStatus.PENDING,
        sa.or_(is_asked(groups, not_their_own), *covered),
        ~has_voted(person),
    )
    return newest_first(tx, approvals, query, window, Approval)


def requests_of(tx: Transaction, approval_ids: Collection[str]) -> dict[str, list[GroupRequest]]:
    return requests_and_absence(tx, approval_ids)[0]


def requests_and_absence(
    tx: Transaction, approval_ids: Collection[str]
) -> tuple[dict[str, list[GroupRequest]], bool]:
    """Return each approval's requests, and whether anyone in the tenant has named a delegate.

    If nobody has, the caller is spared a query.
    """
    by_approval, is_anyone_away = defaultdict(list), False
    for *columns, is_anyone_away in tx.run(_REQUESTS_OF, approval_ids=list(approval_ids)):  # noqa: B007
        request = GroupRequest(*columns)
        by_approval[request.approval_id].append(request)
    return by_approval, is_anyone_away


def insert_request(tx: Transaction, request: GroupRequest) -> None:
    tx.run(scope.insert(asks), **vars(request))


def update_request(tx: Transaction, request: GroupRequest, **changes: object) -> None:
    tx.run(_UPDATE_REQUEST, this_approval=request.approval_id, this_group=request.approvers, **changes)


def votes_of(tx: Transaction, approval_ids: Collection[str]) -> dict[str, list[Vote]]:
    by_approval = defaultdict(list)
    for row in tx.run(_VOTES_OF, approval_ids=list(approval_ids)):
        by_approval[row.approval_id].append(Vote(**row._mapping))
    return by_approval


def insert_vote(tx: Transaction, vote: Vote) -> None:
    tx.run(scope.insert(votes), **vars(vote))


def supersede_votes(tx: Transaction, approval_id: str, now: int, *, only_of: str | None = None) -> None:
    statement = _SUPERSEDE if only_of is None else _SUPERSEDE.where(_vote.person == only_of)
    tx.run(statement, this_approval=approval_id, superseded_at=now)


def covers_in(tx: Transaction, tenant: Tenant, involving: str | None = None) -> list[Cover]:
    """List the covers that have not ended, of those who are still in the tenant."""
    query = _COVERS.add_columns((_cover.starts_at <= NOW).label("has_begun")).order_by(_cover.person)
    if involving is not None:
        query = query.where((_cover.person == involving) | (_cover.delegate == involving))
    return [
        Cover(absent, row.delegate, row.starts_at, row.ends_at, row.has_begun)
        for row in tx.run(query).all()
        if (absent := find_actor(tx, tenant, row.person))
    ]


def put_cover(tx: Transaction, person: str, delegate: str, starts_at: int, ends_at: int) -> None:
    tx.run(_PUT_COVER, person=person, new_delegate=delegate, new_starts_at=starts_at, new_ends_at=ends_at)


def end_cover(tx: Transaction, person: str) -> str | None:
    """Delete a person's cover, unless it has ended by itself. Return its delegate."""
    statement = scope.delete(covers).where(_cover.person == person, _cover.ends_at > NOW)
    return tx.run(statement.returning(_cover.delegate)).scalar()


def _has(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> sa.Exists:
    return sa.exists().where(table.c.tenant == _row.tenant, table.c.approval_id == _row.id, *conditions)


def _one(tx: Transaction, statement: sa.Executable, wanted: str) -> Approval:
    if (row := tx.run(statement, wanted=wanted).first()) is None:
        raise NotFound("There is no such approval.")
    return Approval(**row._mapping)
