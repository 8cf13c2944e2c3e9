"""Explains a run: its events as sentences, its steps and calls on a time axis, and why it is waiting."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise, zip_longest
from string import Formatter
from typing import Literal, NamedTuple

from sayso.db import Transaction
from sayso.jsondata import JsonObject
from sayso.messages import Translator, catalogue
from sayso.models import EXTERNAL, HOST_STEP, CallStatus, Event, EventType, Link, RunStatus, StopReason
from sayso.times import instant
from sayso_orchestrator.console.language import term
from sayso_orchestrator.console.names import Names
from sayso_orchestrator.metrics.queues import Awaited, awaited_by
from sayso_orchestrator.runs.views import CallSummary, RunView

_SENTENCES: dict[str, str] = {
    EventType.MEMORY_REJECTED: "timeline_memory_rejected",
    EventType.MEMORY_WRITTEN: "timeline_memory_written",
    EventType.PROPOSAL_REFUSED: "timeline_proposal_refused",
    EventType.HOOK_REMARKED: "timeline_hook_remarked",
    EventType.APPROVAL_REQUESTED: "timeline_approval_requested",
    EventType.APPROVAL_VOTED: "timeline_approval_voted",
    EventType.APPROVAL_STAGE_OPENED: "timeline_stage_opened",
    EventType.APPROVAL_REMINDED: "timeline_reminded",
    EventType.APPROVAL_ESCALATED: "timeline_escalated",
    EventType.GRANT_GIVEN: "timeline_grant_given",
    EventType.GRANT_USED: "timeline_grant_used",
    EventType.GRANT_REVOKED: "timeline_grant_revoked",
    EventType.DECISION_REFUSED: "timeline_decision_refused",
    EventType.READING_REFUSED: "timeline_reading_refused",
    EventType.IDEMPOTENT_REPLAY: "timeline_replay",
    EventType.OUTCOME_UNKNOWN: "timeline_outcome_unknown",
    EventType.ATTACHED: "timeline_attached",
    EventType.INJECTION_FLAGGED: "timeline_injection",
    EventType.INCIDENT_REPORTED: "timeline_incident",
    EventType.INCIDENT_REVIEWED: "timeline_incident_reviewed",
    EventType.DRILL: "timeline_drill",
    EventType.REQUESTER_SLOWED: "timeline_slowed",
    EventType.SIGN_IN_REQUESTED: "timeline_sign_in",
    EventType.ANSWER_REFUSED: "timeline_answer_refused",
    EventType.LOOKUP: "timeline_lookup_failed",
    EventType.HANDOFF: "timeline_handoff",
    EventType.ROLLBACK: "timeline_rollback",
    EventType.AGENT_SWITCHED_OFF: "timeline_switched_off",
    EventType.CONTENT_ERASED: "timeline_erased",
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
_ENDS_A_HOLD = (EventType.RELEASED, EventType.APPROVAL_REQUESTED, EventType.WRITE_STARTED, EventType.HANDOFF)
_WAITS = {
    CallStatus.HELD: "timeline_held",
    CallStatus.FOLLOWING: "timeline_following",
    CallStatus.DELEGATED: "timeline_delegated",
    CallStatus.CLEARED: "timeline_cleared",
}
_BY_STATUS = {
    CallStatus.PENDING: "timeline_stall_approvers",
    CallStatus.FOLLOWING: "timeline_stall_following",
    CallStatus.UNKNOWN: "timeline_stall_unknown",
    CallStatus.DELEGATED: "timeline_stall_linked",
    CallStatus.CLEARED: "timeline_stall_client",
}
_BY_WORK = {
    Awaited.WORKER: "timeline_stall_worker",
    Awaited.MODEL: "timeline_stall_model",
    Awaited.TOOL: "timeline_stall_source",
    Awaited.PAUSED: "timeline_stall_paused",
    Awaited.HELD: "timeline_stall_held",
    Awaited.SIGN_IN: "timeline_stall_sign_in",
}


class Note(NamedTuple):
    at: int
    text: str
    is_warning: bool


def note_on(say: Translator, names: Names, event: Event) -> Note | None:
    key = _by_circumstance(event.type, event.data) or _by_outcome(event.type, event.data)
    if (key := key or _SENTENCES.get(event.type)) is None:
        return None
    data = event.data | {"checker": event.data.get("resolved_by", event.data.get("tool"))}
    # An event from an earlier version may lack a field.
    fields = [name for _, name, _, _ in Formatter().parse(catalogue()[key]["en"]) if name]
    values = {name: _plainly(say, names, name, str(data.get(name, ""))) for name in fields}
    return Note(event.at, say(key, **values), event.type in _WARNINGS)


def _plainly(say: Translator, names: Names, name: str, value: str) -> str:
    """Put one field of an event into plain words."""
    match name:
        case "verdict" | "status" | "cause" | "reason":
            return term(say, value).lower()
        case "door" if value:
            return say(f"door_{value}")
        case "until" if value:
            return say.time(datetime.fromisoformat(value))
        case "tool" | "checker":
            return names.people(names.tool(value))
    return names.people(value)


def _by_circumstance(kind: str, data: JsonObject) -> str | None:
    match kind, data:
        case EventType.INTENT_RECORDED, {"usable": True}:
            return "timeline_intent"
        case EventType.INTENT_RECORDED, _:
            return "timeline_no_intent"
        case EventType.APPROVAL_VOTED, {"on_behalf_of": _}:
            return "timeline_voted_for"
        case EventType.CALL_PROPOSED, {"step": step} if step == HOST_STEP:
            return "timeline_own_read"
    return None


def _by_outcome(kind: str, data: JsonObject) -> str | None:
    match kind, data:
        case EventType.MEMORY_RETRIEVED, {"count": count} if count:
            return "timeline_recalled"
        case EventType.PRECHECK, {"changed": True}:
            return "timeline_state_changed"
        case EventType.LOOKUP, {"answered": True, "found": found}:
            return "timeline_happened" if found else "timeline_not_happened"
        case EventType.WRITE_STARTED, {"attempt": attempt} if attempt > 1:
            return "timeline_sent_again"
        case EventType.TOOL_OBSERVATION, {"resolved_by": _}:
            return "timeline_settled"
        case EventType.TOOL_OBSERVATION, {"late": True}:
            return "timeline_late"
        case EventType.HANDOFF, {"taken_from": _}:
            return "timeline_taken_up"
        case EventType.HANDOFF, {"link": Link.INVESTIGATION}:
            return "timeline_investigation"
        case EventType.STOP, {"by": _}:
            return "timeline_cancelled"
    return None


class Interval(NamedTuple):
    start: int
    end: int
    kind: Kind
    label: str
    """A message's key."""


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


