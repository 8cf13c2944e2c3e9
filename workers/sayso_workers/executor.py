"""Runs one call, whatever state it finds the call in.

A read is simply run, and run again if it fails or its worker is lost. A write is recorded as `sending`
first, so whoever next finds it in that state knows that it may have happened. A built-in tool changes only
the ledger, so its effect and its result are one commit, and its outcome is never unknown.
"""

from collections.abc import Callable
from functools import partial

from sayso.db import Transaction
from sayso.errors import ToolError
from sayso.models import Actor, CallStatus, Done, EventType, JobResult, RetryIn, RunState
from sayso.queue.run_job import RunJob
from sayso.times import backoff
from sayso.tracing import spans
from sayso_workers import clearing, prechecks, reconcile, throttle, writes
from sayso_workers.authorize import objection
from sayso_workers.job import BeforeCommit, CallJob, InCommit, Sources, Withheld
from sayso_workers.sources.base import Failed, Outcome, SourceUnavailable, Uncertain

_MOST_TRIES = 3
_WORKER_LOST = Uncertain("The worker was lost while it was sending the call.", ended=False)


def run_call(sources: Sources, run_job: RunJob) -> JobResult:
    job = CallJob(run_job, sources)
    call = job.call
    # A write waits before it is judged, since half a file may lack its tool or its asker.
    if throttle.configuration_delay(job) and (
        wait := job.commit(lambda _, state: throttle.wait_for_configuration(job, state))
    ):
        return wait
    # Without arguments, its run has been erased: there is nothing to send again, or to look up by.
    usable = job.is_configured and not job.lease.keeps_being_lost and job.arguments is not None
    match call.status:
        case CallStatus.CHECKING | CallStatus.QUEUED | CallStatus.HELD:
            if usable:
                return _in_turn(job, _start if call.has_leave else _read_for_approvers)
            if job.is_configured:
                return _refuse(job, CallStatus.FAILED, "Workers kept being lost over this call.")
            return _refuse(job, CallStatus.DENIED, "The tool is no longer configured.")
        case CallStatus.UNKNOWN if usable and (job.settings.idempotent or job.settings.lookup):
            return _in_turn(job, reconcile.settle_or_resend)
        case CallStatus.UNKNOWN:
            return reconcile.leave_to_operator(job)
        case CallStatus.SENDING:
            return job.end(
                lambda tx, state: writes.settle_attempt(tx, state, call, call.attempts, _WORKER_LOST, job.say)
            )
        case CallStatus.CLEARED:
            return clearing.give_up(job)
        case CallStatus.FOLLOWING:
            return job.end(lambda tx, state: writes.settle_follower(tx, state, call))
    # Even doing nothing is checked: a claim that waited for a lock may have loaded a status that has passed.
    return job.end(lambda *_: None)


def _in_turn(job: CallJob, action: Callable[[CallJob], JobResult]) -> JobResult:
    """Run the action unless a pause or a sign-in holds the call, and within its source's `max_concurrent`."""
    # Pausing a write stops no approval, but pausing a read that approvers are to see does.
    is_paused = any(map(job.run_job.is_paused, job.tools_needed)) and (
        job.call.has_leave or job.settings.precheck
    )
    if is_paused and (wait := job.commit(partial(throttle.wait_for_resume, job))):
        return wait
    if throttle.sources_with_sign_in(job) and (wait := job.commit(partial(throttle.wait_for_sign_in, job))):
        return wait
    if job.call.is_built_in:
        return action(job)
    source = job.settings.source
    return job.sources.slots.run(
        job.run_job, source, job.tenant.sources[source].max_concurrent, partial(action, job)
    )


def _start(job: CallJob) -> JobResult:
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
    if reason or (asker := job.run_job.asker) is None:
        return _refuse(job, CallStatus.DENIED, reason or "")
    if job.call.is_built_in:
        return _start_built_in(job, asker)
    runs_in_client = job.tenant.runs_in_client(job.call.tool)
    if not runs_in_client and (result := reconcile.wait_in_doubt(job) or reconcile.end_at_lookup(job)):
        return result
    if obstacle := prechecks.obstacle_to_sending(job):
        return _end_or_retry(job, obstacle, of_own_source=False)
    if runs_in_client:
        return clearing.clear(job)
    return writes.send_write(job) if job.call.is_write else _read(job)


def _start_built_in(job: CallJob, asker: Actor) -> JobResult:
    handler = job.sources.built_ins[job.call.tool]
    try:
        in_commit = handler.prepare(job, asker) if isinstance(handler, BeforeCommit) else handler
    except ToolError as error:
        return _refuse(job, CallStatus.FAILED, str(error))
    return job.commit(partial(_run_built_in, job, in_commit, asker)) or Done()


def _run_built_in(
    job: CallJob, handler: InCommit, asker: Actor, tx: Transaction, state: RunState
) -> JobResult:
    if wait := throttle.wait_for_turn(job, tx, state):
        return wait
    call = job.call
    try:
        with spans.timed(spans.tool_span(call.tool, call.id)):
            status, result = CallStatus.SUCCEEDED, handler(job, tx, state, asker)
    except ToolError as error:
        status, result = CallStatus.FAILED, str(error)
    if state.call(call.id).status is call.status:
        state.close_call(call, status, result)
    return Done()


def _read_for_approvers(job: CallJob) -> JobResult:
    result = reconcile.end_at_lookup(job) or prechecks.read_for_approvers(job)
    return _end_or_retry(job, result, of_own_source=False) if isinstance(result, Failed) else result


def _read(job: CallJob) -> JobResult:
    def take_turn(tx: Transaction, state: RunState) -> JobResult | None:
        if not (wait := throttle.wait_for_turn(job, tx, state)):
            if job.call.status is CallStatus.HELD:
                state.record(EventType.RELEASED, call=job.call.id)
            state.move_call(job.call, CallStatus.QUEUED)
        return wait

    needs_turn = job.call.status is CallStatus.HELD or job.settings.calls_per_minute
    if needs_turn and (wait := job.commit(take_turn)):
        return wait
    return _end_or_retry(job, job.invoke(job.call.tool, job.arguments))


def _end_or_retry(job: CallJob, outcome: Outcome, *, of_own_source: bool = True) -> JobResult:
    """Close a read, or a write that could not even be begun, unless it is worth another try."""
    tries = job.lease.retries + 1
    pause = backoff(tries, first=0.25, longest=5)
    still_running = isinstance(outcome, Uncertain) and not outcome.ended

    def transition(tx: Transaction, state: RunState) -> JobResult:
        # The precheck may have been paused since this job began.
        if not of_own_source and (wait := throttle.wait_for_resume(job, tx, state)):
            return wait
        # One person's lapsed sign-in is no fault of the source.
        if writes.is_sources_fault(outcome) and (wait := throttle.wait_for_sign_in(job, tx, state)):
            return wait
        in_time = state.run.deadline_at is None or state.now + pause * 1000 < state.run.deadline_at
        if writes.is_sources_fault(outcome) and not still_running and tries < _MOST_TRIES and in_time:
            return RetryIn(pause)
        writes.settle_read(state, job.call, outcome)
        if of_own_source:
            writes.note_health(job, tx, outcome)
        return Done()

    return job.commit(transition) or Done()


def _refuse(job: CallJob, status: CallStatus, reason: str) -> JobResult:
    def transition(_tx: Transaction, state: RunState) -> None:
        call = job.call
        if status is CallStatus.DENIED:
            state.record(EventType.POLICY_DENIED, call=call.id, tool=call.tool, check="worker", reason=reason)
        state.close_call(call, status, reason)

    return job.end(transition)
