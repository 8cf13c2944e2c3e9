"""What to do about a write that may have happened. It is never blindly repeated.

An idempotent tool is sent again under the same key. Otherwise its lookup is asked, and finding the
write settles it. Finding nothing permits a resend only if the attempt saw its own end and
`settle_after` has passed since, because a frozen worker may yet wake and send. In every other case
an operator decides.
"""

from sayso.config.tools import Companion
from sayso.config.values import milliseconds
from sayso.jsondata import Json
from sayso.ledger import work
from sayso.ledger.change import RunChange
from sayso.ledger.events import EventType
from sayso.slack.notices import tell_asker
from sayso.times import backoff
from workers.clearance import objection
from workers.companions import NOTHING, consult
from workers.job import Job, Withheld
from workers.prechecks import obstacle_to_sending
from workers.sending import send_write
from workers.settling import close_write
from workers.sources.base import Failed, SourceUnavailable, Succeeded

MOST_ATTEMPTS = 3
# A lookup is a read, so it is asked again for a while, in case the write or the system turns up.
_MOST_LOOKUPS = 12


def recover(job: Job) -> None:
    try:
        _settle_or_resend(job)
    except SourceUnavailable:
        # A restart is the usual cause of an unknown outcome, so the source may be back soon.
        with job.changing() as change:
            _try_again_later(job, change)


def _settle_or_resend(job: Job) -> None:
    call, settings = job.call, job.settings
    if settings.idempotent and _may_resend(job):
        pause = (
            backoff(call.attempts, first=0.5, longest=30)
            - (job.lease.claimed_at - (call.ended_at or 0)) / 1000
        )
        if pause > 0:
            with job.changing() as change:
                work.defer(change.tx, job.lease, pause)
        else:
            send_write(job)
    elif settings.lookup:
        _look_up(job, settings.lookup)
    else:
        leave_to_operator(job)


def leave_to_operator(job: Job) -> None:
    with job.concluding() as change:
        _tell_of_doubt(job, change)


def _look_up(job: Job, lookup: Companion) -> None:
    # An idempotent tool's earlier attempts may still be running, whatever became of the latest.
    call, settle_after = job.call, None if job.settings.idempotent else job.settings.settle_after
    answer = consult(job, lookup, needs_every_field=True)
    answered = isinstance(answer, Succeeded)
    found = isinstance(answer, Succeeded) and _shows_a_write(answer.result, lookup)
    settles_at = call.ended_at + milliseconds(settle_after) if call.ended_at and settle_after else None
    # The claim came before the question, so only a claim after that time makes "nothing" mean "never".
    surely_not = answered and not found and settles_at is not None and job.lease.claimed_at >= settles_at
    resending = surely_not and _may_resend(job) and obstacle_to_sending(job) is None
    with job.changing() as change:
        change.record(EventType.LOOKUP, call=call.id, tool=lookup.tool, answered=answered, found=found)
        if found or (surely_not and not resending):
            outcome = answer if found else Failed("The call did not take effect, as its lookup showed.")
            close_write(change, call, outcome, job.say, settled_by=lookup.tool)
            work.finish(change.tx, job.lease)
        elif settles_at is not None and answered and not surely_not:
            work.defer(change.tx, job.lease, max(settles_at - change.now, 0) / 1000)
        elif not resending:
            _try_again_later(job, change)
    if resending:
        send_write(job)


def _try_again_later(job: Job, change: RunChange) -> None:
    _tell_of_doubt(job, change)
    if job.lease.retries + 1 < _MOST_LOOKUPS:
        work.retry(change.tx, job.lease, backoff(job.lease.retries + 1, first=2, longest=3600))
    else:
        work.finish(change.tx, job.lease)


def _shows_a_write(result: Json, lookup: Companion) -> bool:
    """A search that finds nothing returns an empty list as often as null."""
    return any(each not in NOTHING for each in (result.values() if lookup.fields else [result]))


def _may_resend(job: Job) -> bool:
    if job.run.finished or job.call.attempts >= MOST_ATTEMPTS:
        return False
    try:
        return objection(job) is None
    except Withheld:
        return False


def _tell_of_doubt(job: Job, change: RunChange) -> None:
    tell_asker(change, f"unknown:{job.call.id}", job.say("outcome_unknown", tool=job.call.tool))
