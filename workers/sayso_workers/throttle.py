"""Holds a call during a pause or past its tool's rate, and a write while the configuration is being saved.

Each function returns how the job is to wait, or None if the call may go on.
"""

from sayso.db import Transaction, pauses, rate_limits
from sayso.models import CallStatus, RunState, WaitFor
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


def wait_for_configuration(job: CallJob, state: RunState) -> WaitFor | None:
    seconds = configuration_delay(job)
    return _hold(job, state, WaitFor(seconds)) if seconds else None


def configuration_delay(job: CallJob) -> float:
    may_be_sent = job.call.status in (CallStatus.QUEUED, CallStatus.HELD, CallStatus.UNKNOWN)
    return job.runtime.live_config.write_delay(job.config) if may_be_sent and job.call.is_write else 0


def _hold(job: CallJob, state: RunState, wait: WaitFor) -> WaitFor:
    if job.call.status in (CallStatus.CHECKING, CallStatus.QUEUED):
        state.move_call(job.call, CallStatus.HELD)
    return wait
