"""Follows a run through its events, and says what happens as it happens."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from sayso.db import contents, runs
from sayso.db.transaction import Transaction
from sayso.messages import translator_for, translator_in
from sayso.models import content_keys
from sayso.models.event import Event, EventType
from sayso.models.run import Actor
from sayso.runtime import Runtime
from sayso_orchestrator.cli.terminal import clipped, remark, show, wrapped
from sayso_orchestrator.runs.memory.shown import disputes_in_words, sources_in_words
from sayso_orchestrator.runs.summary import in_brief
from sayso_orchestrator.runs.views import ReportedRun, view_of

_QUICKEST_POLL, _SLOWEST_POLL = 0.02, 0.5
_PREVIEW_LENGTH = 200
_PATIENCE_SECONDS = 10
_PLANNERS = {"workflow": "workflow", "agent": "agent", "scripted": "scripted planner"}


def follow(runtime: Runtime, asker: Actor, run_id: str, on_approval: Callable[[str], None]) -> ReportedRun:
    seen, pause = 0, _QUICKEST_POLL
    # With a broker the workers are other processes, and a run that has none waits for ever.
    doubt_at = time.monotonic() + _PATIENCE_SECONDS if runtime.settings.broker_url else math.inf
    while True:
        with runtime.ledger.read(asker.tenant_id) as tx:
            new = [(event, _line(tx, run_id, event)) for event in runs.events_of(tx, run_id, after=seen)]
        for event, line in new:
            seen = event.seq
            if line:
                remark(line, dim=True)
            if event.type == EventType.APPROVAL_REQUESTED:
                on_approval(event.data["approval"])
            elif event.type == EventType.REQUESTER_SLOWED:
                remark(f"  {translator_for(runtime.config, asker.tenant_id)('waiting_slowed')}")
            elif event.type == EventType.HANDOFF and "successor" in event.data:
                follow(runtime, asker, event.data["successor"], on_approval)
            elif event.type == EventType.STOP:
                return view_of(runtime, asker, run_id)
        if seen == 1 and time.monotonic() > doubt_at:
            remark("  No step has been taken yet. Is `sayso worker` running, for both queues?")
            doubt_at = math.inf
        pause = _QUICKEST_POLL if new else min(pause * 1.05, _SLOWEST_POLL)
        time.sleep(pause)


def show_answer(run: ReportedRun) -> None:
    show(wrapped(run.answer or ""))
    say = translator_in("en")
    for dispute in disputes_in_words(say, run.facts):
        show(wrapped(dispute), bold=True)
    for flag in run.flags:
        remark(wrapped(f"Hook {flag.hook} on the {flag.on} ({flag.decision}): {flag.reason}"))
    if run.report.text:
        remark(wrapped(run.report.text), dim=not run.report.entries)
    if run.facts:
        remark(wrapped(sources_in_words(say, run.facts)), dim=True)


def _line(tx: Transaction, run_id: str, event: Event) -> str | None:
    data = event.data
    match event.type:
        case EventType.RUN_STARTED:
            return f"  {_PLANNERS[data['planner_kind']]} {data['planner']}, {run_id}"
        case EventType.CALL_PROPOSED:
            arguments = contents.get(tx, run_id, content_keys.arguments(data["call"]))
            return clipped(f"  step {data['step']}: {data['tool']}({in_brief(arguments, _PREVIEW_LENGTH)})")
        case EventType.TOOL_OBSERVATION | EventType.IDEMPOTENT_REPLAY:
            outcome: Mapping[str, Any] = contents.get(tx, run_id, content_keys.outcome(data["call"])) or {}
            preview = "" if outcome.get("result") is None else in_brief(outcome["result"], _PREVIEW_LENGTH)
            return clipped(f"    {data['tool']} {data['status']}: {preview or 'nothing'}")
        case EventType.POLICY_DENIED:
            return f"    {data['tool']} denied: {data['reason']}"
        case EventType.PROPOSAL_REFUSED:
            return f"    {data.get('tool', 'the proposal')} could not be used"
        case EventType.APPROVAL_REQUESTED:
            return f"    {data['tool']} waits for approvers ({data['approvers']}): {data['reason']}"
        case EventType.APPROVAL_DECIDED | EventType.APPROVAL_EDITED:
            return f"    {data['tool']} {data.get('status', 'edited')}" + (
                f" by {data['by']}" if "by" in data else ""
            )
        case EventType.OUTCOME_UNKNOWN:
            return f"    {data['tool']} may have taken effect; an operator must resolve {data['call']}"
        case EventType.STOP:
            return f"  {data['reason']} after {data['steps']} step{'' if data['steps'] == 1 else 's'}"
    return _rarer_line(event)


def _rarer_line(event: Event) -> str | None:
    data = event.data
    match event.type:
        case EventType.ANSWER_REFUSED:
            return "    the answer failed its checks"
        case EventType.ROLLBACK if "successor" not in data:
            return f"    in place of the agent {data['agent']} ({data['cause']})"
        case EventType.MEMORY_RETRIEVED if data["count"]:
            return f"    memory: {data['count']} recalled, {data['disputed']} of them disputed"
        case EventType.MEMORY_REJECTED if data["reason"] == "expired":
            return "    memory: a fact has expired, and was left out"
        case EventType.MEMORY_REJECTED:
            return clipped(f"    memory: a fact was refused. {data['cause']}")
    return None
