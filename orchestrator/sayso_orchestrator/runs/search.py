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
_RARE_SHARE = 0.1
_CHECKED_AT_ONCE = 100
_MOST_WORDS_IN_SQL = 8
_run, _content, _work = tables.runs.c, tables.contents.c, tables.work.c
_OPEN = _run.id.in_(scope.select(tables.work, _work.subject).where(_work.task == Task.STEP))
_SEARCHED = (content_keys.QUESTION, content_keys.ANSWER)
_QUESTION_KEYS = ('"text":', '"arguments":')
_Query = sa.Select[*tuple[Any, ...]]
_Test = sa.ColumnElement[bool]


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
    longest = sorted(words, key=len, reverse=True)[:_MOST_WORDS_IN_SQL]
    tests = [_may_hold(tx, word) for word in longest]
    having = _latest_having(tx, ids, tests)
    found = [run_id for run_id in having[0] if all(run_id in others for others in having)]
    yield from _checked(tx, found, words)
    candidates = _candidates(tests)
    count, place = min((len(run_ids), place) for place, run_ids in enumerate(having))
    if len(tests) > 1 and count < SEARCHED_FIRST * _RARE_SHARE:
        # The other words are then looked for only in the few runs that have this one.
        candidates = candidates.where(_content.run_id.in_(_candidates([tests[place]]).correlate(None)))
    # With no limit, the database reads the content once through, which is far quicker than run by run.
    seen, everywhere = set(found), tx.run(ids.where(_run.id.in_(candidates))).scalars().all()
    yield from _checked(tx, [run_id for run_id in everywhere if run_id not in seen], words)


def _latest_having(tx: Transaction, ids: _Query, tests: list[_Test]) -> list[dict[str, None]]:
    """Return, for each test, the ids of the latest runs that pass it, newest first."""
    latest = ids.add_columns(_run.created_at).limit(SEARCHED_FIRST).subquery()
    query = _texts(tests).add_columns(*tests).join(latest, latest.c.id == _content.run_id)
    with tx.reading_indexes():  # or PostgreSQL reads every run's content to find theirs
        rows = tx.run(query.order_by(latest.c.created_at.desc(), latest.c.id.desc())).all()
    return [{row[0]: None for row in rows if row[place]} for place, _ in enumerate(tests, 1)]


def _candidates(tests: list[_Test]) -> _Query:
    """Select the runs that pass every test, each in its question or in its answer."""
    if len(tests) == 1:
        return _texts(tests)
    return (
        _texts(tests).group_by(_content.run_id).having(*(sa.func.count().filter(test) > 0 for test in tests))
    )


def _texts(tests: list[_Test]) -> _Query:
    """Select the run of each question and answer that passes any test."""
    is_searched = _content.name.in_(list(map(str, _SEARCHED)))
    return scope.select(tables.contents, _content.run_id).where(is_searched, sa.or_(*tests))


def _may_hold(tx: Transaction, word: str) -> _Test:
    """Test content for a word. Content is JSON in ASCII, so SQL can only come close."""
    # A language's own rules for case are slower, and ASCII needs none.
    body: sa.ColumnElement[str] = _content.body.collate("C") if tx.dialect == "postgresql" else _content.body
    for key in _QUESTION_KEYS:
        if word.lower() in key:  # or it would be found in every question
            body = sa.func.replace(body, key, "")
    return sa.func.lower(body).like(f"%{''.join(map(_as_stored, word))}%", escape="!")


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
