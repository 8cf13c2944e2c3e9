"""Reads facts and lists of facts as one reader may see them, for the API, the console and the CLI."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from sayso.config.model import Confidence
from sayso.db import Transaction, scope
from sayso.db.paging import Page, Window, newest_first, position_of
from sayso.db.tables import runs
from sayso.errors import NotFound
from sayso_memory import store
from sayso_memory.models import Ending, Fact, Kind, Origin, Reader
from sayso_memory.search.ranking import Found, judge, search
from sayso_memory.tables import fact_uses, facts

Status = Literal["live", "expired", "superseded", "rejected", "quarantined", "source_removed"]

_MOST_FOUND = 500
_MOST_WORDS = 8


class SourceView(BaseModel, val_temporal_unit="milliseconds"):
    system: str
    record: str | None
    observed_at: datetime


class FactView(BaseModel, val_temporal_unit="milliseconds"):
    id: str
    subject: str
    attribute: str
    value: str
    kind: Kind
    status: Status
    source: SourceView
    confidence: Confidence
    disputed: bool = Field(description="A source as strong says otherwise, and none is stronger.")
    outranked: bool = Field(description="A stronger source says otherwise, so no model is shown it.")
    untrusted: bool = Field(description="Its words may be an outsider's.")
    valid_until: datetime
    retain_until: datetime | None
    acl: list[str] = Field(description="A reader needs one of these roles, if there are any.")
    also_acl: list[list[str]] = Field(description="And one from each of these.")
    purpose: str | None
    supersedes: str | None
    origin: Origin
    written_by: str
    run_id: str | None
    call_id: str | None
    created_at: datetime


def view_of(found: Found, status: Status = "live") -> FactView:
    columns = {name: getattr(found.fact, name) for name in store.FIELDS}
    acl, *also_acl = found.fact.readers or [()]
    derived = {"status": status, "source": columns, "acl": acl, "also_acl": also_acl}
    return FactView.model_validate(columns | vars(found) | derived)


def views_of(tx: Transaction, reader: Reader, facts: Sequence[Fact]) -> list[FactView]:
    """Build a view of each fact, whether live or not."""
    live = store.live_on(tx, reader, {fact.topic for fact in facts})
    judged = {found.fact.id: found for rivals in live.values() for found in judge(reader.rules, rivals)}
    sources, runs, now = store.quarantined(tx, "source"), store.quarantined(tx, "run"), tx.now()

    def status(fact: Fact) -> Status:
        if fact.ending:
            return "rejected" if fact.ending is Ending.REJECTED else "superseded"
        if fact.system not in reader.rules.memory.sources:
            return "source_removed"
        if fact.system in sources or fact.run_id in runs:
            return "quarantined"
        return "live" if min(fact.valid_until, fact.retain_until or fact.valid_until) > now else "expired"

    return [
        view_of(judged.get(fact.id) or Found(fact, reader.rules.confidence(fact), False, False), status(fact))
        for fact in facts
    ]


class Use(BaseModel, val_temporal_unit="milliseconds"):
    run_id: str
    person: str
    first_used_at: datetime


def readable_fact(tx: Transaction, reader: Reader, fact_id: str) -> Fact:
    if not (found := store.readable(tx, reader, [fact_id])):
        raise NotFound("There is no such fact.")
    return found[0]


def live_page(tx: Transaction, reader: Reader, window: Window, subject: str | None) -> Page[FactView]:
    return _page(tx, reader, window, subject, store.is_live(tx.dialect))


def history(tx: Transaction, reader: Reader, window: Window, subject: str) -> Page[FactView]:
    return _page(tx, reader, window, subject, store.is_readable(tx.dialect))


def past_page(tx: Transaction, reader: Reader, window: Window, text: str) -> Page[FactView]:
    """List the facts that are not in use: those with `text` as their subject, or with all of its words.

    The index serves live facts, so this reads through the tenant's.
    """
    whole = facts.c.subject + " " + facts.c.attribute + " " + facts.c.value
    words = [whole.icontains(word, autoescape=True) for word in text.split()[:_MOST_WORDS]]
    matches = store.is_about(tx.tenant_id, text) | sa.and_(*words) if words else sa.true()
    condition = f"{store.is_readable(tx.dialect)} AND NOT {store.is_live(tx.dialect)}"
    return _page(tx, reader, window, None, condition, matches)


def search_page(tx: Transaction, reader: Reader, window: Window, text: str) -> Page[FactView]:
    """Return one page of a search. The cursor is a rank, and a page runs on to the end of a dispute."""
    start = position_of(window)
    found = search(tx, reader, text, _MOST_FOUND, with_outranked=True)
    end = start + window.limit
    while end < len(found) and found[end].disputed and found[end].fact.topic == found[end - 1].fact.topic:
        end += 1
    return Page([view_of(match) for match in found[start:end]], str(end) if end < len(found) else None)


def uses_page(
    tx: Transaction, reader: Reader, window: Window, fact_id: str, *, person: str | None
) -> Page[Use]:
    """List the runs that used a fact, or with `person` only theirs."""
    query = (
        scope.select(fact_uses, fact_uses.c.id, fact_uses.c.created_at, runs.c.person)
        .join(runs, (runs.c.tenant == fact_uses.c.tenant) & (runs.c.id == fact_uses.c.id))
        .where(fact_uses.c.fact_id == readable_fact(tx, reader, fact_id).id)
    )
    theirs = query.where(runs.c.person == person) if person else query
    return newest_first(tx, fact_uses, theirs, window, _use)


def _page(
    tx: Transaction,
    reader: Reader,
    window: Window,
    subject: str | None,
    condition: str,
    *more: sa.ColumnElement[bool],
) -> Page[FactView]:
    used = {name: value for name, value in reader.parameters.items() if f":{name}" in condition}
    query = scope.select(facts).where(*more, sa.text(condition).bindparams(**used))
    if subject is not None:
        query = query.where(store.is_about(tx.tenant_id, subject))
    page = newest_first(tx, facts, query, window, store.fact_from)
    return Page(views_of(tx, reader, page.items), page.next)


def _use(**row: Any) -> Use:
    return Use(run_id=row["id"], person=row["person"], first_used_at=row["created_at"])
