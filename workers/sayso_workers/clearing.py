"""Clears a call that an outside agent runs itself, and gives it up if the agent never reports on it."""

from sayso.db import Transaction
from sayso.models import CallStatus, Done, JobResult, RunAt, RunState
from sayso_workers import throttle
from sayso_workers.job import CallJob


def clear(job: CallJob) -> JobResult:
    """Let the client have a call that has passed every check which comes before sending."""

    def transition(tx: Transaction, state: RunState) -> JobResult:
        if wait := throttle.wait_for_turn(job, tx, state):
            return wait
        state.move_call(job.call, CallStatus.CLEARED, sent_at=state.now)
        return RunAt(state.now + job.tenant.period_ms(job.run.planner))

    return job.commit(transition) or Done()


def give_up(job: CallJob) -> JobResult:
    """Close a cleared call, once its client has said nothing of it for the agent's whole period."""

    def transition(_tx: Transaction, state: RunState) -> JobResult:
        call = job.call
        if state.now < (due_at := (call.sent_at or 0) + job.tenant.period_ms(job.run.planner)):
            return RunAt(due_at)
        if call.attempts:
            unreported = "The client was told to run this call, and never reported its outcome."
            state.close_call(call, CallStatus.FAILED, unreported, possibly_done=call.is_write)
        else:
            state.close_call(call, CallStatus.CANCELLED, "The client never came back to run this call.")
        return Done()

    return job.commit(transition) or Done()
