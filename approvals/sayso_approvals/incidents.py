"""Reports that an approved call turned out badly. A report changes nothing about the call."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from sayso.db import Transaction, contents, run_store, scope
from sayso.db.paging import Page, Window, page_of
from sayso.errors import Conflict, NotFound
from sayso.messages import translator_for
from sayso.models import Actor, EventType
from sayso.models.content_keys import Key
from sayso.runtime import Runtime
from sayso_approvals import store
from sayso_approvals.models import ApprovalStatus, as_reason
from sayso_approvals.store import approvals, incidents
from sayso_approvals.views import read_one

_row = incidents.c
_UNREVIEWED = scope.select(incidents).where(_row.reviewed_at.is_(None))


class Incident(BaseModel, val_temporal_unit="milliseconds"):
    approval_id: str
    person: str
    note: str | None
    created_at: datetime


class OpenIncident(Incident):
    tool: str


def report(runtime: Runtime, reporter: Actor, approval_id: str, typed: str | None) -> Incident:
    say, person, note = translator_for(runtime.config, reporter.tenant_id), reporter.person, as_reason(typed)
    view = read_one(runtime, reporter, approval_id)
    if view.status is not ApprovalStatus.APPROVED:
        raise Conflict(say("incident_not_approved"))
    with runtime.ledger.write(reporter.tenant_id) as tx, run_store.locked(tx, view.run_id) as state:
        if tx.run(scope.select(incidents).where(_row.approval_id == view.id, _row.person == person)).first():
            raise Conflict(say("incident_again"))
        tx.run(scope.insert(incidents), approval_id=view.id, person=person, created_at=state.now)
        digest = state.keep_for_trail(_note_of(view.id, person), note) if note else None
        about = store.get(tx, view.id).event_fields
        state.record(EventType.INCIDENT_REPORTED, **about, by=person, note_digest=digest)
    return Incident(approval_id=view.id, person=person, note=note, created_at=state.now)


def read_all(runtime: Runtime, reader: Actor, approval_id: str) -> list[Incident]:
    view = read_one(runtime, reader, approval_id)
    query = scope.select(incidents).where(_row.approval_id == view.id).order_by(_row.created_at)
    with runtime.ledger.read(reader.tenant_id) as tx:
        rows = tx.run(query).all()
        notes = {row.person: contents.get(tx, view.run_id, _note_of(view.id, row.person)) for row in rows}
    return [Incident(**row._mapping, note=notes[row.person]) for row in rows]


def count_unreviewed(tx: Transaction) -> int:
    return int(tx.run(_UNREVIEWED.with_only_columns(sa.func.count())).scalar_one())


def unreviewed(tx: Transaction, window: Window) -> Page[OpenIncident]:
    """List the reports that no operator has marked as reviewed, newest first."""
    query = _UNREVIEWED.join(approvals).add_columns(approvals.c.run_id, approvals.c.tool)
    rows = page_of(
        tx.run(query.order_by(_row.created_at.desc(), _row.approval_id, _row.person)).all(), window
    )
    shown = [
        OpenIncident(**row._mapping, note=contents.get(tx, row.run_id, _note_of(row.approval_id, row.person)))
        for row in rows.items
    ]
    return Page(shown, rows.next)


def mark_reviewed(runtime: Runtime, operator: Actor, approval_id: str, reporter: str) -> None:
    """Take one report out of Needs attention. It still counts in every figure."""
    operator.require_ops()
    this = _row.approval_id == approval_id, _row.person == reporter, _row.reviewed_at.is_(None)
    with runtime.ledger.write(operator.tenant_id) as tx:
        approval = store.get(tx, approval_id)
        with run_store.locked(tx, approval.run_id) as state:
            if not tx.run(scope.update(incidents).where(*this).values(reviewed_at=state.now)).rowcount:
                raise NotFound("No such incident waits for a review.")
            about = approval.event_fields
            state.record(EventType.INCIDENT_REVIEWED, **about, by=operator.person, reporter=reporter)


def approvals_reported(tx: Transaction) -> set[str]:
    return set(tx.run(scope.select(incidents, _row.approval_id)).scalars())


def _note_of(approval_id: str, person: str) -> Key[str]:
    return Key(f"incident:{approval_id}:{person}")
