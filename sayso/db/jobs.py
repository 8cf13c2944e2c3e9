"""Due work: steps, calls, timers and outgoing messages, each a row of the `work` table.

A row is due when `due_at` has passed, and parked when that is null. Claiming it names a holder and
moves `due_at` to the end of the lease, so a lost lease needs no rescue: the row is due again.
Only a small window of each tenant's due rows is published at a time, and claims refill it, which is
what keeps a first-in, first-out broker fair.

Locks are taken in one order: a run's row, then its delegate's, then named locks, then grants, then
these rows. Statements that touch other runs' rows skip the locked ones, and leave them to the next sweep.
"""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.batch import Passed, json_rows
from sayso.db.tables import NOW, calls, runs, work
from sayso.db.transaction import Transaction
from sayso.errors import FencedOut
from sayso.keys import new_token
from sayso.models import Done, JobResult, Lease, Queue, RetryIn, RunAt, Task, WaitFor, WakeUp

WINDOW = 16
# A published row that is still unclaimed after this long may have been lost with the broker.
REPUBLISH_AFTER_MS = 2000
UNDER_WAY, NEW = 0, 1
"""Priorities: the jobs of runs under way go before new runs."""

_row = work.c
_DUE_AT = sa.bindparam("at", type_=sa.BigInteger)
_IN_MS = NOW + sa.bindparam("ms", type_=sa.BigInteger)
_THIS = sa.and_(_row.task == sa.bindparam("this_task"), _row.subject == sa.bindparam("this_subject"))
HELD = sa.and_(_THIS, _row.holder == sa.bindparam("this_holder"))
_IN_QUEUE = _row.queue == sa.bindparam("this_queue")
_STALE = _row.published_at < NOW - REPUBLISH_AFTER_MS
_WINDOW = sa.bindparam("window", type_=sa.Integer)


