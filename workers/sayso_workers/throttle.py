"""Holds a call during a pause or past its tool's rate, and a write while the configuration is being saved."""

from sayso.db import jobs, pauses, sendings
from sayso.db.change import RunChange
from sayso.models.states import CallStatus
from sayso_workers.job import Job


def take_turn(job: Job, change: RunChange) -> bool:
    """Return whether the call may be sent now. If not, its lease is given up until it may."""
    if waits_for_resume(job, change):
        return False
    if job.call.is_write and (wait := job.workshop.runtime.live_config.write_delay(job.config)):
        _hold(job, change, wait, None)
        return False
    most = job.settings.calls_per_minute
    if most and (wait := sendings.wait_or_count(change.tx, job.call.tool, most, change.now)):
        _hold(job, change, wait, None)
        return False
    jobs.hold(change.tx, job.lease)
    return True


def waits_for_resume(job: Job, change: RunChange) -> bool:
    """Hold the call if its tenant, its tool or its precheck is paused. Return whether it is held."""
    if paused := any(pauses.is_paused(change.tx, tool, locking=True) for tool in job.tools_needed):
        _hold(job, change, pauses.RECHECK_SECONDS, pauses.RESUMED)
    return paused


def held_for_configuration(job: Job) -> bool:
    """Hold a write before it is judged, since half a file may lack its tool or its asker."""
    may_be_sent = job.call.status in (CallStatus.QUEUED, CallStatus.HELD, CallStatus.UNKNOWN)
    wait = (
        job.workshop.runtime.live_config.write_delay(job.config) if may_be_sent and job.call.is_write else 0
    )
    if wait:
        with job.changing() as change:
            _hold(job, change, wait, None)
    return bool(wait)


def _hold(job: Job, change: RunChange, seconds: float, awaits: str | None) -> None:
    if job.call.status in (CallStatus.CHECKING, CallStatus.QUEUED):
        change.move_call(job.call, CallStatus.HELD)
    jobs.defer(change.tx, job.lease, seconds, awaits=awaits)
