"""Finds the runs that a reader may see, without an index that every run would have to pay for.

Open runs are found through their rows in `work`. Words are looked for in the stored content itself, so
there is no copy for retention or erasure to miss. The latest runs are searched first, and the rest only
if those do not fill the page.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import sqlalchemy as sa

from sayso.db import Transaction, contents, pauses, runs, scope, tables
from sayso.db.paging import Page, Window, after_cursor, newest_first, page_of
from sayso.models import Actor, Run, RunStatus, StopReason, Task, content_keys

SEARCHED_FIRST = 3_000
_CHECKED_AT_ONCE = 100
_MOST_WORDS_IN_SQL = 8
_run, _content, _work = tables.runs.c, tables.contents.c, tables.work.c
_OPEN = _run.id.in_(scope.select(tables.work, _work.subject).where(_work.task == Task.STEP))
_SEARCHED = (content_keys.QUESTION, content_keys.ANSWER)
_QUESTION_KEYS = ('"text":', '"arguments":')
_Query = sa.Select[*tuple[Any, ...]]


@dataclass(frozen=True)
class Wanted:
    status: RunStatus | None = None
    stop_reason: StopReason | None = None
    person: str | None = None
    planner: str | None = None
    text: str = ""
    """A run's id, or words that are all in its question or its answer, in any order and case."""


def find_runs(tx: Transaction, reader: Actor, window: Window, wanted: Wanted) -> Page[Run]:
    among = visible_to(reader)
    if wanted.person:
        among = among.where(_run.person == wanted.person)
    words = wanted.text.split()
    if len(words) == 1 and (row := tx.run(among.where(_run.id == words[0])).first()):
        return Page([Run(**row._mapping)], None)
    if wanted.status in (RunStatus.RUNNING, RunStatus.WAITING):
        among = among.where(_OPEN)
    for name in ("status", "stop_reason", "planner"):
        if value := getattr(wanted, name):
            among = among.where(_run[name] == value)
    if not words:
        return newest_first(tx, tables.runs, among, window, Run)
    ids = list(islice(_with_words(tx, among, window, words), window.limit + 1))
    by_id = runs.by_ids(tx, ids[: window.limit])
    shown = [by_id[run_id] for run_id in ids if run_id in by_id]
    return Page(shown, f"{shown[-1].created_at}.{shown[-1].id}" if shown and ids[window.limit :] else None)


def count_open(tx: Transaction, reader: Actor) -> dict[RunStatus, int]:
    query = visible_to(reader).with_only_columns(_run.status, sa.func.count()).where(_OPEN)
    return {row[0]: row[1] for row in tx.run(query.group_by(_run.status))}


def open_longest(tx: Transaction, window: Window) -> Page[Run]:
    """One that works for another run is left out, as that one shows its calls."""
    # Asked for the oldest few, PostgreSQL may walk every run from the first until it has met them.
    ages = tx.run(scope.select(tables.runs, _run.created_at, _run.id).where(_OPEN, _run.mandate.is_(None)))
    return page_of_runs(tx, [run_id for _, run_id in sorted(map(tuple, ages))], window)


def held_by_pauses(tx: Transaction, window: Window) -> Page[Run]:
    """List the runs whose step or call waits for a pause to end, newest first."""
    held = scope.select(tables.work, _work.subject).where(_work.awaits == pauses.RESUMED)
    steps = held.where(_work.task == Task.STEP)
    of_calls = scope.select(tables.calls, tables.calls.c.run_id).where(tables.calls.c.id.in_(held))
    query = scope.select_real(tables.runs).where(_run.id.in_(sa.union(steps, of_calls)))
    return newest_first(tx, tables.runs, query, window, Run)


def stopped_since(tx: Transaction, reason: StopReason, since: int, window: Window) -> Page[Run]:
    """The latest to finish first."""
    query = scope.select(tables.runs, _run.id).where(_run.finished_at >= since, _run.stop_reason == reason)
    return page_of_runs(tx, tx.run(query.order_by(_run.finished_at.desc(), _run.id)).scalars().all(), window)


def page_of_runs(tx: Transaction, run_ids: Sequence[str], window: Window) -> Page[Run]:
    """Load one page of these runs, in the order given."""
    ids = page_of(run_ids, window)
    by_id = runs.by_ids(tx, ids.items)
    return Page([by_id[run_id] for run_id in ids.items if run_id in by_id], ids.next)


def start_of_latest(tx: Transaction, most: int) -> int | None:
    """When the oldest of the latest runs began. None if there are no more than that."""
    query = after_cursor(tables.runs, scope.select_real(tables.runs, _run.created_at), Window(most))
    return tx.run(query.offset(most).limit(1)).scalar()


def visible_to(reader: Actor) -> _Query:
    query = scope.select_real(tables.runs)
    return query if reader.is_ops else query.where(_run.person == reader.person)


def _with_words(tx: Transaction, among: _Query, window: Window, words: list[str]) -> Iterator[str]:
    """Yield the ids of the runs that have all the words, newest first."""
    ids = after_cursor(tables.runs, among, window).with_only_columns(_run.id)
    candidates = _candidates(words)
    # Naming the latest runs lets the database look up their content alone.
    latest = candidates.where(_content.run_id.in_(ids.limit(SEARCHED_FIRST).correlate(None)))
    found = list(tx.run(ids.where(_run.id.in_(latest))).scalars())
    yield from _checked(tx, found, words)
    # With no limit, the database reads the content once through, which is far quicker than run by run.
    seen, everywhere = set(found), tx.run(ids.where(_run.id.in_(candidates))).scalars().all()
    yield from _checked(tx, [run_id for run_id in everywhere if run_id not in seen], words)


def _candidates(words: list[str]) -> _Query:
    """Select the runs that may have all the words. Content is JSON in ASCII, so SQL can only come close."""
    tests = []
    for word in sorted(words, key=len, reverse=True)[:_MOST_WORDS_IN_SQL]:
        body: sa.ColumnElement[str] = _content.body
        for key in _QUESTION_KEYS:
            if word.lower() in key:  # or it would be found in every question
                body = sa.func.replace(body, key, "")
        tests.append(sa.func.lower(body).like(f"%{''.join(map(_as_stored, word))}%", escape="!"))
    names = list(map(str, _SEARCHED))
    query = scope.select(tables.contents, _content.run_id).where(_content.name.in_(names), sa.or_(*tests))
    if len(tests) == 1:
        return query
    return query.group_by(_content.run_id).having(*(sa.func.count().filter(test) > 0 for test in tests))


def _as_stored(letter: str) -> str:
    """Return a pattern for a letter in either case: `ç` and `Ç` are stored as escapes one digit apart."""
    cases = [case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1]
    forms = {json.dumps(case)[1:-1].lower() for case in cases}
    if len(set(map(len, forms))) > 1:
        return "%"
    places = (set(place) for place in zip(*forms, strict=True))
    return "".join("_" if len(place) > 1 else re.sub("[!%_]", r"!\g<0>", place.pop()) for place in places)


def _checked(tx: Transaction, run_ids: list[str], words: list[str]) -> Iterator[str]:
    wanted = [word.lower() for word in words]
    for start in range(0, len(run_ids), _CHECKED_AT_ONCE):
        batch = run_ids[start : start + _CHECKED_AT_ONCE]
        stored = contents.named(tx, batch, _SEARCHED)
        for run_id in batch:
            question = stored.get((run_id, content_keys.QUESTION), {}).get("text", "")
            text = f"{question}\n{stored.get((run_id, content_keys.ANSWER), '')}".lower()
            if all(word in text for word in wanted):
                yield run_id
