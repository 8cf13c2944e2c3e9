"""Holds a call while its tenant or tool is paused, or its tool has had its calls for the minute."""

from sayso.ledger import pauses, sendings, work
from sayso.ledger.change import RunChange
from sayso.states import CallStatus
from workers.job import Job


def take_turn(job: Job, change: RunChange) -> bool:
    """Return whether the call may be sent now. If not, its lease is given up until it may."""
    if waits_for_resume(job, change):
        return False
    most = job.settings.calls_per_minute
    if most and (wait := sendings.wait_or_count(change.tx, job.call.tool, most, change.now)):
        _hold(job, change, wait, None)
        return False
    work.hold(change.tx, job.lease)
    return True


def waits_for_resume(job: Job, change: RunChange) -> bool:
    """Hold the call if its tenant, its tool or its precheck is paused. Return whether it is held."""
    if paused := any(pauses.is_paused(change.tx, tool, locking=True) for tool in job.tools_needed):
        _hold(job, change, pauses.RECHECK_SECONDS, pauses.RESUMED)
    return paused


def _hold(job: Job, change: RunChange, seconds: float, awaits: str | None) -> None:
    if job.call.status in (CallStatus.CHECKING, CallStatus.QUEUED):
        change.move_call(job.call, CallStatus.HELD)
    work.defer(change.tx, job.lease, seconds, awaits=awaits)
