"""Checks a write that may have been done already, before it is sent or put to approvers.

That is so when an earlier call with its key is `possibly_done`, or when its run was open in the backup
from which the ledger was restored.
"""

from collections.abc import Sequence

from sayso.config.tools import Companion
from sayso.db import jobs
from sayso.db.change import RunChange
from sayso.jsondata import Json
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.event import EventType
from sayso.models.states import CallStatus
from sayso_workers.companions import NOTHING, consult
from sayso_workers.job import Job
from sayso_workers.settling import close_write
from sayso_workers.sources.base import Failed, Succeeded

_RESTORED = (
    "This call has not been sent since the database was restored. Its run was open in the backup, "
    "so it may have been sent before the restore."
)
_REPEATED = "This call has not been sent. An earlier call with the same key may have taken effect."
CONFLICT = Failed(
    "Conflict: a call with the same key, but other arguments, took effect. This one was not sent."
)


def ends_at_lookup(job: Job) -> bool:
    """Close the call if its lookup finds an earlier call's write. Return whether it did."""
    if not (job.possibly_done and (lookup := job.settings.lookup)):
        return False
    answered, outcome = look_for(job, lookup, job.possibly_done)
    with job.changing() as change:
        record_lookup(job, change, lookup, answered, outcome)
    return outcome is not None


def waits_in_doubt(job: Job) -> bool:
    """Make the call `unknown` if only its lookup or an operator can clear it. Return whether it did."""
    call = job.call
    # Whoever approved a repeat was told of the earlier call. Nobody was told of a restore.
    if not job.is_restored and (call.verdict == "ask" or not job.possibly_done):
        return False
    with job.changing() as change:
        ends = [earlier.ended_at or 0 for earlier in job.possibly_done]
        ends += [change.now] if job.is_restored else []
        change.move_call(
            call, CallStatus.UNKNOWN, ended_at=max(ends) if all(ends) else None, storage=job.storage
        )
        digest = change.keep(content_keys.doubt(call.id, 0), _RESTORED if job.is_restored else _REPEATED)
        change.record(EventType.OUTCOME_UNKNOWN, call=call.id, tool=call.tool, attempt=0, cause_digest=digest)
        jobs.defer(change.tx, job.lease, 0)
    return True


def look_for(job: Job, lookup: Companion, writes: Sequence[Call]) -> tuple[bool, Succeeded | Failed | None]:
    """Return whether the lookup answered for all of these, and the call's outcome if it found one."""
    answered = True
    for write in writes:
        answer = consult(job, lookup, about=write, needs_every_field=True)
        if isinstance(answer, Failed):
            answered = False
        elif _shows_a_write(answer.result, lookup):
            return True, answer if write.proposal_key == job.call.proposal_key else CONFLICT
    return answered, None


def record_lookup(
    job: Job, change: RunChange, lookup: Companion, answered: bool, outcome: Succeeded | Failed | None
) -> None:
    """Record what the lookup said. If it found the write, close the call and end the job."""
    found = outcome is not None
    change.record(EventType.LOOKUP, call=job.call.id, tool=lookup.tool, answered=answered, found=found)
    if outcome is not None:
        close_write(change, job.call, outcome, job.say, settled_by=lookup.tool)
        jobs.finish(change.tx, job.lease)


def _shows_a_write(result: Json, lookup: Companion) -> bool:
    """A search that finds nothing returns an empty list as often as null."""
    return any(value not in NOTHING for value in (result.values() if lookup.fields else [result]))
