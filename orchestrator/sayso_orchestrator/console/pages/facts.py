"""Pages on memory: facts, their history, conflicts, quarantines and erasure."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from sayso.db.paging import Window
from sayso.errors import BadInput
from sayso_memory import conflicts, erasure, quarantine, views
from sayso_memory.models import ChangedSinceShown, QuarantineKind, Reader
from sayso_orchestrator.console.guard import Operator, Visit, Visitor
from sayso_orchestrator.console.rendering import PAGE_SIZE, go_to, page
from sayso_orchestrator.formats import plural
from sayso_orchestrator.runs.finish import cancel_for_erasure

router = APIRouter()

Reach = Literal["fact", "subject"]


@router.get("/facts")
def list_facts(
    visit: Visitor, q: Annotated[str, Query(max_length=500)] = "", cursor: str | None = None
) -> Response:
    reader, window = reader_of(visit), Window(PAGE_SIZE, cursor)
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        if q.strip():
            found = views.search_page(tx, reader, window, q)
        else:
            found = views.live_page(tx, reader, window, None)
    return page(visit, "facts.html", facts=found.items, next=found.next, q=q)


@router.get("/facts/{fact_id}")
def show_fact(visit: Visitor, fact_id: str, cursor: str | None = None) -> Response:
    actor, reader, fact = visit.actor, reader_of(visit), _fact(visit, fact_id)
    with visit.runtime.ledger.read(actor.tenant_id) as tx:
        history = views.history(tx, reader, Window(PAGE_SIZE, cursor), fact.subject)
        uses = views.uses_page(tx, reader, Window(10), fact.id, person=None if actor.is_ops else actor.person)
    return page(visit, "fact.html", fact=fact, history=history.items, next=history.next, uses=uses)


@router.post("/facts/{fact_id}/report")
def report_fact(visit: Visitor, fact_id: str) -> Response:
    with visit.runtime.ledger.write(visit.actor.tenant_id) as tx:
        conflicts.report_wrong(tx, visit.runtime.config, visit.actor, fact_id)
    return go_to(visit, f"/facts/{fact_id}", "Reported. It stays in use until a steward decides.")


@router.get("/facts/{fact_id}/erase/{reach}")
def preview_erasure(visit: Operator, fact_id: str, reach: Reach) -> Response:
    return _erasure_page(visit, _fact(visit, fact_id), reach)


@router.post("/facts/{fact_id}/erase/{reach}")
def erase(visit: Operator, fact_id: str, reach: Reach) -> Response:
    if not visit.field("understood"):
        raise BadInput("Tick the box to confirm that erasure cannot be undone.")
    fact = _fact(visit, fact_id)
    choice = _choice(fact, reach)
    try:
        result = _eraser(visit).erase(choice, by=visit.actor.person, digest=visit.field("digest"))
    except ChangedSinceShown as change:
        return _erasure_page(visit, fact, reach, f"{change} This is what would go now.")
    notice = f"Erased {plural(result.facts, 'fact')}, and the content of {plural(len(result.runs), 'run')}."
    return go_to(visit, "/facts", notice)


@router.get("/conflicts")
def list_conflicts(visit: Visitor, cursor: str | None = None) -> Response:
    reader = reader_of(visit)
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        found = conflicts.read_page(tx, reader, Window(PAGE_SIZE, cursor), "open")
    may_settle = visit.actor.is_ops or reader.rules.memory.stewards.role in visit.actor.roles
    return page(visit, "conflicts.html", conflicts=found.items, next=found.next, may_settle=may_settle)


@router.post("/conflicts/{conflict_id}/resolve")
def resolve_conflict(visit: Visitor, conflict_id: str) -> Response:
    if "keep" not in visit.form:
        raise BadInput("Say which fact to keep.")
    ledger, keep = visit.runtime.ledger, visit.field("keep") or None
    try:
        with ledger.write(visit.actor.tenant_id) as tx:
            conflicts.resolve(tx, visit.runtime.config, visit.actor, conflict_id, keep, visit.field("digest"))
    except ChangedSinceShown as change:
        with ledger.read(visit.actor.tenant_id) as tx:
            conflict = conflicts.read(tx, reader_of(visit), conflict_id)
        error = f"{change} Choose again."
        return page(
            visit, "conflicts.html", 409, conflicts=[conflict], next=None, may_settle=True, error=error
        )
    return go_to(visit, "/attention" if visit.field("origin") == "attention" else "/conflicts", "Settled.")


@router.get("/sources")
def list_sources(visit: Operator) -> Response:
    in_force = quarantine.in_force(visit.runtime, visit.actor.tenant_id)
    held = {(entry.kind, entry.name): entry for entry in in_force}
    return page(visit, "sources.html", sources=reader_of(visit).rules.memory.sources, held=held)


@router.post("/quarantines/{kind}/{action}")
def switch_quarantine(
    visit: Operator, kind: QuarantineKind, action: Literal["impose", "release"]
) -> Response:
    act, name = quarantine.impose if action == "impose" else quarantine.release, visit.field("name").strip()
    act(visit.runtime, visit.actor.tenant_id, kind, name, by=visit.actor.person)
    return go_to(visit, "/sources", f"{name} is {'in' if action == 'impose' else 'out of'} quarantine.")


def reader_of(visit: Visit) -> Reader:
    return Reader.of(visit.runtime.config, visit.actor)


def _fact(visit: Visit, fact_id: str) -> views.FactView:
    reader = reader_of(visit)
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        return views.views_of(tx, reader, [views.readable_fact(tx, reader, fact_id)])[0]


def _erasure_page(visit: Visit, fact: views.FactView, reach: Reach, error: str | None = None) -> Response:
    preview, status = _eraser(visit).preview(_choice(fact, reach), reader_of(visit)), 409 if error else 200
    return page(
        visit, "erasure.html", status, fact=fact, reach=reach, preview=preview, is_live=False, error=error
    )


def _eraser(visit: Visit) -> erasure.Eraser:
    return erasure.Eraser(visit.runtime, visit.actor.tenant_id, cancel_for_erasure)


def _choice(fact: views.FactView, reach: Reach) -> erasure.Choice:
    return erasure.of_fact(fact.id) if reach == "fact" else erasure.of_subject(fact.subject)
