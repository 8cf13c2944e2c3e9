"""Lists of facts, each as one reader may see it."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from sayso.db import scope
from sayso.db.paging import Page, Window, newest_first
from sayso.db.tables import runs
from sayso.db.transaction import Transaction
from sayso.errors import BadInput, NotFound
from sayso.times import moment
from sayso_memory import access, store
from sayso_memory.access import Reader
from sayso_memory.models import Fact
from sayso_memory.search.ranking import search
from sayso_memory.search.words import subject_key
from sayso_memory.tables import fact_uses, facts
from sayso_memory.views import FactView, view_of, views_of

_MOST_FOUND = 500


class Use(BaseModel):
    run_id: str
    person: str
    first_used_at: datetime


def one(tx: Transaction, reader: Reader, fact_id: str) -> Fact:
    if not (found := store.readable(tx, reader, [fact_id])):
        raise NotFound("There is no such fact.")
    return found[0]


def about(tenant_id: str, subject: str) -> sa.ColumnElement[bool]:
    key = subject_key(tenant_id, subject)
    return facts.c.topic.between(key, key + "f" * 17)


def live_page(tx: Transaction, reader: Reader, window: Window, subject: str | None) -> Page[FactView]:
    return _page(tx, reader, window, subject, access.live(tx.dialect))


def history(tx: Transaction, reader: Reader, window: Window, subject: str) -> Page[FactView]:
    return _page(tx, reader, window, subject, access.readable(tx.dialect))


def search_page(tx: Transaction, reader: Reader, window: Window, text: str) -> Page[FactView]:
    """The cursor is a place in the ranking. A page runs on to the end of a dispute."""
    cursor = window.cursor or "0"
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 6):
        raise BadInput("The cursor is not one that this list gave out.")
    found = search(tx, reader, text, _MOST_FOUND, with_outranked=True)
    start, end = int(cursor), int(cursor) + window.limit
    while end < len(found) and found[end].disputed and found[end].fact.topic == found[end - 1].fact.topic:
        end += 1
    return Page([view_of(each) for each in found[start:end]], str(end) if end < len(found) else None)


def uses_page(
    tx: Transaction, reader: Reader, window: Window, fact_id: str, *, person: str | None
) -> Page[Use]:
    """With `person`, only their runs."""
    query = (
        scope.select(fact_uses, fact_uses.c.id, fact_uses.c.created_at, runs.c.person)
        .join(runs, (runs.c.tenant == fact_uses.c.tenant) & (runs.c.id == fact_uses.c.id))
        .where(fact_uses.c.fact_id == one(tx, reader, fact_id).id)
    )
    return newest_first(
        tx, fact_uses, query.where(runs.c.person == person) if person else query, window, _use
    )


def _page(
    tx: Transaction, reader: Reader, window: Window, subject: str | None, condition: str
) -> Page[FactView]:
    query = scope.select(facts).where(sa.text(condition).bindparams(**_used_by(condition, reader)))
    if subject is not None:
        query = query.where(about(tx.tenant_id, subject))
    page = newest_first(tx, facts, query, window, store.fact_from)
    return Page(views_of(tx, reader, page.items), page.next)


def _used_by(condition: str, reader: Reader) -> dict[str, object]:
    return {name: value for name, value in reader.parameters.items() if f":{name}" in condition}


def _use(**row: Any) -> Use:
    return Use(run_id=row["id"], person=row["person"], first_used_at=moment(row["created_at"]))
