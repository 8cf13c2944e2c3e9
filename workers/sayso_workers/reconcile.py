"""What to do about a write that may have happened. It is never blindly repeated.

An idempotent tool is sent again under the same key. Otherwise its lookup is asked, and finding the
write settles it. Finding nothing permits a resend only if the attempt saw its own end and
`settle_after` has passed since, because a frozen worker may yet wake and send. In every other case
an operator decides.

A call that `repeats` made unknown has had no attempt of its own, and its "resend" is its first.
"""

from sayso.config.tools import Companion
from sayso.config.values import milliseconds
from sayso.db import calls, jobs
from sayso.db.change import RunChange
from sayso.slack.notices import tell_asker
from sayso.times import backoff
from sayso_workers.authorize import objection
from sayso_workers.job import Job, Withheld
from sayso_workers.prechecks import obstacle_to_sending
from sayso_workers.repeats import look_for, record_lookup
from sayso_workers.settling import close_write
from sayso_workers.sources.base import Failed, SourceUnavailable
from sayso_workers.writes import send_write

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
    if settings.idempotent and call.attempts and _may_resend(job):
        pause = (
            backoff(call.attempts, first=0.5, longest=30)
            - (job.lease.claimed_at - (call.ended_at or 0)) / 1000
        )
        if pause > 0:
            with job.changing() as change:
                jobs.defer(change.tx, job.lease, pause)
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
    call = job.call
    settle_after = None if job.settings.idempotent and call.attempts else job.settings.settle_after
    # With no attempt and no restore, only the earlier calls can have written.
    own = [call] if call.attempts or call.storage != job.run.storage or not job.possibly_done else []
    answered, outcome = look_for(job, lookup, [*job.possibly_done, *own])
    settles_at = call.ended_at + milliseconds(settle_after) if call.ended_at and settle_after else None
    # The claim came before the question, so only a claim after that time makes "nothing" mean "never".
    surely_not = answered and not outcome and settles_at is not None and job.lease.claimed_at >= settles_at
    resending = surely_not and _may_resend(job) and obstacle_to_sending(job) is None
    with job.changing() as change:
        record_lookup(job, change, lookup, answered, outcome)
        if outcome:
            return
        if surely_not and job.possibly_done:
            calls.rule_out(change.tx, call.write_key or "")
        if surely_not and not resending:
            failure = Failed("The call did not take effect, as its lookup showed.")
            close_write(change, call, failure, job.say, settled_by=lookup.tool)
            jobs.finish(change.tx, job.lease)
        elif settles_at is not None and answered and not surely_not:
            jobs.defer(change.tx, job.lease, max(settles_at - change.now, 0) / 1000)
        elif not resending:
            _try_again_later(job, change)
    if resending:
        send_write(job)


def _try_again_later(job: Job, change: RunChange) -> None:
    _tell_of_doubt(job, change)
    if job.lease.retries + 1 < _MOST_LOOKUPS:
        jobs.retry(change.tx, job.lease, backoff(job.lease.retries + 1, first=2, longest=3600))
    else:
        jobs.finish(change.tx, job.lease)


def _may_resend(job: Job) -> bool:
    if job.run.finished or job.is_restored or job.call.attempts >= MOST_ATTEMPTS:
        return False
    try:
        return objection(job) is None
    except Withheld:
        return False


def _tell_of_doubt(job: Job, change: RunChange) -> None:
    wording = "outcome_unknown" if job.call.attempts else "possibly_done_already"
    tell_asker(change, f"unknown:{job.call.id}", job.say(wording, tool=job.call.tool))