def _unlocked(*conditions: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    chosen = scope.select(work, _row.task, _row.subject).where(*conditions)
    return chosen.with_for_update(skip_locked=True).correlate(None)


def _update_each(rows: sa.Select[*tuple[Any, ...]]) -> sa.Update:
    return scope.update(work).where(sa.tuple_(_row.task, _row.subject).in_(rows))


def _room(*conditions: sa.ColumnElement[bool]) -> sa.ScalarSelect[Any]:
    """Count the free places in a queue's window."""
    free = sa.case((sa.func.count() < _WINDOW, _WINDOW - sa.func.count()), else_=0)
    in_window = scope.select(work, free).where(_row.published_at.is_not(None), *conditions)
    return in_window.correlate_except(work).scalar_subquery()


def refill(*conditions: sa.ColumnElement[bool]) -> sa.Update:
    """Build the statement that marks as published what fits in a queue's window."""
    due = _unlocked(_IN_QUEUE, _row.published_at.is_(None), _row.due_at <= NOW, *conditions)
    chosen = due.order_by(_row.priority, _row.due_at).limit(_room(_IN_QUEUE, *conditions))
    run_of_call = scope.select(calls, calls.c.run_id).where(calls.c.id == sa.literal_column("subject"))
    run_id = sa.case((_row.task == Task.STEP.value, _row.subject), else_=run_of_call.scalar_subquery())
    return (
        _update_each(chosen).values(published_at=NOW).returning(_row.task, _row.subject, run_id.label("run"))
    )


def _rescheduled(due_at: sa.ColumnElement[Any]) -> dict[str, Any]:
    """Return the changes that schedule a job which exists already.

    A job that is being done runs once more, and one that is backing off after a failure keeps its time.
    """
    is_idle = _row.holder.is_(None) & (_row.retries == 0)
    return {"due_at": sa.case((is_idle, due_at), else_=_row.due_at), "again": _row.holder.is_not(None)}


_FRESH = {"again": sa.false(), "losses": sa.literal_column("0"), "retries": sa.literal_column("0")}
_AT_OR_NOW = sa.func.coalesce(_DUE_AT, NOW)
_SCHEDULE = scope.Upsert(
    work, ("task", "subject"), {"due_at": _AT_OR_NOW, **_FRESH}, _rescheduled(_AT_OR_NOW)
)
CLAIM = (
    scope.update(work)
    .where(_THIS, _row.due_at <= NOW)
    .values(
        holder=sa.bindparam("this_holder"),
        due_at=_IN_MS,
        published_at=None,
        priority=UNDER_WAY,
        again=False,
        awaits=None,
        losses=_row.losses + sa.case((_row.holder.is_(None), 0), else_=1),
    )
    .returning(NOW.label("claimed_at"), _row.losses, _row.retries)
)
REFILL_AFTER_CLAIM = refill(~_THIS)
_REFILL = refill()
_RENEW = _update_each(_unlocked(_row.holder.in_(sa.bindparam("holders", expanding=True)))).values(
    due_at=_IN_MS, published_at=None
)
_HOLD = scope.update(work).where(HELD).values(holder=_row.holder)
_TRY_HOLD = _unlocked(HELD)
_ABANDON = scope.update(work).where(HELD).values(due_at=_IN_MS)
_DELETE_DONE = scope.delete(work).where(HELD, ~_row.again)
_LET_GO = scope.update(work).where(HELD).values(holder=None, published_at=None, again=False)
_RUN_AT = _LET_GO.values(due_at=_DUE_AT, losses=0, retries=0)
_RETRY = _LET_GO.values(due_at=_IN_MS, retries=_row.retries + 1, awaits=None)
_WAIT = _LET_GO.values(due_at=sa.case((_row.again, NOW), else_=_IN_MS), awaits=sa.bindparam("awaited"))
_EXISTS = scope.select(work, _row.task).where(_THIS)
# The step job of an outside agent's run is only a timer, which is also set while the run has nothing to do.
_IS_IDLE_SESSION = (
    scope.select(runs, runs.c.id)
    .where(runs.c.id == _row.subject, runs.c.token_id.is_not(None), runs.c.working_calls == 0)
    .exists()
)
_RUNS_IN_HAND = scope.select(work, sa.func.count()).where(
    _row.task == Task.STEP.value, _row.due_at.is_not(None), (_row.due_at <= NOW) | ~_IS_IDLE_SESSION
)
_REMOVE = scope.delete(work).where(_THIS)
_AWAITING = _unlocked(_row.awaits == sa.bindparam("awaited"))
_WAKE = _update_each(_AWAITING).values(due_at=NOW, awaits=None)
_WAKE_ONE = _update_each(_AWAITING.order_by(_row.subject).limit(1)).values(due_at=NOW, awaits=None)
_FORGET_STALE = _update_each(_unlocked(_IN_QUEUE, _STALE)).values(published_at=None)
_NEGLECTED = (
    sa.select(_row.tenant, _row.queue)
    .where(_row.due_at <= NOW, _row.published_at.is_(None) | _STALE)
    .distinct()
)


def schedule(tx: Transaction, task: Task, subject: str, *, at: int | None = None) -> None:
    """Make a job due now, or at a time."""
    tx.run(_SCHEDULE, task=task.value, subject=subject, queue=task.queue.value, priority=UNDER_WAY, at=at)
    if at is None:
        note_due(tx, WakeUp(tx.tenant_id, task, subject))


def schedule_many(tx: Transaction, task: Task, subjects: Iterable[str]) -> None:
    """Make jobs due now, but behind the runs under way, since there may be thousands."""
    shared = {"task": task.value, "queue": task.queue.value, "priority": NEW, "at": None}
    if rows := [{**shared, "subject": subject} for subject in subjects]:
        tx.run_each(_SCHEDULE, rows)
        tx.stirred_queues.add(task.queue)


def note_due(tx: Transaction, wake_up: WakeUp) -> None:
    tx.due_jobs.append(wake_up)
    tx.stirred_queues.add(wake_up.task.queue)


def write_json(parameter: str, dialect: str, passed: Passed, *, replace: bool) -> Any:
    """Build the statement that writes the jobs in a JSON parameter, and returns those that it published.

    A job is due `ms` from now, or else `at` a time. It is published if its `place` fits in the window.
    Without `replace`, an existing job is rescheduled as `schedule` does it.
    """
    texts = dict.fromkeys(("task", "subject", "queue", "holder"), sa.Text())
    numbers = {"priority": sa.Integer(), "place": sa.Integer(), "ms": sa.BigInteger(), "at": sa.BigInteger()}
    job = json_rows(dialect, parameter, {**texts, **numbers, "run_id": sa.Text()}).c
    fits = job.place.is_not(None) & (job.place < _room(_row.queue == job.queue))
    values = {
        **{name: job[name] for name in (*texts, "priority")},
        "due_at": sa.func.coalesce(NOW + job.ms, job.at),
        "published_at": sa.case((fits, NOW)),
        **_FRESH,
    }
    insert = scope.insert_from(dialect, work, values, job.run_id.in_(passed))
    replaced = {
        name: insert.excluded[name] for name in (*_FRESH, "holder", "due_at", "published_at", "awaits")
    }
    changes = replaced if replace else _rescheduled(insert.excluded.due_at)
    upsert = insert.on_conflict_do_update(index_elements=list(work.primary_key), set_=changes)
    return upsert.returning(_row.task, _row.subject, _row.published_at)


def exists(tx: Transaction, task: Task, subject: str) -> bool:
    return tx.run(_EXISTS, this_task=task.value, this_subject=subject).first() is not None


def any_due(tx: Transaction, task: Task, subjects: Iterable[str]) -> bool:
    these = (_row.task == task.value) & _row.subject.in_(list(subjects))
    return tx.run(scope.select(work, _row.subject).where(these, _row.due_at <= NOW)).first() is not None


def count_runs_in_hand(tx: Transaction) -> int:
    """Count the runs queued or at work. One that waits for a person has its step parked, and is left out."""
    return int(tx.run(_RUNS_IN_HAND).scalar_one())


def remove(tx: Transaction, task: Task, subject: str) -> None:
    tx.run(_REMOVE, this_task=task.value, this_subject=subject)


def identify(job: WakeUp, holder: str) -> dict[str, str]:
    """Return the parameters that name a job and its holder."""
    return {"this_task": job.task.value, "this_subject": job.subject, "this_holder": holder}


def claim(tx: Transaction, wake_up: WakeUp, lease_ms: int) -> Lease | None:
    """Lease a job. Return None if it is done, not due, or someone else's."""
    holder = new_token()
    row = tx.run(CLAIM, **identify(wake_up, holder), ms=lease_ms).first()
    if row is None:
        return None
    return Lease(tx.tenant_id, wake_up.task, wake_up.subject, holder, *row, run_id=wake_up.run_id)


def renew(tx: Transaction, holders: Collection[str], lease_ms: int) -> None:
    tx.run(_RENEW, holders=list(holders), ms=lease_ms)


def hold(tx: Transaction, lease: Lease) -> None:
    """Tie this transaction to the lease, without giving the lease up."""
    _fenced(tx, _HOLD, lease)


def try_hold(tx: Transaction, lease: Lease) -> bool:
    """Do as `hold` does, but return False if the lease is lost, or its row is locked."""
    return tx.run(_TRY_HOLD, **identify(lease, lease.holder)).first() is not None


def end(tx: Transaction, lease: Lease, result: JobResult) -> None:
    """End a lease as its handler's result says. Raises `FencedOut` if it has passed to another worker."""
    match result:
        case Done():
            if not tx.run(_DELETE_DONE, **identify(lease, lease.holder)).rowcount:
                end(tx, lease, WaitFor(0))
            return
        case RetryIn(seconds):
            _fenced(tx, _RETRY, lease, ms=int(seconds * 1000))
        case WaitFor(seconds, event):
            _fenced(tx, _WAIT, lease, ms=int(seconds * 1000), awaited=event)
        case RunAt(at):
            _fenced(tx, _RUN_AT, lease, at=at)
    tx.stirred_queues.add(lease.task.queue)


def abandon(tx: Transaction, lease: Lease, seconds: float) -> None:
    """End a crashed holder's lease early. The next claim counts it as lost."""
    tx.run(_ABANDON, **identify(lease, lease.holder), ms=int(seconds * 1000))


def wake(tx: Transaction, event: str, *, only_oldest: bool = False) -> bool:
    """Make due the jobs that wait for an event. Return whether there were any."""
    if woken := bool(tx.run(_WAKE_ONE if only_oldest else _WAKE, awaited=event).rowcount):
        tx.stirred_queues.update(Queue)
    return woken


def fill_windows(tx: Transaction) -> list[WakeUp]:
    """Mark as published what fits, and return the wake-ups to send once the transaction has committed."""
    refills = [tx.run(_REFILL, this_queue=queue.value, window=WINDOW).all() for queue in tx.stirred_queues]
    return [wake_up_for(tx.tenant_id, *row) for rows in refills for row in rows]


def wake_up_for(tenant_id: str, task: str, subject: str, run: str | None) -> WakeUp:
    return WakeUp(tenant_id, Task(task), subject, run_id=run)


def neglected_queues(connection: sa.Connection) -> list[tuple[str, Queue]]:
    """Return each tenant and queue with due work that no live message is known to stand for."""
    return [(row.tenant, Queue(row.queue)) for row in connection.execute(_NEGLECTED)]


def reopen_window(tx: Transaction, queue: Queue) -> None:
    tx.run(_FORGET_STALE, this_queue=queue.value)
    tx.stirred_queues.add(queue)


def _fenced(tx: Transaction, statement: sa.Update, lease: Lease, **values: Any) -> None:
    if not tx.run(statement, **identify(lease, lease.holder), **values).rowcount:
        raise FencedOut(f"The lease on {lease.task} {lease.subject} has passed to another worker.")
