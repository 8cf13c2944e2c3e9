"""Finds the runs that a reader may see, without an index that every run would have to pay for.

Open runs are found through their rows in `work`. Any other filter looks through a fixed number of
runs, newest first, and then gives a cursor from which to look further.
"""

import heapq
import json
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from sayso.db import Transaction, contents, scope, tables
from sayso.db.paging import Page, Window, after_cursor, newest_first
from sayso.models import Actor, Run, RunStatus, StopReason, Task, content_keys

SEARCHED_AT_ONCE = 10_000
_MOST_WORDS = 8
_run, _content, _work = tables.runs.c, tables.contents.c, tables.work.c
_OPEN = _run.id.in_(scope.select(tables.work, _work.subject).where(_work.task == Task.STEP))
_QUESTION = (
    sa.select(sa.func.lower(_content.body))
    .where(_content.tenant == _run.tenant, _content.run_id == _run.id, _content.name == content_keys.QUESTION)
    .scalar_subquery()
)


@dataclass(frozen=True)
class Wanted:
    status: RunStatus | None = None
    stop_reason: StopReason | None = None
    person: str | None = None
    planner: str | None = None
    text: str = ""
    """A run's id, or words that its question has in this order."""


def find_runs(tx: Transaction, reader: Actor, window: Window, wanted: Wanted) -> Page[Run]:
    """A page may be short, or empty, and still have a next one."""
    among = _visible_to(reader)
    if wanted.person:
        among = among.where(_run.person == wanted.person)
    words = wanted.text.split()[:_MOST_WORDS]
    if len(words) == 1 and (row := tx.run(among.where(_run.id == words[0])).first()):
        return Page([Run(**row._mapping)], None)
    if wanted.status in (RunStatus.RUNNING, RunStatus.WAITING):
        among = among.where(_OPEN)
    further = None
    if wanted.stop_reason or wanted.planner or words:
        among, further = _bounded(tx, among, window)
    for name in ("status", "stop_reason", "planner"):
        if value := getattr(wanted, name):
            among = among.where(_run[name] == value)
    if words:
        among = among.where(_QUESTION.like(f"%{'%'.join(map(_as_stored, words))}%", escape="!"))
    page = newest_first(tx, tables.runs, among, window, Run)
    return Page(_asking(tx, page.items, words) if words else page.items, page.next or further)


def count_open(tx: Transaction, reader: Actor) -> dict[RunStatus, int]:
    query = _visible_to(reader).with_only_columns(_run.status, sa.func.count()).where(_OPEN)
    return {row[0]: row[1] for row in tx.run(query.group_by(_run.status))}


def open_longest(tx: Transaction, most: int) -> list[Run]:
    """One that works for another run is left out, as that one shows its calls."""
    # Asked for the oldest few, PostgreSQL may walk every run from the first until it has met them.
    ages = tx.run(scope.select(tables.runs, _run.created_at, _run.id).where(_OPEN, _run.mandate.is_(None)))
    oldest = [run_id for _, run_id in heapq.nsmallest(most, map(tuple, ages))]
    query = scope.select(tables.runs).where(_run.id.in_(oldest)).order_by(_run.created_at, _run.id)
    return [Run(**row._mapping) for row in tx.run(query)]


def stopped_since(tx: Transaction, reason: StopReason, since: int, most: int) -> list[Run]:
    """The latest to finish first."""
    query = scope.select(tables.runs).where(_run.finished_at >= since, _run.stop_reason == reason)
    return [Run(**row._mapping) for row in tx.run(query.order_by(_run.finished_at.desc()).limit(most))]


def start_of_latest(tx: Transaction, most: int) -> int | None:
    """When the oldest of the latest runs began. None if there are no more than that."""
    query = after_cursor(tables.runs, scope.select_real(tables.runs, _run.created_at), Window(most))
    return tx.run(query.offset(most).limit(1)).scalar()


def _visible_to(reader: Actor) -> sa.Select[*tuple[Any, ...]]:
    query = scope.select_real(tables.runs)
    return query if reader.is_ops else query.where(_run.person == reader.person)


def _bounded(
    tx: Transaction, among: sa.Select[*tuple[Any, ...]], window: Window
) -> tuple[sa.Select[*tuple[Any, ...]], str | None]:
    places = after_cursor(tables.runs, among, window).with_only_columns(_run.created_at, _run.id)
    edge = tx.run(places.offset(SEARCHED_AT_ONCE - 1).limit(2)).all()
    if len(edge) < 2:
        return among, None
    last = sa.tuple_(sa.literal(edge[0].created_at, sa.BigInteger), sa.literal(edge[0].id))
    return among.where(sa.tuple_(_run.created_at, _run.id) >= last), f"{edge[0].created_at}.{edge[0].id}"


def _as_stored(word: str) -> str:
    """A pattern for JSON in ASCII. It cannot fold an escaped letter's case, so it takes any escape."""
    plain = (json.dumps(letter.lower())[1:-1] if letter.isascii() else None for letter in word)
    return "".join(
        "\\u%" if letter is None else f"!{letter}" if letter in ("!", "%", "_") else letter
        for letter in plain
    )


def _asking(tx: Transaction, candidates: list[Run], words: list[str]) -> list[Run]:
    stored = contents.named(tx, [run.id for run in candidates], [content_keys.QUESTION])
    asked = {run_id: question["text"].casefold() for (run_id, _), question in stored.items()}
    return [run for run in candidates if all(word.casefold() in asked.get(run.id, "") for word in words)]
