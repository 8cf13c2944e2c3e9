"""Counts a tenant's waiting work by what it awaits, and lists the workers that can do it.

Each thing that waits is counted once. A step that waits for its calls is not counted, and nor is a call
that follows its twin or waits for another run: what they wait for already is.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

import sqlalchemy as sa

from sayso.db import Ledger, Transaction, heartbeats, pauses, scope, sign_ins
from sayso.db.tables import NOW, calls, events, outbox, runs, work
from sayso.models import CallStatus, Queue, RunStatus, Task
from sayso_approvals.models import ApprovalStatus
from sayso_approvals.store import approvals


class Awaited(StrEnum):
    WORKER = auto()
    """It is due, and no worker has it."""
    MODEL = auto()
    """A planner is taking the step, or the step is backing off from its provider."""
    TOOL = auto()
    """The call is running, backing off or waiting for a slot, or a source is being asked for its tools."""
    PERSON = auto()
    """An approval is pending, or an operator has to say whether a write happened."""
    PAUSED = auto()
    HELD = auto()
    """By a quota, a tool's rate or the brake on a requester who floods approvers."""
    SIGN_IN = auto()


@dataclass(frozen=True)
class Backlog:
    depth: int = 0
    oldest_seconds: float = 0

    def __add__(self, other: "Backlog") -> "Backlog":
        return Backlog(self.depth + other.depth, max(self.oldest_seconds, other.oldest_seconds))


Waits = dict[Queue, dict[Awaited, Backlog]]


@dataclass(frozen=True)
class Queues:
    waits: Waits
    """Every queue has every kind of wait, empty or not."""
    outbox: Backlog
    workers: list[heartbeats.LiveWorker]
    """The live workers, which all tenants share."""

    @property
    def unserved(self) -> list[Queue]:
        return unserved(self.workers)

    def awaiting(self, awaited: Awaited) -> Backlog:
        """Return the backlog for one kind of wait, summed over the queues."""
        return sum((waits[awaited] for waits in self.waits.values()), Backlog())


def unserved(workers: Collection[heartbeats.LiveWorker]) -> list[Queue]:
    return [queue for queue in Queue if not any(queue in worker.queues for worker in workers)]


def _word(word: str) -> sa.ColumnElement[str]:
    """Return a SQL literal, since PostgreSQL cannot group by an expression that has parameters."""
    return sa.literal_column(f"'{word}'", sa.Text)


def _backlog(
    table: sa.Table, since: sa.ColumnElement[Any], *keys: sa.ColumnElement[Any]
) -> sa.Select[*tuple[Any, ...]]:
    return scope.select(table, *keys, sa.func.count(), NOW - sa.func.min(since)).group_by(*keys)


_work, _run, _call, _approval = work.c, runs.c, calls.c, approvals.c
_IS_PAUSED = _work.awaits == _word(pauses.RESUMED)
_NEEDS_SIGN_IN = sa.func.substr(_work.awaits, sa.text(f"1, {len(sign_ins.AWAITED)}")) == _word(
    sign_ins.AWAITED
)
_STEP_AWAITS = sa.case(
    (_work.holder.is_not(None), _word(Awaited.MODEL)),
    (_IS_PAUSED, _word(Awaited.PAUSED)),
    (_NEEDS_SIGN_IN, _word(Awaited.SIGN_IN)),
    (_run.status == _word(RunStatus.WAITING), _word(Awaited.HELD)),
    (_work.awaits.is_not(None), _word(Awaited.TOOL)),
    else_=_word(Awaited.MODEL),
)
_CALL_AWAITS = sa.case(
    (_IS_PAUSED, _word(Awaited.PAUSED)),
    (_work.holder.is_(None) & _NEEDS_SIGN_IN, _word(Awaited.SIGN_IN)),
    (_work.holder.is_(None) & (_call.status == _word(CallStatus.HELD)), _word(Awaited.HELD)),
    else_=_word(Awaited.TOOL),
)
# A claim's time is not stored, so a step's wait runs from its run's last event.
_LAST_MOVED_AT = (
    sa.select(events.c.at)
    .where(events.c.tenant == _run.tenant, events.c.run_id == _run.id, events.c.seq == _run.last_seq)
    .scalar_subquery()
)
_APPROVAL_CLOSED_AT = (
    sa.select(_approval.closed_at)
    .where(_approval.tenant == _call.tenant, _approval.call_id == _call.id)
    .scalar_subquery()
)
# The condition spares a long backlog one lookup for each of its calls.
_APPROVED_AT = sa.case((_call.verdict == _word("ask"), _APPROVAL_CLOSED_AT))
_HAS_WORK = sa.exists().where(
    _work.tenant == _call.tenant, _work.task == Task.CALL.value, _work.subject == _call.id
)

