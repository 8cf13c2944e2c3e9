"""Explains a run: its events as sentences, its steps and calls on a time axis, and why it is waiting."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from sayso.db import Transaction
from sayso.jsondata import JsonObject
from sayso.models import HOST_STEP, CallStatus, Event, EventType, Link, RunStatus, StopReason
from sayso.times import instant
from sayso_orchestrator.metrics.queues import Awaited, awaited_by
from sayso_orchestrator.runs.views import CallSummary, RunView

_SENTENCES: dict[str, str] = {
    EventType.MEMORY_REJECTED: "A fact was left out ({reason})",
    EventType.MEMORY_WRITTEN: "A fact was stored",
    EventType.PROPOSAL_REFUSED: "The proposal could not be used",
    EventType.HOOK_REMARKED: "The hook {hook} said {decision} on the {on}",
    EventType.APPROVAL_REQUESTED: "Put to the group {approvers}",
    EventType.APPROVAL_VOTED: "{by} voted to {verdict} ({door})",
    EventType.APPROVAL_STAGE_OPENED: "Stage {stage} was put to the group {approvers}",
    EventType.APPROVAL_REMINDED: "The group {approvers} was reminded",
    EventType.APPROVAL_ESCALATED: "The backup group {backup} was asked too",
    EventType.GRANT_GIVEN: "{by} allowed the like for {length}. Further calls: at most {times}",
    EventType.GRANT_USED: "A grant from {by} allowed it, so nobody was asked (use {use} of {times})",
    EventType.GRANT_REVOKED: "{by} revoked the grant",
    EventType.DECISION_REFUSED: "A decision by {by} was refused ({cause})",
    EventType.READING_REFUSED: "{by} tried to read an approval, and was refused",
    EventType.IDEMPOTENT_REPLAY: "It repeats an earlier write, and was given that one's result",
    EventType.OUTCOME_UNKNOWN: "It may or may not have happened",
    EventType.ATTACHED: "It came with material that its asker did not type",
    EventType.INJECTION_FLAGGED: "The {where} reads like an instruction to the model",
    EventType.INCIDENT_REPORTED: "{by} reported an incident",
    EventType.INCIDENT_REVIEWED: "{by} reviewed the incident that {reporter} reported",
    EventType.DRILL: "This is a drill: an altered copy of a past call. It cannot run",
    EventType.REQUESTER_SLOWED: "Slowed until {until}, as its asker has flooded approvers",
    EventType.ANSWER_REFUSED: "The answer was refused",
    EventType.LOOKUP: "{tool} could not tell whether it had happened",
    EventType.HANDOFF: "The work was handed to {to}",
    EventType.ROLLBACK: "The workflow {workflow} took over from the agent {agent} ({cause})",
    EventType.AGENT_SWITCHED_OFF: "The agent was switched to its fallback",
    EventType.CONTENT_ERASED: "Its content was erased",
}
_WARNINGS = {
    EventType.OUTCOME_UNKNOWN,
    EventType.INJECTION_FLAGGED,
    EventType.INCIDENT_REPORTED,
    EventType.DECISION_REFUSED,
    EventType.READING_REFUSED,
    EventType.ROLLBACK,
    EventType.AGENT_SWITCHED_OFF,
}
Kind = Literal["working", "waiting"]

_ENDS_A_TURN = (EventType.CALL_PROPOSED, EventType.PROPOSAL_REFUSED, EventType.ANSWER_REFUSED)
_WAITS = {
    CallStatus.HELD: "Held by a pause, a rate limit or a configuration change",
    CallStatus.FOLLOWING: "Waiting for the same write in another call",
    CallStatus.DELEGATED: "Waiting for a linked run",
}
_BY_STATUS = {
    CallStatus.PENDING: "waits for approvers",
    CallStatus.FOLLOWING: "waits for the same write in another call",
    CallStatus.UNKNOWN: "may or may not have happened",
    CallStatus.DELEGATED: "waits for a linked run",
}
_BY_WORK = {
    Awaited.WORKER: "waits for a worker",
    Awaited.MODEL: "waits for its model",
    Awaited.TOOL: "waits for its source",
    Awaited.PAUSED: "is held by a pause",
    Awaited.HELD: "is held by a quota, a rate limit or a configuration change",
}


class Note(NamedTuple):
    at: int
    text: str
    is_warning: bool


def note_on(event: Event) -> Note | None:
    sentence = _by_circumstance(event.type, event.data) or _by_outcome(event.type, event.data)
    if (sentence := sentence or _SENTENCES.get(event.type)) is None:
        return None
    return Note(event.at, sentence.format_map(defaultdict(str, event.data)), event.type in _WARNINGS)


def _by_circumstance(kind: str, data: JsonObject) -> str | None:
    match kind, data:
        case EventType.INTENT_RECORDED, {"usable": True}:
            return "Writes that the question asks for: {entries}"
        case EventType.INTENT_RECORDED, _:
            return "Sayso could not work out which writes the question asks for"
        case EventType.APPROVAL_VOTED, {"on_behalf_of": _}:
            return "{by} voted to {verdict} for {on_behalf_of}, who was away ({door})"
        case EventType.CALL_PROPOSED, {"step": step} if step == HOST_STEP:
            return "Sayso needed its own read of {tool}, to check a write against the question"
    return None


def _by_outcome(kind: str, data: JsonObject) -> str | None:
    match kind, data:
        case EventType.MEMORY_RETRIEVED, {"count": count} if count:
            return "Facts recalled from memory: {count}"
        case EventType.PRECHECK, {"changed": True}:
            return "{tool} showed that the state had changed since approvers saw it"
        case EventType.LOOKUP, {"answered": True, "found": found}:
            checker = "{resolved_by}" if "resolved_by" in data else "{tool}"
            return f"{checker} showed that it " + ("had happened" if found else "had not happened")
        case EventType.WRITE_STARTED, {"attempt": attempt} if attempt > 1:
            return "Sent again (attempt {attempt})"
        case EventType.TOOL_OBSERVATION, {"resolved_by": _}:
            return "{resolved_by} checked, and settled it as {status}"
        case EventType.TOOL_OBSERVATION, {"late": True}:
            return "The tool's own answer came late: {status}"
        case EventType.HANDOFF, {"taken_from": _}:
            return "It took up the work of an earlier run"
        case EventType.HANDOFF, {"link": Link.INVESTIGATION}:
            return "The agent {to} was asked to investigate"
        case EventType.STOP, {"by": _}:
            return "Cancelled by {by}"
    return None


class Interval(NamedTuple):
    start: int
    end: int
    kind: Kind
    label: str


@dataclass
class Row:
    id: str
    title: str
    spans: list[Interval]
    notes: list[Note]
    call: CallSummary | None = None
    verdict: str | None = None
    reason: str | None = None
    approval_id: str | None = None

    @property
    def length(self) -> int:
        return sum(span.end - span.start for span in self.spans)


@dataclass
class Timeline:
    start: int
    end: int
    rows: list[Row] = field(default_factory=list)

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def working(self) -> int:
        """The milliseconds spent working. Parallel calls count once."""
        total, reached = 0, self.start
        for span in sorted(span for row in self.rows for span in row.spans if span.kind == "working"):
            total += max(span.end - max(span.start, reached), 0)
            reached = max(reached, span.end)
        return total


def timeline_of(run: RunView, trail: Sequence[Event], now: int) -> Timeline:
    calls = {call.id: call for call in run.calls if call.run_id == run.id}
    of_call = defaultdict(list)
    for event in trail:
        of_call[event.data.get("call")].append(event)
    is_over = run.finished_at is not None and not any(call.status.is_open for call in run.calls)
    line = Timeline(instant(run.created_at), trail[-1].at if is_over and trail else now)
    if is_over and run.finished_at:
        # An incident reported next week is a note, and does not stretch the axis.
        line.end = max(instant(at) for at in (run.finished_at, *(c.closed_at for c in run.calls)) if at)
    free_at, step, notes = line.start, 0, []
    for event in trail:
        call = calls.get(event.data.get("call", ""))
        if call is None and (note := note_on(event)):
            notes.append(note)
        if event.type in _ENDS_A_TURN and event.data.get("step", step) not in (step, HOST_STEP):
            step = event.data["step"]
            planning = Interval(min(free_at, event.at), event.at, "working", "Planning")
            line.rows.append(Row(f"step-{event.seq}", f"Step {step}", [planning], notes))
            free_at, notes = event.at, []
        if call and event.type == EventType.CALL_PROPOSED:
            line.rows.append(row := _call_row(call, of_call[call.id], line.end))
            free_at = max(free_at, row.spans[-1].end)
    if last := _last_row(run, free_at, now, notes):
        line.rows.append(last)
    elif line.rows:
        line.rows[-1].notes += notes
    return line


def _last_row(run: RunView, free_at: int, now: int, notes: list[Note]) -> Row | None:
    if run.finished_at:
        ended = instant(run.finished_at)
        title = "Answer" if run.stop_reason is StopReason.ACCEPTED else "Stop"
        return Row("step-last", title, [Interval(min(free_at, ended), ended, "working", "Planning")], notes)
    if any(call.status.is_open for call in run.calls):
        return None
    kind: Kind = "waiting" if run.status is RunStatus.WAITING else "working"
    label = "Waiting for its turn" if kind == "waiting" else "Planning"
    return Row("step-last", f"Step {run.steps + 1}", [Interval(free_at, now, kind, label)], notes)


def _call_row(call: CallSummary, trail: Sequence[Event], now: int) -> Row:
    kinds = {event.type: event.data for event in trail}
    proposal = kinds[EventType.CALL_PROPOSED]
    ruling = kinds.get(EventType.POLICY_DENIED) or kinds.get(EventType.APPROVAL_REQUESTED) or {}
    verdict, rule = proposal.get("verdict"), proposal.get("rule")
    if use := kinds.get(EventType.GRANT_USED):
        verdict, ruling = "allow", {"reason": "under a grant"} | ruling
    if denial := kinds.get(EventType.POLICY_DENIED):
        # It may come before the rules were asked, or from a worker after they had let the call through.
        verdict, rule = "deny", denial.get("rule")
    grounds = [ruling.get("reason"), rule and f"rule {rule}"]
    return Row(
        id=call.id,
        title=call.tool,
        spans=_spans(call, trail, instant(call.closed_at) if call.closed_at else now),
        notes=[note for event in trail if (note := note_on(event))],
        call=call,
        verdict=verdict,
        reason=" · ".join(filter(None, grounds)) or "no rule decided, so by default",
        approval_id=(use or kinds.get(EventType.APPROVAL_REQUESTED, {})).get("approval"),
    )


def _spans(call: CallSummary, trail: Sequence[Event], end: int) -> list[Interval]:
    types = {event.type for event in trail}
    cleared: tuple[Kind, str] = ("working", "Running")
    if call.status in _WAITS:
        cleared = ("waiting", _WAITS[call.status])
    elif EventType.HANDOFF in types:
        cleared = ("waiting", _WAITS[CallStatus.DELEGATED])
    elif EventType.WRITE_STARTED in types or call.status is CallStatus.QUEUED:
        cleared = ("waiting", "Queued") if call.effect != "read" else cleared
    begins: dict[str, tuple[Kind, str]] = {
        EventType.CALL_PROPOSED: cleared,
        EventType.APPROVAL_REQUESTED: ("waiting", "Waiting for approvers"),
        EventType.APPROVAL_DECIDED: cleared,
        EventType.WRITE_STARTED: ("working", "Sending"),
        EventType.OUTCOME_UNKNOWN: ("waiting", "Outcome unknown"),
    }
    marks = [event for event in trail if event.type in begins]
    edges = pairwise([*(min(event.at, end) for event in marks), end])
    spans = [Interval(*edge, *begins[event.type]) for event, edge in zip(marks, edges, strict=True)]
    return [span for span in spans if span.end > span.start] or spans[-1:]


class Stall(NamedTuple):
    who: str
    """The name of the tool or planner that is waiting."""
    why: str
    is_moving: bool
    """Whether the run will go on without a person's help."""
    call: CallSummary | None = None
    is_paused: bool = False


