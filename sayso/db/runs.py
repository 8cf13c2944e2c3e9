"""Queries on runs, their events and their spend. To change a run, use `run_store`."""

from collections.abc import Collection

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.paging import Page, Window, newest_first
from sayso.db.tables import DAY_MS, events, runs, spend
from sayso.db.transaction import Transaction
from sayso.errors import Archived, NotFound
from sayso.models import Event, Run, RunStatus, StopReason

_THIS = runs.c.id == sa.bindparam("run_id")
_ONE = scope.select(runs).where(_THIS)
_LOCK = _ONE.with_for_update(key_share=True)
_TRY_LOCK = _ONE.with_for_update(key_share=True, skip_locked=True)
_BY_IDS = scope.select(runs).where(runs.c.id.in_(sa.bindparam("run_ids", expanding=True)))
_VERSIONS = _BY_IDS.with_only_columns(runs.c.id, runs.c.version)
_ARCHIVED_UNTIL = scope.select(runs, sa.func.max(runs.c.finished_at) + 1).where(runs.c.archive.is_not(None))
_BY_REQUEST = scope.select(runs).where(runs.c.request_key == sa.bindparam("key"))
# An outside agent's run never waits for a place, so it takes none: else it could keep questions out for good.
_AT_WORK = (
    scope.select(runs, runs.c.id)
    .where(runs.c.deadline_at.is_not(None), runs.c.token_id.is_(None))
    .with_for_update(read=True)
)
# Questions that arrive together can share a position.
_ORDER = (runs.c.position, runs.c.created_at, runs.c.id)
_IN_THREAD = runs.c.thread == sa.bindparam("in_thread")
_THREAD = scope.select(runs).where(_IN_THREAD).order_by(*map(sa.desc, _ORDER))
_OWN_PLACE = sa.tuple_(*(sa.bindparam(f"own_{column.name}", type_=column.type) for column in _ORDER))
_EARLIER = _THREAD.where(sa.tuple_(*_ORDER) < _OWN_PLACE).limit(sa.bindparam("most"))
_ASKED_EARLIER = _EARLIER.where(runs.c.mandate.is_(None))
_LINKED = (
    scope.select(runs).where(runs.c.root_id.in_(sa.bindparam("roots", expanding=True))).order_by(*_ORDER)
)
_LEFT_TO_A_PERSON = _THREAD.where(
    runs.c.stop_reason == StopReason.HUMAN_DECISION_REQUIRED, runs.c.mandate.is_(None)
).limit(1)
_OPEN_IN_THREAD = _THREAD.where(runs.c.finished_at.is_(None))
_OWN = (runs.c.person == sa.bindparam("this_person"), runs.c.mandate.is_(None))
_LAST_ASKED = _THREAD.where(*_OWN).limit(1)
_LAST_DIRECT = (
    scope.select_real(runs)
    .where(*_OWN, _IN_THREAD | (runs.c.private & runs.c.slack_user.is_not(None)))
    .order_by(runs.c.created_at.desc(), runs.c.id.desc())
    .limit(1)
)
_HAS_ASKED = (
    scope.select(runs, runs.c.id).where(_IN_THREAD, runs.c.slack_user == sa.bindparam("this_user")).limit(1)
)


def get(tx: Transaction, run_id: str, *, lock: bool = False) -> Run:
    """Read a run's row. With `lock`, nobody else changes the run until commit."""
    if (row := tx.run(_LOCK if lock else _ONE, run_id=run_id).first()) is None:
        raise NotFound("There is no such run.")
    return Run(**row._mapping)


def require_unarchived(run: Run) -> Run:
    """Return the run, for a reader who needs its events. Raises `Archived` if those have left the ledger."""
    if run.archive is not None:
        command = f"sayso archive show {run.id} --tenant {run.tenant}"
        raise Archived(f"This run has been archived. An operator can read it with `{command}`.")
    return run


def archived_until(tx: Transaction) -> int | None:
    """Return the time from which the ledger has every call and event. None if nothing is archived."""
    return tx.run(_ARCHIVED_UNTIL).scalar()


def try_lock(tx: Transaction, run_id: str) -> bool:
    """Lock a run's row, unless that would mean waiting."""
    return tx.run(_TRY_LOCK, run_id=run_id).first() is not None


def by_ids(tx: Transaction, run_ids: Collection[str]) -> dict[str, Run]:
    return {row.id: Run(**row._mapping) for row in tx.run(_BY_IDS, run_ids=list(run_ids))}


def versions(tx: Transaction, run_ids: Collection[str]) -> dict[str, int]:
    return {row.id: row.version for row in tx.run(_VERSIONS, run_ids=list(run_ids))}


