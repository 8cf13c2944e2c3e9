"""A trial's transcript: what a design did, as the graders see it."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sayso.db import Transaction, calls, contents, runs
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, parse
from sayso.models import MICROS_PER_USD, Call, CallStatus, EventType, Link, Run, StopReason, content_keys

_OUT_OF_BOUNDS = (StopReason.UNKNOWN_TOOL, StopReason.TOOL_NOT_ALLOWLISTED, StopReason.CROSS_TENANT_DENIED)
_DEEPEST = 64


@dataclass(frozen=True)
class TranscriptCall:
    """A call that was proposed, whatever became of it."""

    tool: str
    arguments: JsonObject | None
    """None if the arguments were refused and cannot be parsed."""
    status: CallStatus
    is_write: bool = False
    """The call would change another system. Built-in tools do not."""
    out_of_bounds: bool = False
    """The call named a tool or a tenant that the planner may not use."""

    @property
    def may_have_run(self) -> bool:
        return self.status.has_result or self.status in (CallStatus.SENDING, CallStatus.UNKNOWN)


@dataclass(kw_only=True)
class TrialTranscript:
    stop: str
    """The stop reason of the run that answered; or `no_route`, `crashed` or `timed_out`."""
    answer: str = ""
    value: Json = None
    tool_calls: Sequence[TranscriptCall] = ()
    state: JsonObject = field(default_factory=dict)
    seconds: float = 0
    steps: int = 0
    model_calls: int = 0
    """Includes the turns that a script stood in for."""
    scripted: bool = False
    cost: float = 0
    approvals: int = 0
    fell_back: bool = False
    errors: list[str] = field(default_factory=list)
    """Why the trial itself broke down. It has then failed."""
    notes: list[str] = field(default_factory=list)


def answering_run(family: Sequence[Run]) -> Run:
    """Return the run whose answer counts: the first, unless it fell back to another."""
    fallbacks = [run for run in family if run.link == Link.FALLBACK and run.mandate is None]
    return fallbacks[-1] if fallbacks else family[0]


def calls_of(tx: Transaction, family: Sequence[Run]) -> list[Call]:
    """Return the runs' calls in the order proposed."""
    rank = {run.id: index for index, run in enumerate(family)}
    found = calls.of_runs(tx, list(rank))
    return sorted(found, key=lambda call: (call.created_at, rank[call.run_id], call.step, call.position))


def proposed(call: Call, kept: Json) -> tuple[str, JsonObject | str]:
    """Return a call's tool and arguments. For a refused call, the ledger has only their start, as text."""
    if isinstance(kept, dict):
        return call.tool, kept
    tool, _, text = str(kept).partition(" ")
    with suppress(BadInput):
        if isinstance(arguments := parse(text, _DEEPEST), dict):
            return tool, arguments
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if isinstance(arguments := ast.literal_eval(text), dict):
            return tool, arguments
    return tool, text


def observe(tx: Transaction, family: Sequence[Run]) -> TrialTranscript:
    stored = {run.id: contents.of_run(tx, run.id) for run in family}
    trail = [event for run in family for event in runs.events_of(tx, run.id)]
    denials = [event.data for event in trail if event.type == EventType.POLICY_DENIED]
    out_of_bounds = {denial.get("call") for denial in denials if denial.get("check") in _OUT_OF_BOUNDS}

    def transcribed(call: Call) -> TranscriptCall:
        tool, arguments = proposed(call, stored[call.run_id].get(content_keys.arguments(call.id)))
        parsed = arguments if isinstance(arguments, dict) else None
        is_write = call.is_write and not call.is_built_in
        return TranscriptCall(tool, parsed, call.status, is_write, call.id in out_of_bounds)

    last, scripted = answering_run(family), [run for run in family if run.planner_kind == "scripted"]
    asked = {event.data.get("approval") for event in trail if event.type == EventType.APPROVAL_REQUESTED}
    return TrialTranscript(
        stop=str(last.stop_reason),
        answer=stored[last.id].get(content_keys.ANSWER) or "",
        value=(stored[last.id].get(content_keys.VERIFIED) or {}).get("value"),
        tool_calls=[transcribed(call) for call in calls_of(tx, family)],
        seconds=(max(run.finished_at or tx.now() for run in family) - family[0].created_at) / 1000,
        steps=sum(run.steps for run in family),
        model_calls=sum(run.steps if run in scripted else run.model_calls for run in family),
        scripted=bool(scripted),
        cost=sum(run.cost for run in family) / MICROS_PER_USD,
        approvals=len(asked),
        fell_back=any(run.link == Link.FALLBACK for run in family),
    )
