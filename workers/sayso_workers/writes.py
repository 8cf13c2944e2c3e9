"""Sends a write: record the intent, call once, and store whatever is learned, however late."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from sayso.db import circuit_breaker, run_store
from sayso.db.engine import DatabaseUnavailable
from sayso.db.transaction import Transaction
from sayso.errors import FencedOut
from sayso.models.event import EventType
from sayso.models.job import Done, JobResult, RetryIn
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus
from sayso_workers.job import CallJob
from sayso_workers.settling import settle_attempt, yield_to_first
from sayso_workers.sources.base import Failed, Outcome, Uncertain
from sayso_workers.throttle import wait_for_turn

T = TypeVar("T")

_STORE_ATTEMPTS = 120


def send_write(job: CallJob) -> JobResult:
    if result := job.commit(partial(_record_intent, job)):
        return result
    attempt = job.call.attempts
    outcome = job.invoke(job.call.tool, job.arguments, on_late=partial(_store_without_lease, job, attempt))
    try:
        return _outwaiting_restart(lambda: job.run_job.end(partial(_store, job, attempt, outcome)))
    except FencedOut:
        # Only this process knows the outcome, so here alone the fence does not stop a worker.
        _store_without_lease(job, attempt, outcome)
        raise


def is_sources_fault(outcome: Outcome) -> bool:
    return isinstance(outcome, Uncertain) or (isinstance(outcome, Failed) and outcome.transient)


def note_health(job: CallJob, tx: Transaction, outcome: Outcome) -> None:
    if is_sources_fault(outcome):
        circuit_breaker.note_failure(tx, job.settings.source)
    elif job.health.failures:
        circuit_breaker.note_answer(tx, job.settings.source)


def _record_intent(job: CallJob, tx: Transaction, state: RunState) -> JobResult | None:
    """Mark the call as `sending`, or else return what its job does instead."""
    call, run = job.call, state.run
    # A deadline counts even before a step worker has noticed it.
    if run.finished or (run.deadline_at is not None and state.now >= run.deadline_at):
        if call.status is CallStatus.UNKNOWN:
            return RetryIn(1)
        state.close_call(call, CallStatus.CANCELLED, "The run's time was up first.")
        return Done()
    if not call.holds_key:
        yield_to_first(tx, state, call)
        return Done()
    if wait := wait_for_turn(job, tx, state):
        return wait
    attempt = call.attempts + 1
    state.move_call(call, CallStatus.SENDING, attempts=attempt, sent_at=state.now, ended_at=None)
    state.record(EventType.WRITE_STARTED, call=call.id, tool=call.tool, attempt=attempt)
    return None


def _store(job: CallJob, attempt: int, outcome: Outcome, tx: Transaction, state: RunState) -> JobResult:
    learned = outcome
    if isinstance(outcome, Failed) and attempt > 1 and job.settings.idempotent:
        learned = Uncertain(f"A repeat failed, which says nothing of the first attempt: {outcome.message}")
    settle_attempt(tx, state, state.call(job.call.id), attempt, learned, job.say)
    note_health(job, tx, outcome)
    return Done()


def _store_without_lease(job: CallJob, attempt: int, outcome: Outcome) -> None:
    def store() -> None:
        with job.runtime.ledger.write(job.run.tenant) as tx, run_store.locked(tx, job.run.id) as state:
            _store(job, attempt, outcome, tx, state)

    _outwaiting_restart(store)


def _outwaiting_restart(store: Callable[[], T]) -> T:
    """Keep trying while the database is away, since nobody else knows what the write did."""
    for _ in range(_STORE_ATTEMPTS - 1):
        with suppress(*DatabaseUnavailable):
            return store()
        time.sleep(0.5)
    return store()
