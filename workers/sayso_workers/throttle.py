"""Holds a call for a pause, a sign-in or its tool's rate, and a write while the configuration is saved.

Each function returns how the job is to wait, or None if the call may go on.
"""

from sayso import sign_in_waits
from sayso.db import Transaction, pauses, rate_limits
from sayso.models import CallStatus, EventType, RunState, WaitFor
from sayso_workers.job import CallJob


def wait_for_turn(job: CallJob, tx: Transaction, state: RunState) -> WaitFor | None:
    """Make every check, in the commit that lets the call be sent."""
    if wait := wait_for_resume(job, tx, state) or wait_for_configuration(job, state):
        return wait
    most = job.settings.calls_per_minute
    seconds = rate_limits.wait_or_count(tx, job.call.tool, most, state.now) if most else 0
    return _hold(job, state, WaitFor(seconds)) if seconds else None


def wait_for_resume(job: CallJob, tx: Transaction, state: RunState) -> WaitFor | None:
    """Hold the call if its tenant, its tool or its precheck is paused."""
    is_paused = any(pauses.is_paused(tx, tool, locking=True) for tool in job.tools_needed)
    return _hold(job, state, WaitFor(pauses.RECHECK_SECONDS, pauses.RESUMED)) if is_paused else None


def wait_for_sign_in(job: CallJob, tx: Transaction, state: RunState) -> WaitFor | None:
    """Hold the call while a source that it needs has no sign-in for its asker."""
    since, is_new = job.call.created_at, job.call.status in (CallStatus.CHECKING, CallStatus.QUEUED)
    waits = [
        sign_in_waits.wait_for_sign_in(job.run_job, tx, state, source, job.say, since=since, is_new=is_new)
        for source in sources_with_sign_in(job)
    ]
    return next((_hold(job, state, wait) for wait in waits if wait), None)


def sources_with_sign_in(job: CallJob) -> list[str]:
    # A name on a card only helps its reader, so an approval does not wait for that.
    if not (job.call.has_leave or job.settings.precheck):
        return []
    needed = {job.tenant.tools[tool].source for tool in job.tools_needed}
    return sorted(needed & job.tenant.accounts_of(job.run.person).keys())


def wait_for_configuration(job: CallJob, state: RunState) -> WaitFor | None:
    seconds = configuration_delay(job)
    return _hold(job, state, WaitFor(seconds)) if seconds else None


def configuration_delay(job: CallJob) -> float:
    may_be_sent = job.call.status in (CallStatus.QUEUED, CallStatus.HELD, CallStatus.UNKNOWN)
    return job.runtime.live_config.write_delay(job.config) if may_be_sent and job.call.is_write else 0


def _hold(job: CallJob, state: RunState, wait: WaitFor) -> WaitFor:
    if job.call.status in (CallStatus.CHECKING, CallStatus.QUEUED):
        state.move_call(job.call, CallStatus.HELD)
        state.record(EventType.HELD, call=job.call.id)
    return wait
