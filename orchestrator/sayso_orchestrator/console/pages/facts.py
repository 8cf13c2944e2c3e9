"""Pages on memory: facts, their history, conflicts, quarantines and erasure."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from sayso.db import runs
from sayso.db.paging import Page, page_of
from sayso.errors import BadInput, NotFound
from sayso_memory import conflicts, erasure, quarantine, views
from sayso_memory.models import QuarantineKind, Reader
from sayso_orchestrator.console.forms import address_of, at_field, note_refusal
from sayso_orchestrator.console.guard import Operator, Visit, Visitor
from sayso_orchestrator.console.paging import window
from sayso_orchestrator.console.rendering import go_to, page
from sayso_orchestrator.formats import plural
from sayso_orchestrator.runs.finish import cancel_for_erasure
from sayso_orchestrator.runs.search import page_of_runs
from sayso_orchestrator.runs.views import page_of_views, views_of

router = APIRouter()

Reach = Literal["fact", "subject"]
_GONE = "That fact is gone, so nothing was erased now. Search for its subject to see what remains."


@router.get("/facts")
def list_facts(visit: Visitor, q: Annotated[str, Query(max_length=500)] = "", past: bool = False) -> Response:
    """List the facts in use, or with `past` the others. A search covers both."""
    reader, q = reader_of(visit), q.strip()
    in_use = others = None
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        if q:
            in_use = views.search_page(tx, reader, window(visit), q)
        elif not past:
            in_use = views.live_page(tx, reader, window(visit), None)
        if q or past:
            others = views.past_page(tx, reader, window(visit, "past"), q)
    return page(visit, "facts.html", in_use=in_use, others=others, q=q)


@router.get("/facts/{fact_id}")
def show_fact(visit: Visitor, fact_id: str) -> Response:
    actor, reader, fact = visit.actor, reader_of(visit), _fact(visit, fact_id)
    person = None if actor.is_ops else actor.person
    with visit.runtime.ledger.read(actor.tenant_id) as tx:
        history = views.history(tx, reader, window(visit), fact.subject)
        uses = views.uses_page(tx, reader, window(visit, "uses"), fact.id, person=person)
        ids = [use.run_id for use in uses.items]
        by_id = runs.by_ids(tx, ids)
        users = Page([by_id[run_id] for run_id in ids], uses.next)
        later = [
            run
            for run in erasure.follow_ups(tx, fact.id, ids)
            if person in (None, run.person) and not run.drill_of
        ]
        later.sort(key=lambda run: (run.created_at, run.id), reverse=True)
        lists = {
            "uses": page_of_views(tx, actor, users),
            "follow_ups": page_of_views(tx, actor, page_of(later, window(visit, "later"))),
        }
    return page(visit, "fact.html", 200, fact=fact, history=history, **lists)


@router.post("/facts/{fact_id}/report")
def report_fact(visit: Visitor, fact_id: str) -> Response:
    with visit.runtime.ledger.write(visit.actor.tenant_id) as tx:
        conflicts.report_wrong(tx, visit.runtime.config, visit.actor, fact_id)
    return go_to(visit, f"/facts/{fact_id}", visit.say("page_fact_reported"))


@router.get("/facts/{fact_id}/erase/{reach}")
def preview_erasure(visit: Operator, fact_id: str, reach: Reach) -> Response:
    fact = _fact(visit, fact_id)
    preview = _eraser(visit).preview(_choice(fact, reach), reader_of(visit))
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        reached = page_of_views(tx, visit.actor, page_of_runs(tx, preview.runs, window(visit, "runs")))
    return page(visit, "erasure.html", fact=fact, reach=reach, preview=preview, runs=reached, is_live=False)


@router.post("/facts/{fact_id}/erase/{reach}")
def erase(visit: Operator, fact_id: str, reach: Reach) -> Response:
    with at_field(visit, "understood"):
        if not visit.field("understood"):
            raise BadInput("Tick the box to confirm that erasure cannot be undone.")
    try:
        choice = _choice(_fact(visit, fact_id), reach)
    except NotFound:  # the form's own page is gone too
        note_refusal(visit, NotFound(_GONE))
        return list_facts(replace(visit, form={"page": "/facts"}))
    result = _eraser(visit).erase(choice, by=visit.actor.person, digest=visit.field("digest"))
    notice = f"Erased {plural(result.facts, 'fact')}, and the content of {plural(len(result.runs), 'run')}."
    return go_to(visit, "/facts", notice)


@router.get("/conflicts")
def list_conflicts(visit: Visitor) -> Response:
    reader = reader_of(visit)
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        found = conflicts.read_page(tx, reader, window(visit), "open")
    may_settle = visit.actor.is_ops or reader.rules.memory.stewards.role in visit.actor.roles
    return page(visit, "conflicts.html", conflicts=found.items, next=found.next, may_settle=may_settle)


@router.post("/conflicts/{conflict_id}/resolve")
def resolve_conflict(visit: Visitor, conflict_id: str) -> Response:
    with at_field(visit, "keep"):
        if "keep" not in visit.form:
            raise BadInput(visit.say("page_say_which"))
        keep = visit.field("keep") or None
        with visit.runtime.ledger.write(visit.actor.tenant_id) as tx:
            conflicts.resolve(tx, visit.runtime.config, visit.actor, conflict_id, keep, visit.field("digest"))
    path = "/attention" if address_of(visit)[0] == "/attention" else "/conflicts"
    return go_to(visit, path, visit.say("page_settled"))


@router.get("/sources")
def list_sources(visit: Operator) -> Response:
    in_force = quarantine.in_force(visit.runtime, visit.actor.tenant_id)
    held = {(entry.kind, entry.name): entry for entry in in_force}
    run_ids = page_of([name for kind, name in held if kind == "run"], window(visit, "runs"))
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        found = views_of(tx, visit.actor, list(runs.by_ids(tx, run_ids.items).values()))
    sources = reader_of(visit).rules.memory.sources
    return page(
        visit,
        "sources.html",
        sources=sources,
        held=held,
        run_ids=run_ids,
        runs={run.id: run for run in found},
    )


@router.post("/quarantines/{kind}/{action}")
def switch_quarantine(
    visit: Operator, kind: QuarantineKind, action: Literal["impose", "release"]
) -> Response:
    act, name = quarantine.impose if action == "impose" else quarantine.release, visit.field("name").strip()
    with at_field(visit, "name"):
        act(visit.runtime, visit.actor.tenant_id, kind, name, by=visit.actor.person)
    what = name if kind == "source" else "The run"
    return go_to(visit, "/sources", f"{what} is {'in' if action == 'impose' else 'out of'} quarantine.")


def reader_of(visit: Visit) -> Reader:
    return Reader.of(visit.runtime.config, visit.actor)


def _fact(visit: Visit, fact_id: str) -> views.FactView:
    reader = reader_of(visit)
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        return views.views_of(tx, reader, [views.readable_fact(tx, reader, fact_id)])[0]


def _eraser(visit: Visit) -> erasure.Eraser:
    return erasure.Eraser(visit.runtime, visit.actor.tenant_id, cancel_for_erasure)


def _choice(fact: views.FactView, reach: Reach) -> erasure.Choice:
    return erasure.of_fact(fact.id) if reach == "fact" else erasure.of_subject(fact.subject)
