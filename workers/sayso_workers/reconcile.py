"""Finds out what became of a write that may have happened. It is never blindly repeated.

An idempotent tool is sent again under the same key. Otherwise its lookup is asked, and finding the
write settles it. Finding nothing permits a resend only if the attempt saw its own end and
`settle_after` has passed since, because a frozen worker may yet wake and send. In every other case
an operator decides.

A call that has never been sent is in the same doubt when an earlier call with its key is `possibly_done`,
or when its run was open in the backup from which the ledger was restored. It then becomes `unknown` with
no attempts, and its "resend" is its first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sayso.config.tools import Companion
from sayso.config.values import milliseconds
from sayso.db import Transaction, runs
from sayso.jsondata import Json
from sayso.models import (
    Call,
    CallStatus,
    Done,
    EventType,
    JobResult,
    RetryIn,
    RunState,
    WaitFor,
    content_keys,
)
from sayso.slack.notices import tell_asker
from sayso.times import backoff
from sayso_workers.authorize import objection
from sayso_workers.job import CallJob, Withheld
from sayso_workers.prechecks import NOTHING, obstacle_to_sending, read_about
from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded
from sayso_workers.writes import CONFLICT, close_write, rule_out_earlier, send_write

_MOST_ATTEMPTS = 3
# A lookup is a read, so it is asked again for a while, in case the write or the system turns up.
_MOST_LOOKUPS = 12
_RESTORED = (
    "This call has not been sent since the database was restored. Its run was open in the backup, "
    "so it may have been sent before the restore."
)
_REPEATED = "This call has not been sent. An earlier call with the same key may have taken effect."


@dataclass(frozen=True)
class _LookupResult:
    tool: str
    answered: bool
    outcome: Succeeded | Failed | None = None
    """How the call ends, if the lookup found a write."""


def wait_in_doubt(job: CallJob) -> JobResult | None:
    """Make an unsent call `unknown`, if only its lookup or an operator can clear it."""
    call, is_restored = job.call, job.is_restored
    # Whoever approved a repeat was told of the earlier call. Nobody was told of a restore.
    if not is_restored and ((call.verdict == "ask" and not call.grant_id) or not job.possibly_done):
        return None
    earlier_ends, storage = [earlier.ended_at or 0 for earlier in job.possibly_done], job.storage

    def transition(_tx: Transaction, state: RunState) -> None:
        ends = [*earlier_ends, state.now] if is_restored else earlier_ends
        state.move_call(call, CallStatus.UNKNOWN, ended_at=max(ends) if all(ends) else None, storage=storage)
        digest = state.keep_for_trail(content_keys.doubt(call.id, 0), _RESTORED if is_restored else _REPEATED)
        state.record(EventType.OUTCOME_UNKNOWN, call=call.id, tool=call.tool, attempt=0, cause_digest=digest)

    return job.end(transition, WaitFor(0))


def end_at_lookup(job: CallJob) -> JobResult | None:
    """Close an unsent call if its lookup finds an earlier call's write, or its own from before a restore."""
    if (lookup := job.settings.lookup) is None:
        return None
    if not (writes := [*job.possibly_done, *([job.call] if job.is_restored else [])]):
        return None
    return job.commit(partial(_record_lookup, job, _look_for(job, lookup, writes)))


def settle_or_resend(job: CallJob) -> JobResult:
    call, settings = job.call, job.settings
    try:
        if settings.idempotent and call.attempts and _may_resend(job):
            waited = (job.lease.claimed_at - (call.ended_at or 0)) / 1000
            pause = backoff(call.attempts, first=0.5, longest=30) - waited
            return WaitFor(pause) if pause > 0 else send_write(job)
        return _settle_by_lookup(job, settings.lookup) if settings.lookup else leave_to_operator(job)
    except SourceUnavailable:
        # A restart is the usual cause of an unknown outcome, so the source may be back soon.
        return job.end(partial(_tell_of_doubt, job), _next_try(job))


def leave_to_operator(job: CallJob) -> JobResult:
    return job.end(partial(_tell_of_doubt, job))


