"""Sends a write: record the intent, call once, and store whatever is learned, however late."""

import time
from contextlib import suppress
from functools import partial

from sayso.db import circuit_breaker, jobs
from sayso.db.change import RunChange, changing_call
from sayso.db.engine import DatabaseUnavailable
from sayso.db.scope import Transaction
from sayso.errors import FencedOut
from sayso.models.event import EventType
from sayso.models.states import CallStatus
from sayso_workers.job import Job
from sayso_workers.settling import settle_attempt, yield_to_first
from sayso_workers.sources.base import Failed, Outcome, Uncertain
from sayso_workers.throttle import take_turn

_STORE_ATTEMPTS = 120


def has_stopped(change: RunChange) -> bool:
    """A deadline counts even before a step worker has noticed it."""
    deadline_at = change.run.deadline_at
    return change.run.finished or (deadline_at is not None and change.now >= deadline_at)


def send_write(job: Job) -> None:
    with job.changing() as change:
        if has_stopped(change):
            if job.call.status is CallStatus.UNKNOWN:
                jobs.retry(change.tx, job.lease, 1)
            else:
                change.close_call(job.call, CallStatus.CANCELLED, "The run's time was up first.")
                jobs.finish(change.tx, job.lease)
            return
        if not job.call.holds_key:
            yield_to_first(change, job.call)
            jobs.finish(change.tx, job.lease)
            return
        if not take_turn(job, change):
            return
        attempt = job.call.attempts + 1
        change.move_call(job.call, CallStatus.SENDING, attempts=attempt, sent_at=change.now, ended_at=None)
        change.record(EventType.WRITE_STARTED, call=job.call.id, tool=job.call.tool, attempt=attempt)
    store = partial(_store, job, attempt)
    store(job.invoke(job.call.tool, job.arguments, on_late=store))


def is_sources_fault(outcome: Outcome) -> bool:
    return isinstance(outcome, Uncertain) or (isinstance(outcome, Failed) and outcome.transient)


def note_health(job: Job, tx: Transaction, outcome: Outcome) -> None:
    if is_sources_fault(outcome):
        circuit_breaker.note_failure(tx, job.settings.source)
    elif job.health.failures:
        circuit_breaker.note_answer(tx, job.settings.source)


def _store(job: Job, attempt: int, outcome: Outcome) -> None:
    """Only this process knows the outcome, so it outwaits a database restart and ignores the fence."""
    learned = outcome
    if isinstance(outcome, Failed) and attempt > 1 and job.settings.idempotent:
        learned = Uncertain(f"A repeat failed, which says nothing of the first attempt: {outcome.message}")
    for tries_left in reversed(range(_STORE_ATTEMPTS)):
        try:
            with (
                job.workshop.runtime.ledger.write(job.run.tenant) as tx,
                changing_call(tx, job.call) as (change, current),
            ):
                settle_attempt(change, current, attempt, learned, job.say)
                with suppress(FencedOut):
                    jobs.finish(tx, job.lease)
                note_health(job, tx, outcome)
            return
        except DatabaseUnavailable:
            if not tries_left:
                raise
            time.sleep(0.5)
