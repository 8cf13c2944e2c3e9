"""Sends a write, and records what became of it or of any other call, however late that is learned."""

from functools import partial

import structlog

from sayso import grants
from sayso.db import Transaction, calls, circuit_breaker, contents, gate_locks, run_store
from sayso.db.engine import retry_in_outage
from sayso.errors import FencedOut
from sayso.jsondata import Json
from sayso.messages import Translator
from sayso.models import Call, CallStatus, Done, EventType, JobResult, RetryIn, RunState, Task, content_keys
from sayso.slack.notices import tell_asker
from sayso_workers.authorize import GRANT_ENDED
from sayso_workers.job import CallJob
from sayso_workers.sources.base import Failed, Outcome, Succeeded, Uncertain
from sayso_workers.throttle import wait_for_turn

log = structlog.get_logger()

CONFLICT = Failed(
    "Conflict: a call with the same key, but other arguments, took effect. This one was not sent."
)


def send_write(job: CallJob) -> JobResult:
    if result := job.commit(partial(_mark_as_sending, job)):
        return result
    attempt = job.call.attempts
    outcome = job.invoke(job.call.tool, job.arguments, on_late=partial(_store_without_lease, job, attempt))
    try:
        return retry_in_outage(lambda: job.run_job.end(partial(_store, job, attempt, outcome)))
    except FencedOut:
        # Only this process knows the outcome, so here alone the fence does not stop a worker.
        _store_without_lease(job, attempt, outcome)
        raise


def is_sources_fault(outcome: Outcome) -> bool:
    return isinstance(outcome, Uncertain) or (isinstance(outcome, Failed) and outcome.transient)


def note_health(job: CallJob, tx: Transaction, outcome: Outcome) -> None:
    if is_sources_fault(outcome):
        circuit_breaker.note_failure(tx, job.settings.source)
    elif job.health.failures:
        circuit_breaker.note_answer(tx, job.settings.source)


def _mark_as_sending(job: CallJob, tx: Transaction, state: RunState) -> JobResult | None:
    """Mark the call as `sending`, or else return what its job does instead."""
    call, run = job.call, state.run
    # A deadline counts even before a step worker has noticed it.
    if run.finished or (run.deadline_at is not None and state.now >= run.deadline_at):
        if call.status is CallStatus.UNKNOWN:
            return RetryIn(1)
        state.close_call(call, CallStatus.CANCELLED, "The run's time was up first.")
        return Done()
    if not call.holds_key:
        yield_to_first(tx, state, call)
        return Done()
    # A precheck or a lookup may have taken a while since the grant was checked.
    if call.grant_id and grants.get(tx, call.grant_id).revoked_at is not None:
        if call.status is CallStatus.UNKNOWN:
            return RetryIn(1)
        about = {"call": call.id, "tool": call.tool}
        state.record(EventType.POLICY_DENIED, **about, check="worker", reason=GRANT_ENDED)
        state.close_call(call, CallStatus.DENIED, GRANT_ENDED)
        return Done()
    if wait := wait_for_turn(job, tx, state):
        return wait
    attempt = call.attempts + 1
    state.move_call(call, CallStatus.SENDING, attempts=attempt, sent_at=state.now, ended_at=None)
    state.record(EventType.WRITE_STARTED, call=call.id, tool=call.tool, attempt=attempt)
    return None


def _store(job: CallJob, attempt: int, outcome: Outcome, tx: Transaction, state: RunState) -> JobResult:
    learned = outcome
    if isinstance(outcome, Failed) and attempt > 1 and job.settings.idempotent:
        learned = Uncertain(f"A repeat failed, which says nothing of the first attempt: {outcome.message}")
    settle_attempt(tx, state, state.call(job.call.id), attempt, learned, job.say)
    note_health(job, tx, outcome)
    return Done()


def _store_without_lease(job: CallJob, attempt: int, outcome: Outcome) -> None:
    def store() -> None:
        with job.runtime.ledger.write(job.run.tenant) as tx, run_store.locked(tx, job.run.id) as state:
            _store(job, attempt, outcome, tx, state)

    retry_in_outage(store)


def settle_read(state: RunState, call: Call, outcome: Outcome) -> None:
    if not isinstance(outcome, Succeeded):
        state.close_call(call, CallStatus.FAILED, outcome.message)
    elif outcome.unusable:
        state.close_call(call, CallStatus.FAILED, outcome.unusable)
    else:
        state.close_call(call, CallStatus.SUCCEEDED, outcome.result)


def settle_attempt(
    tx: Transaction, state: RunState, call: Call, attempt: int, outcome: Outcome, say: Translator
) -> None:
    """A success counts whenever it comes, from whichever worker: it is the truth."""
    if not call.status.is_open:
        _note_late(tx, state, call, attempt, outcome, say)
    elif isinstance(outcome, Succeeded):
        close_write(tx, state, call, outcome, say, late=call.status is CallStatus.UNKNOWN or None)
    elif attempt != call.attempts:
        return  # a later attempt may yet take effect
    elif isinstance(outcome, Failed):
        close_write(tx, state, state.move_call(call, call.status, ended_at=state.now), outcome, say)
    else:
        _leave_in_doubt(state, call, outcome)