# A row whose lease has run out is due again, whoever is named as its holder.
_DUE = _backlog(work, _work.due_at, _work.queue).where(_work.due_at <= NOW)
_STEPS = (
    _backlog(work, _LAST_MOVED_AT, _work.queue, _STEP_AWAITS)
    .join(runs, (_run.tenant == _work.tenant) & (_run.id == _work.subject))
    .where(_work.task == Task.STEP.value, _work.due_at > NOW, _run.working_calls + _run.waiting_calls == 0)
    .where(_run.token_id.is_(None))  # an outside agent's step job is only the timer that ends its run
)
_CALLS = (
    _backlog(work, sa.func.coalesce(_call.sent_at, _APPROVED_AT, _call.created_at), _work.queue, _CALL_AWAITS)
    .join(calls, (_call.tenant == _work.tenant) & (_call.id == _work.subject))
    .where(_work.task.in_([Task.CALL.value, Task.BUILT_IN_CALL.value]), _work.due_at > NOW)
)
_PENDING = _backlog(approvals, _approval.created_at).where(
    _approval.status == _word(ApprovalStatus.PENDING), approvals.info["real"]
)
_LEFT_TO_OPERATORS = _backlog(calls, sa.func.coalesce(_call.sent_at, _call.created_at)).where(
    _call.status == _word(CallStatus.UNKNOWN), ~_HAS_WORK
)
_OWED = _backlog(outbox, sa.case((outbox.c.ts.is_(None), outbox.c.created_at))).where(sa.text("owed"))


def read(ledger: Ledger, tenant_id: str) -> Queues:
    workers = heartbeats.live(ledger)
    with ledger.read(tenant_id) as tx:
        return Queues(waits(tx), owed_messages(tx), workers)


def waits(tx: Transaction) -> Waits:
    found = {queue: dict.fromkeys(Awaited, Backlog()) for queue in Queue}
    for queue, *figures in tx.run(_DUE):
        found[Queue(queue)][Awaited.WORKER] += _measured(*figures)
    for query in (_STEPS, _CALLS):
        for queue, awaited, *figures in tx.run(query):
            found[Queue(queue)][Awaited(awaited)] += _measured(*figures)
    for query in (_PENDING, _LEFT_TO_OPERATORS):
        found[Queue.TOOLS][Awaited.PERSON] += _measured(*tx.run(query).one())
    return found


def awaited_by(tx: Transaction, subjects: Collection[str]) -> dict[str, Awaited]:
    """Return what each run or call waits for, by id, except those that wait for people or other work."""
    among = _work.task.in_([Task.STEP, Task.CALL, Task.BUILT_IN_CALL]) & _work.subject.in_(subjects)
    return {
        subject: Awaited(awaited)
        for query, awaits in ((_DUE, _word(Awaited.WORKER)), (_STEPS, _STEP_AWAITS), (_CALLS, _CALL_AWAITS))
        for subject, awaited in tx.run(
            query.with_only_columns(_work.subject, awaits).group_by(None).where(among)
        )
    }


def owed_messages(tx: Transaction) -> Backlog:
    """Return the backlog of unsent Slack messages. An edit has no time, so it adds only to the depth."""
    return _measured(*tx.run(_OWED).one())


def _measured(depth: int, oldest_ms: int | None) -> Backlog:
    return Backlog(depth, max(oldest_ms or 0, 0) / 1000)