def by_request_key(tx: Transaction, key: str) -> Run | None:
    row = tx.run(_BY_REQUEST, key=key).first()
    return Run(**row._mapping) if row else None


def count_at_work(tx: Transaction) -> int:
    """Count the runs that take up a place in `quotas.concurrent_runs`.

    The count holds until commit, so a run that ends afterwards is sure to find the caller waiting.
    """
    tx.lock("admission")
    return len(tx.run(_AT_WORK).all())


def earlier_in_thread(tx: Transaction, run: Run, most: int, *, with_delegates: bool = True) -> list[Run]:
    """Oldest first."""
    if run.thread is None:
        return []
    query = _EARLIER if with_delegates else _ASKED_EARLIER
    own = {f"own_{column.name}": getattr(run, column.name) for column in _ORDER}
    rows = tx.run(query, in_thread=run.thread, most=most, **own).all()
    return [Run(**row._mapping) for row in reversed(rows)]


def in_thread(tx: Transaction, thread: str, since: int) -> list[Run]:
    """Return a thread's runs from the position `since` on, oldest first."""
    rows = tx.run(_THREAD.where(runs.c.position >= since), in_thread=thread).all()
    return [Run(**row._mapping) for row in reversed(rows)]


def open_in_thread(tx: Transaction, thread: str) -> list[Run]:
    return [Run(**row._mapping) for row in tx.run(_OPEN_IN_THREAD, in_thread=thread)]


def open_questions(tx: Transaction, window: Window, person: str) -> Page[Run]:
    """List a person's unfinished runs, without those that work for another run."""
    is_open = runs.c.finished_at.is_(None) & runs.c.mandate.is_(None)
    return newest_first(
        tx, runs, scope.select_real(runs).where(runs.c.person == person, is_open), window, Run
    )


def linked_to(tx: Transaction, roots: Collection[str]) -> list[Run]:
    """Return the runs that were started from these, directly or not, oldest first."""
    return [Run(**row._mapping) for row in tx.run(_LINKED, roots=list(roots))]


def family(tx: Transaction, run: Run) -> list[Run]:
    """The runs that share its root, as they are stored. Oldest first."""
    return [get(tx, run.root), *linked_to(tx, [run.root])]


def delegates(run: Run, linked: Collection[Run]) -> list[Run]:
    """Return those of `linked` that worked for the run, directly or not."""
    direct = [member for member in linked if member.parent_id == run.id and member.mandate]
    return [found for member in direct for found in (member, *delegates(member, linked))]


def kin(tx: Transaction, run: Run) -> list[Run]:
    """The rest of its family, if it was started from another run."""
    return [member for member in family(tx, run) if member.id != run.id] if run.root_id else []


def last_left_to_a_person(tx: Transaction, thread: str) -> Run | None:
    row = tx.run(_LEFT_TO_A_PERSON, in_thread=thread).first()
    return Run(**row._mapping) if row else None


def last_asked(tx: Transaction, person: str, thread: str, *, or_private: bool) -> Run | None:
    """Return a person's latest run in a thread. With `or_private`, their private runs in Slack count too."""
    row = tx.run(_LAST_DIRECT if or_private else _LAST_ASKED, in_thread=thread, this_person=person).first()
    return Run(**row._mapping) if row else None


def has_asked(tx: Transaction, thread: str, slack_user: str) -> bool:
    return tx.run(_HAS_ASKED, in_thread=thread, this_user=slack_user).first() is not None


def page(tx: Transaction, window: Window, *, person: str | None, status: RunStatus | None) -> Page[Run]:
    query = scope.select_real(runs)
    if person is not None:
        query = query.where(runs.c.person == person)
    if status is not None:
        query = query.where(runs.c.status == status)
    return newest_first(tx, runs, query, window, Run)


_EVENTS_AFTER = (
    scope.select(events, events.c.seq, events.c.type, events.c.at, events.c.data, events.c.hash)
    .where(events.c.run_id == sa.bindparam("run_id"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
)


def events_of(tx: Transaction, run_id: str, *, after: int = 0, limit: int | None = None) -> list[Event]:
    query = _EVENTS_AFTER if limit is None else _EVENTS_AFTER.limit(limit)
    return [Event(*row) for row in tx.run(query, run_id=run_id, after=after)]


_ON_DAY = scope.select(spend, sa.func.sum(spend.c.cost)).where(spend.c.day == sa.bindparam("this_day"))


def spent_on_day_of(tx: Transaction, at: int, *, locking: bool = False) -> int:
    """Return a day's total. With `locking`, it includes every charge that was made under the same lock."""
    if locking:
        tx.lock("spend")
    return int(tx.run(_ON_DAY, this_day=at // DAY_MS).scalar() or 0)