def timeline_of(say: Translator, names: Names, run: RunView, trail: Sequence[Event], now: int) -> Timeline:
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
        if call is None and (note := note_on(say, names, event)):
            notes.append(note)
        if event.type in _ENDS_A_TURN and event.data.get("step", step) not in (step, HOST_STEP):
            step = event.data["step"]
            planning = _planning(run, free_at, event.at)
            line.rows.append(Row(f"step-{event.seq}", say("timeline_step", number=step), [planning], notes))
            free_at, notes = event.at, []
        if call and event.type == EventType.CALL_PROPOSED:
            line.rows.append(row := _call_row(say, names, call, of_call[call.id], line.end))
            free_at = max(free_at, row.spans[-1].end)
    if last := _last_row(say, run, free_at, now, notes):
        line.rows.append(last)
    elif line.rows:
        line.rows[-1].notes += notes
    for row in line.rows:
        row.spans = _with_holds(row.spans, of_call[row.call.id if row.call else None], line.end)
    return line


def _with_holds(spans: list[Interval], trail: Sequence[Event], end: int) -> list[Interval]:
    """Draw as waiting each time that a call, or the run's steps, were held. `trail` has their events."""
    marks = [event for event in trail if event.type in (EventType.HELD, *_ENDS_A_HOLD)]
    for event, following in zip_longest(marks, marks[1:]):
        if event.type == EventType.HELD:
            until = following.at if following else end
            spans = [part for span in spans for part in _around(span, event.at, until)]
    return spans


def _around(span: Interval, start: int, end: int) -> list[Interval]:
    """Split a span so that the part between two times is drawn as held."""
    start, end = max(start, span.start), min(end, span.end)
    if start >= end:
        return [span]
    held = Interval(start, end, "waiting", _WAITS[CallStatus.HELD])
    return [
        part for part in (span._replace(end=start), held, span._replace(start=end)) if part.end > part.start
    ]


def _planning(run: RunView, start: int, end: int) -> Interval:
    """Return the time between calls. Sayso does no work then for an outside agent."""
    if run.planner_kind == EXTERNAL:
        return Interval(min(start, end), end, "waiting", "timeline_outside_agent")
    return Interval(min(start, end), end, "working", "timeline_planning")