def _settle_by_lookup(job: CallJob, lookup: Companion) -> JobResult:
    # An idempotent tool's earlier attempts may still be running, whatever became of the latest.
    call, earlier = job.call, job.possibly_done
    settle_after = None if job.settings.idempotent and call.attempts else job.settings.settle_after
    # With no attempt and no restore, only the earlier calls can have written.
    own = [call] if call.attempts or call.storage != job.run.storage or not earlier else []
    result = _look_for(job, lookup, [*earlier, *own])
    settles_at = call.ended_at + milliseconds(settle_after) if call.ended_at and settle_after else None
    # The claim came before the question, so only a claim after that time makes "nothing" mean "never".
    has_settled = settles_at is not None and job.lease.claimed_at >= settles_at
    surely_not = result.answered and not result.outcome and has_settled
    resending = surely_not and _may_resend(job) and obstacle_to_sending(job) is None

    def transition(tx: Transaction, state: RunState) -> JobResult | None:
        if found := _record_lookup(job, result, tx, state):
            return found
        if surely_not and earlier:
            rule_out_earlier(tx, state, call)
        if resending:
            return None
        if surely_not:
            failure = Failed("The call did not take effect, as its lookup showed.")
            close_write(tx, state, call, failure, job.say, settled_by=lookup.tool)
            return Done()
        if settles_at is not None and result.answered:
            return WaitFor(max(settles_at - state.now, 0) / 1000)
        _tell_of_doubt(job, tx, state)
        return _next_try(job)

    return job.commit(transition) or send_write(job)


def _look_for(job: CallJob, lookup: Companion, writes: Sequence[Call]) -> _LookupResult:
    answered = True
    for write in writes:
        if not _can_see(job, lookup, write):
            answered = False
            continue
        answer = read_about(job, lookup, write, needs_every_field=True)
        if isinstance(answer, Failed):
            answered = False
        elif _shows_a_write(answer.result, lookup):
            is_same = write.proposal_key == job.call.proposal_key
            return _LookupResult(lookup.tool, True, answer if is_same else CONFLICT)
    return _LookupResult(lookup.tool, answered)


def _can_see(job: CallJob, lookup: Companion, write: Call) -> bool:
    """Return True if this run's lookup would find the write, had it happened.

    Finding nothing with one person's account does not show that another's write never happened.
    """
    if write.run_id == job.run.id or not job.tenant.is_personal(lookup.tool):
        return True
    with job.runtime.ledger.read(job.run.tenant) as tx:
        return runs.get(tx, write.run_id).person == job.run.person


def _shows_a_write(result: Json, lookup: Companion) -> bool:
    """Return True if the lookup found something.

    A search that finds nothing returns an empty list as often as null.
    """
    return any(value not in NOTHING for value in (result.values() if lookup.fields else [result]))


def _record_lookup(job: CallJob, result: _LookupResult, tx: Transaction, state: RunState) -> JobResult | None:
    """Record what the lookup said. If it found the write, close the call and end the job."""
    found = result.outcome is not None
    state.record(EventType.LOOKUP, call=job.call.id, tool=result.tool, answered=result.answered, found=found)
    if result.outcome is None:
        return None
    close_write(tx, state, job.call, result.outcome, job.say, settled_by=result.tool)
    return Done()


def _next_try(job: CallJob) -> JobResult:
    tries = job.lease.retries + 1
    return RetryIn(backoff(tries, first=2, longest=3600)) if tries < _MOST_LOOKUPS else Done()


def _may_resend(job: CallJob) -> bool:
    if job.run.finished or job.is_restored or job.call.attempts >= _MOST_ATTEMPTS:
        return False
    try:
        return objection(job) is None
    except Withheld:
        return False


def _tell_of_doubt(job: CallJob, tx: Transaction, state: RunState) -> None:
    wording = "outcome_unknown" if job.call.attempts else "possibly_done_already"
    tell_asker(tx, state.run, f"unknown:{job.call.id}", job.say(wording, tool=job.call.tool))
