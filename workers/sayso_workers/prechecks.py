"""Reads the state that an approval rests on: first for the approvers, and again just before the write."""

from dataclasses import replace

from sayso.db import contents
from sayso.differences import Difference, differences, for_planner
from sayso.models import content_keys
from sayso.models.event import EventType
from sayso.models.states import CallStatus
from sayso_workers.companions import consult
from sayso_workers.job import Job
from sayso_workers.sources.base import Failed


def read_for_approvers(job: Job) -> Failed | None:
    """Store the state, and hand the call to the approval service. A failure is the caller's to end."""
    call, precheck = job.call, job.settings.precheck
    state = None
    if precheck and job.shown_state is None:
        answer = consult(job, precheck, about=call)
        if isinstance(answer, Failed):
            return _unread(precheck.tool, answer)
        state = {"tool": precheck.tool, "value": answer.result}
    with job.concluding() as change:
        if state:
            digest = change.keep(content_keys.shown_state(call.id), state | {"read_at": change.now})
            change.record(EventType.PRECHECK, call=call.id, tool=state["tool"], result_digest=digest)
        # Any move wakes the approval service, which opens the request once this job is gone.
        change.move_call(call, CallStatus.CHECKING)
    return None


def obstacle_to_sending(job: Job) -> Failed | None:
    """None if the state is still the one that approvers were shown, or they were shown none."""
    call, precheck = job.call, job.settings.precheck
    if precheck is None or job.shown_state is None:
        return None
    answer = consult(job, precheck, about=call)
    if isinstance(answer, Failed):
        return _unread(precheck.tool, answer)
    found = list(differences(job.shown_state["value"], answer.result))
    with job.changing() as change:
        name, digest = content_keys.state_changes(call.id), None
        # A worker that was lost just after this commit has stored them already.
        if earlier := contents.get(change.tx, call.run_id, name):
            found = [Difference(**each) for each in earlier]
        elif found:
            digest = change.keep(name, list(map(vars, found)))
        about = {"call": call.id, "tool": precheck.tool}
        change.record(EventType.PRECHECK, **about, changed=bool(found), changes_digest=digest)
    if not found:
        return None
    return Failed(f"Nothing was sent: the state changed after approvers saw it. {for_planner(found)}.")


def _unread(tool: str, failure: Failed) -> Failed:
    return replace(failure, message=f"Nothing was sent: its precheck {tool} failed. {failure.message}")
