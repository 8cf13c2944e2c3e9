"""The task that runs one call, whatever state it finds the call in.

A read is simply run, and run again if it fails or its worker is lost. A write is recorded as
`sending` first, so whoever next finds it in that state knows that it may have happened.
"""

from collections.abc import Callable

from sayso.db import jobs
from sayso.models.event import EventType
from sayso.models.job import Lease
from sayso.models.states import CallStatus
from sayso.times import backoff
from sayso_workers import prechecks, repeats
from sayso_workers.authorize import objection
from sayso_workers.job import Job, Overtaken, Withheld, Workshop
from sayso_workers.reconcile import leave_to_operator, recover
from sayso_workers.settling import settle_attempt, settle_follower, settle_read
from sayso_workers.sources.base import Failed, Outcome, SourceUnavailable, Uncertain
from sayso_workers.throttle import held_for_configuration, take_turn, waits_for_resume
from sayso_workers.writes import is_sources_fault, note_health, send_write

_MOST_TRIES = 3


def run_call(workshop: Workshop, lease: Lease) -> None:
    try:
        _work_on(Job(workshop, lease))
    except Overtaken:
        with workshop.runtime.ledger.write(lease.tenant_id) as tx:
            jobs.defer(tx, lease, 0)


def _work_on(job: Job) -> None:
    if held_for_configuration(job):
        return
    call = job.call
    # Without arguments, its run has been erased: there is nothing to send again, or to look up by.
    usable = job.is_configured and not job.lease.keeps_being_lost and job.arguments is not None
    if call.status in (CallStatus.CHECKING, CallStatus.QUEUED, CallStatus.HELD):
        if usable:
            _in_a_slot(job, _start if call.has_leave else _read_for_approvers)
        elif job.is_configured:
            _refuse(job, CallStatus.FAILED, "Workers kept being lost over this call.")
        else:
            _refuse(job, CallStatus.DENIED, "The tool is no longer configured.")
    elif call.status is CallStatus.UNKNOWN:
        if usable and (job.settings.idempotent or job.settings.lookup):
            _in_a_slot(job, recover)
        else:
            leave_to_operator(job)
    else:
        with job.concluding() as change:
            if call.status is CallStatus.SENDING:
                lost = Uncertain("The worker was lost while it was sending the call.", ended=False)
                settle_attempt(change, call, call.attempts, lost, job.say)
            elif call.status is CallStatus.FOLLOWING:
                settle_follower(change, call)


def _in_a_slot(job: Job, action: Callable[[Job], None]) -> None:
    # Pausing a write stops no approval, but pausing a read that approvers are to see does.
    if job.paused and (job.call.has_leave or job.settings.precheck):
        with job.changing() as change:
            if waits_for_resume(job, change):
                return
    source, slots = job.settings.source, job.workshop.slots
    if slots.take_or_defer(job.lease, source, job.tenant.sources[source].max_concurrent):
        try:
            action(job)
        finally:
            slots.give_back(job.lease.tenant_id, source)


def _start(job: Job) -> None:
    if job.health.is_resting(job.lease.claimed_at):
        resting = (
            f"The source {job.settings.source} keeps failing, so it is being rested. Try again in a minute."
        )
        return _refuse(job, CallStatus.FAILED, resting)
    try:
        reason = objection(job)
    except Withheld as change:
        return _refuse(job, CallStatus.FAILED, str(change))
    except SourceUnavailable as error:
        return _end_or_retry(job, Failed(str(error), transient=True))
    if reason:
        return _refuse(job, CallStatus.DENIED, reason)
    if repeats.waits_in_doubt(job) or repeats.ends_at_lookup(job):
        return None
    if obstacle := prechecks.obstacle_to_sending(job):
        return _end_or_retry(job, obstacle, of_own_source=False)
    return send_write(job) if job.call.is_write else _read(job)


def _read_for_approvers(job: Job) -> None:
    if not repeats.ends_at_lookup(job) and (failure := prechecks.read_for_approvers(job)):
        _end_or_retry(job, failure, of_own_source=False)


def _read(job: Job) -> None:
    if job.call.status is CallStatus.HELD or job.settings.calls_per_minute:
        with job.changing() as change:
            if not take_turn(job, change):
                return
            job.call = change.move_call(job.call, CallStatus.QUEUED)
    _end_or_retry(job, job.invoke(job.call.tool, job.arguments))


def _end_or_retry(job: Job, outcome: Outcome, *, of_own_source: bool = True) -> None:
    """For a read, or a write that could not even be begun."""
    tries = job.lease.retries + 1
    pause = backoff(tries, first=0.25, longest=5)
    still_running = isinstance(outcome, Uncertain) and not outcome.ended
    with job.changing() as change:
        # The precheck may have been paused since this job began.
        if not of_own_source and waits_for_resume(job, change):
            return
        in_time = change.run.deadline_at is None or change.now + pause * 1000 < change.run.deadline_at
        if is_sources_fault(outcome) and not still_running and tries < _MOST_TRIES and in_time:
            jobs.retry(change.tx, job.lease, pause)
        else:
            settle_read(change, job.call, outcome)
            jobs.finish(change.tx, job.lease)
            if of_own_source:
                note_health(job, change.tx, outcome)


def _refuse(job: Job, status: CallStatus, reason: str) -> None:
    call = job.call
    with job.concluding() as change:
        if status is CallStatus.DENIED:
            change.record(
                EventType.POLICY_DENIED, call=call.id, tool=call.tool, check="worker", reason=reason
            )
        change.close_call(call, status, reason)