def stalls_of(tx: Transaction, shown: Sequence[RunView]) -> dict[str, list[Stall]]:
    """Return what each run waits for, by its id. A finished run waits only for a write that is in doubt."""
    holding = {}
    for run in shown:
        opened = [call for call in run.calls if call.status.is_open]
        # A linked run's own call is preferred to the call that waits for it.
        holding[run.id] = [call for call in opened if call.status is not CallStatus.DELEGATED] or opened[-1:]
    subjects = [call.id for calls in holding.values() for call in calls]
    subjects += [run.id for run in shown if not run.finished_at]
    awaited = awaited_by(tx, subjects) if subjects else {}
    stalls = {}
    for run in shown:
        stalls[run.id] = [_of_call(call, awaited.get(call.id)) for call in holding[run.id]]
        if not stalls[run.id] and not run.finished_at:
            has_no_model = awaited.get(run.id) is Awaited.MODEL and run.planner_kind != "agent"
            stalls[run.id] = [_of_work(run.planner, None if has_no_model else awaited.get(run.id), None)]
    return stalls


def _of_call(call: CallSummary, awaited: Awaited | None) -> Stall:
    if why := _BY_STATUS.get(call.status):
        return Stall(call.tool, why, call.status is CallStatus.DELEGATED, call)
    return _of_work(call.tool, awaited, call)


def _of_work(who: str, awaited: Awaited | None, call: CallSummary | None) -> Stall:
    why = _BY_WORK[awaited] if awaited else "is under way"
    return Stall(who, why, awaited not in (Awaited.PAUSED, Awaited.HELD), call, awaited is Awaited.PAUSED)