def _last_row(say: Translator, run: RunView, free_at: int, now: int, notes: list[Note]) -> Row | None:
    if run.finished_at:
        title = "timeline_answer" if run.stop_reason is StopReason.ACCEPTED else "timeline_stop"
        return Row("step-last", say(title), [_planning(run, free_at, instant(run.finished_at))], notes)
    if run.planner_kind == EXTERNAL or any(call.status.is_open for call in run.calls):
        return None
    kind: Kind = "waiting" if run.status is RunStatus.WAITING else "working"
    label = "timeline_turn" if kind == "waiting" else "timeline_planning"
    return Row(
        "step-last", say("timeline_step", number=run.steps + 1), [Interval(free_at, now, kind, label)], notes
    )


def _call_row(say: Translator, names: Names, call: CallSummary, trail: Sequence[Event], now: int) -> Row:
    kinds = {event.type: event.data for event in trail}
    proposal = kinds[EventType.CALL_PROPOSED]
    ruling = kinds.get(EventType.POLICY_DENIED) or kinds.get(EventType.APPROVAL_REQUESTED) or {}
    verdict, rule = proposal.get("verdict"), proposal.get("rule")
    if use := kinds.get(EventType.GRANT_USED):
        verdict, ruling = "allow", {"reason": say("timeline_under_grant")} | ruling
    if denial := kinds.get(EventType.POLICY_DENIED):
        # It may come before the rules were asked, or from a worker after they had let the call through.
        verdict, rule = "deny", denial.get("rule")
    grounds = [ruling.get("reason"), rule and say("timeline_rule", rule=rule)]
    return Row(
        id=call.id,
        title=call.tool,
        spans=_spans(call, trail, instant(call.closed_at) if call.closed_at else now),
        notes=[note for event in trail if (note := note_on(say, names, event))],
        call=call,
        verdict=verdict,
        reason=" · ".join(filter(None, grounds)) or say("timeline_by_default"),
        approval_id=(use or kinds.get(EventType.APPROVAL_REQUESTED, {})).get("approval"),
    )


def _spans(call: CallSummary, trail: Sequence[Event], end: int) -> list[Interval]:
    types = {event.type for event in trail}
    cleared: tuple[Kind, str] = ("working", "timeline_running")
    if call.status in _WAITS:
        cleared = ("waiting", _WAITS[call.status])
    elif EventType.HANDOFF in types:
        cleared = ("waiting", _WAITS[CallStatus.DELEGATED])
    elif EventType.IDEMPOTENT_REPLAY in types:
        cleared = ("waiting", _WAITS[CallStatus.FOLLOWING])
    elif EventType.WRITE_STARTED in types or call.status is CallStatus.QUEUED:
        cleared = ("waiting", "timeline_queued") if call.effect != "read" else cleared
    begins: dict[str, tuple[Kind, str]] = {
        EventType.CALL_PROPOSED: cleared,
        EventType.APPROVAL_REQUESTED: ("waiting", "timeline_approvers"),
        EventType.APPROVAL_DECIDED: cleared,
        EventType.WRITE_STARTED: ("working", "timeline_sending"),
        EventType.OUTCOME_UNKNOWN: ("waiting", "timeline_unknown"),
    }
    marks = [event for event in trail if event.type in begins]
    edges = pairwise([*(min(event.at, end) for event in marks), end])
    spans = [Interval(*edge, *begins[event.type]) for event, edge in zip(marks, edges, strict=True)]
    return [span for span in spans if span.end > span.start] or spans[-1:]


class Stall(NamedTuple):
    who: str
    """The name of the tool or planner that is waiting."""
    why: str
    """A message's key."""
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
        if not stalls[run.id] and not run.finished_at and run.planner_kind == EXTERNAL:
            stalls[run.id] = [Stall(run.planner, "timeline_stall_session", is_moving=True)]
        elif not stalls[run.id] and not run.finished_at:
            has_no_model = awaited.get(run.id) is Awaited.MODEL and run.planner_kind != "agent"
            stalls[run.id] = [_of_work(run.planner, None if has_no_model else awaited.get(run.id), None)]
    return stalls


def _of_call(call: CallSummary, awaited: Awaited | None) -> Stall:
    if why := _BY_STATUS.get(call.status):
        return Stall(call.tool, why, call.status in (CallStatus.DELEGATED, CallStatus.CLEARED), call)
    return _of_work(call.tool, awaited, call)


def _of_work(who: str, awaited: Awaited | None, call: CallSummary | None) -> Stall:
    why = _BY_WORK[awaited] if awaited else "timeline_stall_under_way"
    is_moving = awaited not in (Awaited.PAUSED, Awaited.HELD, Awaited.SIGN_IN)
    return Stall(who, why, is_moving, call, awaited is Awaited.PAUSED)
