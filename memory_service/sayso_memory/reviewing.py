"""Conflicts as their readers see them, and what people do about them.

A conflict exists for a reader only if the facts that they may read are enough to make it one.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from sayso import errors
from sayso.config.model import Config
from sayso.db import scope
from sayso.db.actions import ActionType, record
from sayso.db.paging import Page, Window, newest_first
from sayso.db.transaction import Transaction
from sayso.keys import new_id
from sayso.models.run import Actor
from sayso.times import moment, optional_moment
from sayso_memory import access, conflicts, store, tables
from sayso_memory.access import Reader
from sayso_memory.conflicts import Conflict
from sayso_memory.digests import ChangedSinceShown, digest_of
from sayso_memory.models import Ending, Fact
from sayso_memory.views import FactView, views_of

ConflictStatus = Literal["open", "settled"]

_row = tables.conflicts.c
_NO_SUCH_CONFLICT = "There is no such conflict."


class ConflictView(BaseModel):
    id: str
    status: ConflictStatus
    cause: Literal["disagreement", "reported"]
    subject: str
    attribute: str
    facts: list[FactView]
    digest: str = Field(description="Of these facts. Send it with a settlement, to settle no others.")
    reported_by: str | None
    run_id: str | None = Field(description="The run whose answer was called wrong.")
    kept: str | None
    settled_by: str | None = Field(description="Null when a fresh reading, expiry or quarantine settled it.")
    created_at: datetime
    settled_at: datetime | None


def read(tx: Transaction, reader: Reader, conflict_id: str) -> ConflictView:
    # Each statement reads the clock afresh, so its facts may expire between the two.
    if not (views := _views(tx, reader, [_get(tx, reader, conflict_id)])):
        raise errors.NotFound(_NO_SUCH_CONFLICT)
    return views[0]


def read_page(tx: Transaction, reader: Reader, window: Window, status: ConflictStatus) -> Page[ConflictView]:
    query = _visible(tx, reader).where(_row.closed_at.is_(None) if status == "open" else _row.closed_at >= 0)
    page = newest_first(tx, tables.conflicts, query, window, conflicts.conflict_from)
    return Page(_views(tx, reader, page.items), page.next)


def resolve(
    tx: Transaction,
    config: Config,
    steward: Actor,
    conflict_id: str,
    keep: str | None,
    digest: str | None = None,
) -> ConflictView:
    """Reject what disagrees with `keep`, or with None, all of it.

    `digest` is that of the view which the steward was shown. Facts that were hidden from that view, or
    that the steward may not read, are left alone and get a review of their own.
    """
    reader = Reader.of(config, steward)
    store.lock(tx)
    conflict, role = _get(tx, reader, conflict_id), reader.rules.memory.stewards.role
    if role not in steward.roles and not steward.is_ops:
        raise errors.Forbidden(f"Settling a conflict needs the role {role}.")
    if conflict.closed_at is not None:
        raise errors.Conflict("This conflict has already been settled.")
    sides = conflicts.members(tx, [conflict.id])[conflict.id]
    condition = access.unexpired(tx.dialect) if conflict.reported else access.live(tx.dialect)
    if not (facts := store.select(tx, "id", sides, condition, **reader.parameters)):
        raise errors.NotFound(_NO_SUCH_CONFLICT)
    if digest is not None:
        facts = _as_shown(facts, digest)
    if keep is not None and keep not in (fact.id for fact in facts):
        raise errors.BadInput("`keep` must be one of this conflict's live facts.")
    edits = store.Edits(tx, tx.now())
    for fact in facts:
        if keep is None or sides[fact.id] != sides[keep]:
            edits.end(fact, Ending.REJECTED)
    edits.store()
    conflicts.close(tx, {conflict.id: keep}, edits.now, steward.person)
    record(tx, ActionType.CONFLICT_SETTLED, by=steward.person, conflict=conflict.id, kept=keep)
    conflicts.reconcile(tx, reader.rules, [conflict.topic], edits.now)
    return read(tx, reader, conflict.id)


def report_wrong(
    tx: Transaction, config: Config, reporter: Actor, fact_id: str, run_id: str | None = None
) -> ConflictView:
    """Open a review, unless this fact has one. It stays in use until a steward decides."""
    reader = Reader.of(config, reporter)
    store.lock(tx)
    if not store.readable(tx, reader, [fact_id]):
        raise errors.NotFound("There is no such fact.")
    if not (live := store.select(tx, "id", [fact_id], access.live(tx.dialect), **reader.parameters)):
        raise errors.Conflict("This fact is no longer in use.")
    topic = live[0].topic
    report = next((each for each in conflicts.open_on(tx, [topic]) if each.reported == fact_id), None)
    if report is None:
        report = Conflict(
            id=new_id("conflict"),
            topic=topic,
            created_at=tx.now(),
            reported=fact_id,
            reported_by=reporter.person,
            run_id=run_id,
        )
        conflicts.insert(tx, [report], {report.id: {fact_id: 0}})
    return read(tx, reader, report.id)


def _as_shown(facts: list[Fact], digest: str) -> list[Fact]:
    """Return the facts that have this digest: all of them, or the public ones, as on a channel's card."""
    for shown in (facts, [fact for fact in facts if not fact.readers]):
        if shown and digest_of(fact.id for fact in shown) == digest:
            return shown
    raise ChangedSinceShown("The facts have changed since they were shown. Nothing was settled.")


def _visible(tx: Transaction, reader: Reader) -> sa.Select[*tuple[Any, ...]]:
    enough_sides = f"""(
        SELECT COUNT(DISTINCT side) FROM conflict_facts JOIN facts ON facts.id = conflict_facts.fact_id
        WHERE conflict_id = conflicts.id AND CASE
            WHEN conflicts.closed_at IS NOT NULL THEN {access.readable(tx.dialect)}
            WHEN conflicts.reported IS NOT NULL THEN {access.unexpired(tx.dialect)}
            ELSE {access.live(tx.dialect)} END
        ) >= CASE WHEN conflicts.reported IS NULL THEN 2 ELSE 1 END"""
    return scope.select(tables.conflicts).where(sa.text(enough_sides).bindparams(**reader.parameters))


def _get(tx: Transaction, reader: Reader, conflict_id: str) -> Conflict:
    if (row := tx.run(_visible(tx, reader).where(_row.id == conflict_id)).mappings().first()) is None:
        raise errors.NotFound(_NO_SUCH_CONFLICT)
    return conflicts.conflict_from(**row)


def _views(tx: Transaction, reader: Reader, shown: Sequence[Conflict]) -> list[ConflictView]:
    members = conflicts.members(tx, [each.id for each in shown])
    readable = store.readable(tx, reader, {fact_id for each in members.values() for fact_id in each})
    known, views = {fact.id: fact for fact in views_of(tx, reader, readable)}, []
    for each in shown:
        facts = [known[fact_id] for fact_id in sorted(members[each.id]) if fact_id in known]
        if facts := [fact for fact in facts if each.closed_at or each.reported or fact.status == "live"]:
            view = ConflictView(
                id=each.id,
                status="open" if each.closed_at is None else "settled",
                cause="reported" if each.reported else "disagreement",
                subject=facts[0].subject,
                attribute=facts[0].attribute,
                facts=facts,
                digest=digest_of(fact.id for fact in facts),
                reported_by=each.reported_by,
                run_id=each.run_id,
                kept=each.kept if each.kept in known and each.kept in members[each.id] else None,
                settled_by=each.closed_by,
                created_at=moment(each.created_at),
                settled_at=optional_moment(each.closed_at),
            )
            views.append(view)
    return views
