"""Due work: steps, calls, timers and outgoing messages, all under one mechanism.

A row is due when `due_at` has passed, and parked when that is null. Claiming it names a holder and
moves `due_at` to the end of the lease, so a lost lease needs no rescue: the row is due again.
Only a small window of each tenant's due rows is published at a time, and claims refill it, which is
what keeps a first-in, first-out broker fair.

Locks are taken in one order: a run's row, then its delegate's, then a named lock, then these rows.
Statements that touch other runs' rows skip the locked ones, and leave them to the next sweep.
"""

import secrets
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.prepared import Later, Prepared
from sayso.db.scope import Transaction
from sayso.db.tables import NOW, work
from sayso.errors import FencedOut
from sayso.models.job import Lease, Queue, Task, WakeUp

WINDOW = 16
# A published row that is still unclaimed after this long may have been lost with the broker.
REPUBLISH_AFTER_MS = 2000
_MOST_LOSSES = 5


_UNDER_WAY, _NEW = 0, 1
_row = work.c
_DUE_AT = sa.bindparam("at", type_=sa.BigInteger)
_IN_MS = NOW + sa.bindparam("ms", type_=sa.BigInteger)
_THIS = (_row.task == sa.bindparam("this_task"), _row.subject == sa.bindparam("this_subject"))
_HELD = (*_THIS, _row.holder == sa.bindparam("this_holder"))
_IN_QUEUE = _row.queue == sa.bindparam("this_queue")
_STALE = _row.published_at < NOW - REPUBLISH_AFTER_MS