def close_write(
    tx: Transaction,
    state: RunState,
    call: Call,
    outcome: Succeeded | Failed,
    say: Translator,
    **details: Json,
) -> None:
    if isinstance(outcome, Failed):
        state.close_call(
            call, CallStatus.FAILED, outcome.message, possibly_done=outcome.possibly_done, **details
        )
    else:
        state.close_call(call, CallStatus.SUCCEEDED, outcome.result, note=outcome.unusable, **details)
    if state.run.finished:
        wording = "late_success"
        if isinstance(outcome, Failed):
            wording = "late_error" if outcome.possibly_done else "late_failure"
        tell_asker(tx, state.run, f"late:{call.id}", say(wording, tool=call.tool))


def settle_follower(tx: Transaction, state: RunState, call: Call) -> None:
    """Give a call that waited for its twin the twin's outcome, once there is one."""
    leader = calls.get(tx, call.leader_id or "")
    if leader.proposal_key != call.proposal_key:
        edited = "An identical call came first, and an approver changed its arguments. This one was not sent."
        state.close_call(call, CallStatus.FAILED, edited)
    elif leader.status.has_result:
        state.replay(call, leader, contents.get(tx, leader.run_id, content_keys.outcome(leader.id)))
    elif not leader.status.is_open:
        fate = f"ended as {leader.status}" + (", but may have taken effect" if leader.possibly_done else "")
        state.close_call(call, CallStatus.FAILED, f"An identical call came first, and {fate}.")


def yield_to_first(tx: Transaction, state: RunState, call: Call) -> None:
    """For a second try whose key was taken back, because the first turned out to have happened."""
    first = calls.holder_of(tx, call.write_key or "")
    if first is not None and first.status is CallStatus.SUCCEEDED and first.proposal_key == call.proposal_key:
        state.replay(call, first, contents.get(tx, first.run_id, content_keys.outcome(first.id)))
    else:
        conflict = "An earlier call with the same key turned out to have taken effect. This one was not sent."
        state.close_call(call, CallStatus.FAILED, conflict)


def overturn(tx: Transaction, state: RunState, call: Call, result: Json) -> None:
    """Record that a write which was closed as failed has happened after all.

    It takes its key back from a second try that has not been sent, which then will not be.
    """
    gate_locks.for_closing(tx, state, [call])
    rival = calls.holder_of(tx, call.write_key or "")
    state.overturn(
        call, result, holds_key=rival is None or (not rival.attempts and calls.release_key(tx, rival))
    )


def rule_out_earlier(tx: Transaction, state: RunState, call: Call) -> None:
    """Note that no failed call with this one's key took effect, of those whose attempt has ended."""
    for earlier in state.calls:
        if earlier.write_key == call.write_key and earlier.possibly_done and earlier.ended_at:
            state.move_call(earlier, earlier.status, possibly_done=False)
    calls.rule_out(tx, call.write_key or "")


def _leave_in_doubt(state: RunState, call: Call, outcome: Uncertain) -> None:
    state.move_call(call, CallStatus.UNKNOWN, ended_at=state.now if outcome.ended else call.ended_at)
    if call.status is CallStatus.SENDING:
        digest = state.keep_for_trail(content_keys.doubt(call.id, call.attempts), outcome.message)
        about = {"call": call.id, "tool": call.tool, "attempt": call.attempts}
        state.record(EventType.OUTCOME_UNKNOWN, **about, cause_digest=digest)
    state.schedule(Task.CALL, call.id)


def _note_late(
    tx: Transaction, state: RunState, call: Call, attempt: int, outcome: Outcome, say: Translator
) -> None:
    """The call was settled without this attempt. The trail still shows what the tool said in the end."""
    if call.possibly_done and attempt == call.attempts and getattr(outcome, "ended", True):
        refused = isinstance(outcome, Failed) and not outcome.possibly_done
        call = state.move_call(call, call.status, ended_at=state.now, possibly_done=not refused)
    if isinstance(outcome, Uncertain):
        return
    happened = isinstance(outcome, Succeeded)
    reply = outcome.result if isinstance(outcome, Succeeded) else outcome.message
    status = CallStatus.SUCCEEDED if happened else CallStatus.FAILED
    digest = state.keep_for_trail(content_keys.late_result(call.id, attempt), reply)
    about = {"call": call.id, "tool": call.tool, "status": status}
    state.record(EventType.TOOL_OBSERVATION, **about, late=True, result_digest=digest)
    if happened and call.status is CallStatus.FAILED:
        log.warning("a write that was ruled out has taken effect", call=call.id, tool=call.tool)
        overturn(tx, state, call, reply)
        tell_asker(tx, state.run, f"contradiction:{call.id}", say("late_contradiction", tool=call.tool))
