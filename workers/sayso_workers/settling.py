"""Turns what became of a call into the ledger's record of it."""

import structlog

from sayso.db import calls, jobs
from sayso.db.change import RunChange
from sayso.jsondata import Json
from sayso.messages import Translator
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.event import EventType
from sayso.models.job import Task
from sayso.models.states import CallStatus
from sayso.slack.notices import tell_asker
from sayso_workers.sources.base import Failed, Outcome, Succeeded, Uncertain

log = structlog.get_logger()


def settle_read(change: RunChange, call: Call, outcome: Outcome) -> None:
    if not isinstance(outcome, Succeeded):
        change.close_call(call, CallStatus.FAILED, outcome.message)
    elif outcome.unusable:
        change.close_call(call, CallStatus.FAILED, outcome.unusable)
    else:
        change.close_call(call, CallStatus.SUCCEEDED, outcome.result)


def settle_attempt(change: RunChange, call: Call, attempt: int, outcome: Outcome, say: Translator) -> None:
    """A success counts whenever it comes, from whichever worker: it is the truth."""
    if not call.status.is_open:
        _note_late(change, call, attempt, outcome, say)
    elif isinstance(outcome, Succeeded):
        close_write(change, call, outcome, say, late=call.status is CallStatus.UNKNOWN or None)
    elif attempt != call.attempts:
        return  # a later attempt may yet take effect
    elif isinstance(outcome, Failed):
        close_write(change, change.move_call(call, call.status, ended_at=change.now), outcome, say)
    else:
        _leave_in_doubt(change, call, outcome)


def close_write(
    change: RunChange, call: Call, outcome: Succeeded | Failed, say: Translator, **details: Json
) -> None:
    if isinstance(outcome, Failed):
        possibly_done = outcome.possibly_done
        note = "The call may take effect, or have done so, all the same." if possibly_done else None
        change.close_call(
            call, CallStatus.FAILED, outcome.message, note=note, possibly_done=possibly_done, **details
        )
    else:
        change.close_call(call, CallStatus.SUCCEEDED, outcome.result, note=outcome.unusable, **details)
    if change.run.finished:
        wording = "late_success"
        if isinstance(outcome, Failed):
            wording = "late_error" if outcome.possibly_done else "late_failure"
        tell_asker(change, f"late:{call.id}", say(wording, tool=call.tool))


def settle_follower(change: RunChange, call: Call) -> None:
    """Give a call that waited for its twin the twin's outcome, once there is one."""
    leader = calls.get(change.tx, call.leader_id or "")
    if leader.proposal_key != call.proposal_key:
        edited = "An identical call came first, and an approver changed its arguments. This one was not sent."
        change.close_call(call, CallStatus.FAILED, edited)
    elif leader.status.has_result:
        change.replay(call, leader)
    elif not leader.status.is_open:
        fate = f"ended as {leader.status}" + (", but may have taken effect" if leader.possibly_done else "")
        change.close_call(call, CallStatus.FAILED, f"An identical call came first, and {fate}.")


def yield_to_first(change: RunChange, call: Call) -> None:
    """For a second try whose key was taken back, because the first turned out to have happened."""
    first = calls.holder_of(change.tx, call.write_key or "")
    if first is not None and first.status is CallStatus.SUCCEEDED and first.proposal_key == call.proposal_key:
        change.replay(call, first)
    else:
        conflict = "An earlier call with the same key turned out to have taken effect. This one was not sent."
        change.close_call(call, CallStatus.FAILED, conflict)


def _leave_in_doubt(change: RunChange, call: Call, outcome: Uncertain) -> None:
    change.move_call(call, CallStatus.UNKNOWN, ended_at=change.now if outcome.ended else call.ended_at)
    if call.status is CallStatus.SENDING:
        digest = change.keep(content_keys.doubt(call.id, call.attempts), outcome.message)
        about = {"call": call.id, "tool": call.tool, "attempt": call.attempts}
        change.record(EventType.OUTCOME_UNKNOWN, **about, cause_digest=digest)
    jobs.schedule(change.tx, Task.CALL, call.id)


def _note_late(change: RunChange, call: Call, attempt: int, outcome: Outcome, say: Translator) -> None:
    """The call was settled without this attempt. The trail still shows what the tool said in the end."""
    if call.possibly_done and attempt == call.attempts and getattr(outcome, "ended", True):
        refused = isinstance(outcome, Failed) and not outcome.possibly_done
        call = change.move_call(call, call.status, ended_at=change.now, possibly_done=not refused)
    if isinstance(outcome, Uncertain):
        return
    happened = isinstance(outcome, Succeeded)
    said = outcome.result if isinstance(outcome, Succeeded) else outcome.message
    change.record(
        EventType.TOOL_OBSERVATION,
        call=call.id,
        tool=call.tool,
        status=CallStatus.SUCCEEDED if happened else CallStatus.FAILED,
        late=True,
        result_digest=change.keep(content_keys.late_result(call.id, attempt), said),
    )
    if happened and call.status is CallStatus.FAILED:
        log.warning("a write that was ruled out has taken effect", call=call.id, tool=call.tool)
        change.overturn(call, said)
        tell_asker(change, f"contradiction:{call.id}", say("late_contradiction", tool=call.tool))
