"""Turns what became of a call into the ledger's record of it."""

from sayso.jsondata import Json
from sayso.ledger import calls, contents
from sayso.ledger.calls import Call
from sayso.ledger.change import RunChange
from sayso.ledger.events import EventType
from sayso.messages import Voice
from sayso.slack.notices import tell_asker
from sayso.states import CallStatus
from workers.sources.base import Failed, Outcome, Succeeded, Uncertain


def settle_read(change: RunChange, call: Call, outcome: Outcome) -> None:
    if not isinstance(outcome, Succeeded):
        change.close_call(call, CallStatus.FAILED, outcome.message)
    elif outcome.unusable:
        change.close_call(call, CallStatus.FAILED, outcome.unusable)
    else:
        change.close_call(call, CallStatus.SUCCEEDED, outcome.result)


def settle_write(change: RunChange, call: Call, outcome: Outcome, say: Voice, **details: Json) -> None:
    """A definite outcome counts whenever it comes, from whichever worker: it is the truth."""
    if isinstance(outcome, Uncertain):
        if call.status is CallStatus.SENDING:
            change.move_call(call, CallStatus.UNKNOWN)
            digest = change.keep(contents.doubt(call.id), outcome.message)
            change.record(EventType.OUTCOME_UNKNOWN, call=call.id, tool=call.tool, cause_digest=digest)
            tell_asker(change, f"unknown:{call.id}", say("outcome_unknown", tool=call.tool))
        return
    if not call.status.is_open:
        # An operator has already ruled. The trail still shows what the tool said in the end.
        status = CallStatus.FAILED if isinstance(outcome, Failed) else CallStatus.SUCCEEDED
        change.record(EventType.TOOL_OBSERVATION, call=call.id, tool=call.tool, status=status, late=True)
        return
    if isinstance(outcome, Failed):
        change.close_call(call, CallStatus.FAILED, outcome.message, **details)
    else:
        change.close_call(call, CallStatus.SUCCEEDED, outcome.result, note=outcome.unusable, **details)
    if change.run.finished:
        wording = "late_failure" if isinstance(outcome, Failed) else "late_success"
        tell_asker(change, f"late:{call.id}", say(wording, tool=call.tool))


def settle_follower(change: RunChange, call: Call) -> None:
    """Give a call that waited for its twin the twin's outcome, once there is one."""
    leader = calls.get(change.tx, call.leader_id or "")
    if leader.status is CallStatus.SUCCEEDED:
        change.replay(call, leader)
    elif not leader.status.is_open:
        change.close_call(
            call, CallStatus.FAILED, f"An identical call came first, and ended as {leader.status}."
        )
