"""A run's trail as rows on one time axis: each turn of its planner, and each call that it proposed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from sayso.models.event import Event, EventType
from sayso.models.states import CallStatus, RunStatus, StopReason
from sayso.times import instant
from sayso_orchestrator.console.narration import Note, note_on
from sayso_orchestrator.runs.views import CallSummary, RunView

Kind = Literal["working", "waiting"]

_ENDS_A_TURN = (EventType.CALL_PROPOSED, EventType.PROPOSAL_REFUSED, EventType.ANSWER_REFUSED)
_WAITS = {
    CallStatus.HELD: "Held by a pause, a rate limit or a configuration change",
    CallStatus.FOLLOWING: "Waiting for the same write in another call",
    CallStatus.DELEGATED: "Waiting for a linked run",
}


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind
    label: str


@dataclass
class Row:
    id: str
    title: str
    spans: list[Span]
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
        """Parallel calls count once."""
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
        if event.type in _ENDS_A_TURN and event.data.get("step", step) != step:
            step = event.data["step"]
            planning = Span(min(free_at, event.at), event.at, "working", "Planning")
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
        return Row("step-last", title, [Span(min(free_at, ended), ended, "working", "Planning")], notes)
    if any(call.status.is_open for call in run.calls):
        return None
    kind: Kind = "waiting" if run.status is RunStatus.WAITING else "working"
    label = "Waiting for its turn" if kind == "waiting" else "Planning"
    return Row("step-last", f"Step {run.steps + 1}", [Span(free_at, now, kind, label)], notes)


def _call_row(call: CallSummary, trail: Sequence[Event], now: int) -> Row:
    kinds = {event.type: event.data for event in trail}
    proposal = kinds[EventType.CALL_PROPOSED]
    ruling = kinds.get(EventType.POLICY_DENIED) or kinds.get(EventType.APPROVAL_REQUESTED) or {}
    verdict, rule = proposal.get("verdict"), proposal.get("rule")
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
        approval_id=kinds.get(EventType.APPROVAL_REQUESTED, {}).get("approval"),
    )


def _spans(call: CallSummary, trail: Sequence[Event], end: int) -> list[Span]:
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
    spans = [Span(*edge, *begins[event.type]) for event, edge in zip(marks, edges, strict=True)]
    return [span for span in spans if span.end > span.start] or spans[-1:]