def _unlocked(*conditions: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    chosen = scope.select(work, _row.task, _row.subject).where(*conditions)
    return chosen.with_for_update(skip_locked=True).correlate(None)


def _update_each(rows: sa.Select[*tuple[Any, ...]]) -> sa.Update:
    return scope.update(work).where(sa.tuple_(_row.task, _row.subject).in_(rows))


def _claiming(update: sa.Update) -> Prepared:
    claimed = update.values(
        holder=sa.bindparam("new_holder"),
        due_at=_IN_MS,
        published_at=None,
        priority=_UNDER_WAY,
        again=False,
        awaits=None,
        losses=_row.losses + sa.case((_row.holder.is_(None), 0), else_=1),
    )
    return scope.prepared(claimed.returning(NOW.label("now"), _row.losses, _row.retries))


_SCHEDULE = scope.prepared(
    scope.Upsert(
        work,
        key=("task", "subject"),
        new={"due_at": sa.func.coalesce(_DUE_AT, NOW), "again": False, "losses": 0, "retries": 0},
        existing={
            "due_at": sa.case(
                (_row.holder.is_(None) & (_row.retries == 0), sa.func.coalesce(_DUE_AT, NOW)),
                else_=_row.due_at,
            ),
            "again": _row.holder.is_not(None),
        },
    )
)
_CLAIMABLE = (*_THIS, _row.due_at <= NOW)
_CLAIM = _claiming(scope.update(work).where(*_CLAIMABLE))
_CLAIM_UNLESS_LOCKED = _claiming(_update_each(_unlocked(*_CLAIMABLE)).where(*_THIS))
_RENEW = _update_each(_unlocked(_row.holder.in_(sa.bindparam("holders", expanding=True)))).values(
    due_at=_IN_MS, published_at=None
)
_HOLD = scope.prepared(scope.update(work).where(*_HELD).values(holder=_row.holder))
_ABANDON = scope.update(work).where(*_HELD).values(due_at=_IN_MS)
_DELETE_DONE = scope.prepared(scope.delete(work).where(*_HELD, ~_row.again))
_LET_GO = scope.update(work).where(*_HELD).values(holder=None, published_at=None, again=False)
_RELEASE = scope.prepared(_LET_GO.values(due_at=_DUE_AT, losses=0, retries=0))
_DEFER = scope.prepared(
    _LET_GO.values(
        due_at=sa.case((_row.again & sa.bindparam("interruptible"), NOW), else_=_IN_MS),
        retries=_row.retries + sa.bindparam("spent"),
        awaits=sa.bindparam("awaited"),
    )
)
_RESET = scope.prepared(
    scope.update(work).where(*_THIS).values(due_at=_DUE_AT, holder=None, published_at=None, again=False)
)
_EXISTS = scope.select(work, _row.task).where(*_THIS)
_RUNS_IN_HAND = scope.select(work, sa.func.count()).where(
    _row.task == Task.STEP.value, _row.due_at.is_not(None)
)
_REMOVE = scope.prepared(scope.delete(work).where(*_THIS))
_AWAITING = _unlocked(_row.awaits == sa.bindparam("awaited"))
_WAKE = scope.prepared(_update_each(_AWAITING).values(due_at=NOW, awaits=None))
_WAKE_ONE = scope.prepared(
    _update_each(_AWAITING.order_by(_row.subject).limit(1)).values(due_at=NOW, awaits=None)
)
_FORGET_STALE = _update_each(_unlocked(_IN_QUEUE, _STALE)).values(published_at=None)
_ROOM = (
    scope.select(work, sa.case((sa.func.count() < WINDOW, WINDOW - sa.func.count()), else_=0))
    .where(_IN_QUEUE, _row.published_at.is_not(None))
    .correlate(None)
    .scalar_subquery()
)
_FILL_WINDOW = scope.prepared(
    _update_each(
        _unlocked(_IN_QUEUE, _row.published_at.is_(None), _row.due_at <= NOW)
        .order_by(_row.priority, _row.due_at)
        .limit(_ROOM)
    )
    .values(published_at=NOW)
    .returning(_row.task, _row.subject)
)
_NEGLECTED = (
    sa.select(_row.tenant, _row.queue)
    .where(_row.due_at <= NOW, _row.published_at.is_(None) | _STALE)
    .distinct()
)


def schedule(
    tx: Transaction, task: Task, subject: str, *, at: int | None = None, new_run: bool = False
) -> None:
    """Make work due now, or at a time. If it is being done, it is done once more afterwards.

    Work that is backing off after a failure keeps its time.
    """
    priority = _NEW if new_run else _UNDER_WAY
    tx.run(_SCHEDULE, task=task.value, subject=subject, queue=task.queue.value, priority=priority, at=at)
    if at is None:
        tx.stirred_queues.add(task.queue)


def schedule_many(tx: Transaction, task: Task, subjects: Iterable[str]) -> None:
    """Due now, but behind the runs under way, since there may be thousands."""
    shared = {"task": task.value, "queue": task.queue.value, "priority": _NEW, "at": None}
    if rows := [{**shared, "subject": subject} for subject in subjects]:
        tx.run_each(_SCHEDULE, rows)
        tx.stirred_queues.add(task.queue)


def exists(tx: Transaction, task: Task, subject: str) -> bool:
    return tx.run(_EXISTS, this_task=task.value, this_subject=subject).first() is not None


def count_runs_in_hand(tx: Transaction) -> int:
    """Those queued or at work. A run that waits for a person has its step parked, and is left out."""
    return int(tx.run(_RUNS_IN_HAND).scalar_one())


def reset(tx: Transaction, task: Task, subject: str, *, at: int | None, now: int) -> None:
    """Say when existing work is next due, or park it. Any holder is fenced out."""
    tx.run(_RESET, this_task=task.value, this_subject=subject, at=at)
    _stir_if_due(tx, task, at, now)


def remove(tx: Transaction, task: Task, subject: str) -> None:
    tx.run(_REMOVE, this_task=task.value, this_subject=subject)


def claim(
    tx: Transaction, wake_up: WakeUp, lease_ms: int, *, skip_locked: bool = False
) -> Later[Lease | None]:
    """None when the work is done, not due, or someone else's: a repeated message does nothing."""
    task, subject, holder = wake_up.task, wake_up.subject, secrets.token_hex(8)
    statement = _CLAIM_UNLESS_LOCKED if skip_locked else _CLAIM
    rows = tx.run(statement, this_task=task.value, this_subject=subject, new_holder=holder, ms=lease_ms)
    tx.stirred_queues.add(task.queue)
    return lambda: (row := rows.first()) and Lease(tx.tenant_id, task, subject, holder, *row)


def renew(tx: Transaction, holders: Collection[str], lease_ms: int) -> None:
    tx.run(_RENEW, holders=list(holders), ms=lease_ms)


def hold(tx: Transaction, lease: Lease) -> None:
    """Tie this transaction to the lease, without giving the lease up."""
    _fenced(tx, _HOLD, lease)


def finish(tx: Transaction, lease: Lease) -> None:
    if not tx.run(_DELETE_DONE, **_identify(lease)).rowcount:
        defer(tx, lease, 0)


def release(tx: Transaction, lease: Lease, *, at: int | None, now: int) -> None:
    """This round is done. The next is due at a time, or parked."""
    _fenced(tx, _RELEASE, lease, at=at)
    _stir_if_due(tx, lease.task, at, now)


def defer(tx: Transaction, lease: Lease, seconds: float, *, awaits: str | None = None) -> None:
    """Wait, using up no attempt: until the time has passed, or `wake` or `schedule` is called."""
    _fenced(tx, _DEFER, lease, ms=int(seconds * 1000), spent=0, awaited=awaits, interruptible=True)
    tx.stirred_queues.add(lease.task.queue)


def retry(tx: Transaction, lease: Lease, seconds: float) -> None:
    """This attempt failed. Nothing shortens the wait, which the other side may have asked for."""
    _fenced(tx, _DEFER, lease, ms=int(seconds * 1000), spent=1, awaited=None, interruptible=False)
    tx.stirred_queues.add(lease.task.queue)


def abandon(tx: Transaction, lease: Lease, seconds: float) -> None:
    """End a crashed holder's lease early. The next claim counts it as lost."""
    tx.run(_ABANDON, **_identify(lease), ms=int(seconds * 1000))


def wake(tx: Transaction, awaited: str, *, only_oldest: bool = False) -> bool:
    """Return whether anything was waiting."""
    if woken := bool(tx.run(_WAKE_ONE if only_oldest else _WAKE, awaited=awaited).rowcount):
        tx.stirred_queues.update(Queue)
    return woken


def fill_windows(tx: Transaction) -> Later[list[WakeUp]]:
    """Mark as published what fits. The caller publishes it once the transaction has committed."""
    filled = [tx.run(_FILL_WINDOW, this_queue=str(queue)) for queue in tx.stirred_queues]
    return lambda: [WakeUp(tx.tenant_id, Task(task), subject) for rows in filled for task, subject in rows]


def neglected_queues(connection: sa.Connection) -> list[tuple[str, Queue]]:
    """Each tenant and queue with due work that no live message is known to stand for."""
    return [(row.tenant, Queue(row.queue)) for row in connection.execute(_NEGLECTED)]


def reopen_window(tx: Transaction, queue: Queue) -> None:
    tx.run(_FORGET_STALE, this_queue=queue.value)
    tx.stirred_queues.add(queue)


def _identify(lease: Lease) -> dict[str, str]:
    return {"this_task": lease.task.value, "this_subject": lease.subject, "this_holder": lease.holder}


def _fenced(tx: Transaction, statement: Prepared, lease: Lease, **values: Any) -> None:
    if not tx.run(statement, **_identify(lease), **values).rowcount:
        raise FencedOut(f"The lease on {lease.task} {lease.subject} has passed to another worker.")


def _stir_if_due(tx: Transaction, task: Task, at: int | None, now: int) -> None:
    if at is not None and at <= now:
        tx.stirred_queues.add(task.queue)
