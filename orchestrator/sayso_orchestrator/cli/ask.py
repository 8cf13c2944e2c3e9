"""`sayso ask`: starts a run, prints its events as they happen, and prints the answer."""

import math
import shlex
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from sayso.db import Transaction, calls, contents, runs
from sayso.errors import BadInput
from sayso.jsondata import JsonObject
from sayso.messages import translator_for, translator_in
from sayso.models import UNLISTED_TOOL, Actor, Attachment, Event, EventType, Link, StopReason, content_keys
from sayso.runtime import Runtime
from sayso_approvals.views import read_one
from sayso_approvals.waits import waits_of
from sayso_approvals.wording import one_line
from sayso_orchestrator.cli.options import AsJson, AskerOption, TenantOption
from sayso_orchestrator.cli.session import choose_actor, choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import clipped, notify, show, wrapped
from sayso_orchestrator.runs.finish import cancel
from sayso_orchestrator.runs.memory import disputes_in_words, sources_in_words
from sayso_orchestrator.runs.start import Question, private_thread, start_run
from sayso_orchestrator.runs.summary import in_brief
from sayso_orchestrator.runs.uploads import MOST_FILES, store_file
from sayso_orchestrator.runs.views import ReportedRun, view_of
from sayso_orchestrator.worker_app import work_gets_done

OnApprovals = Callable[[Sequence[str]], None]
"""Is given the ids of the approvals that were requested together."""

_PREVIEW_LENGTH = 200
_PATIENCE_SECONDS = 10
_PLANNERS = {
    "workflow": "workflow",
    "agent": "agent",
    "scripted": "scripted planner",
    "external": "outside agent",
}
_LINES: dict[str, str] = {
    EventType.POLICY_DENIED: "    {tool} denied: {reason}",
    EventType.APPROVAL_REQUESTED: "    {tool} waits for approvers ({approvers})",
    EventType.OUTCOME_UNKNOWN: "    {tool} may have taken effect; an operator must resolve {call}",
    EventType.SIGN_IN_REQUESTED: "    waits for a sign-in to {source}, at {url}",
    EventType.ANSWER_REFUSED: "    the answer failed its checks",
}
_CHANGES_WHO_CAN_APPROVE = (
    EventType.APPROVAL_REQUESTED,
    EventType.APPROVAL_STAGE_OPENED,
    EventType.APPROVAL_ESCALATED,
)


def ask_and_show(
    text: Annotated[str, typer.Argument(help="The question.")],
    tenant_id: TenantOption = None,
    person: AskerOption = None,
    thread: Annotated[
        str | None,
        typer.Option(help="A name for a conversation. The run sees your earlier runs under that name."),
    ] = None,
    paths: Annotated[
        list[Path] | None,
        typer.Option("--file", exists=True, dir_okay=False, help="A file to attach. May be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> int:
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        people = runtime.config.tenants[tenant_id].people
        asker = choose_actor(runtime, tenant_id, person or next(iter(people), None))

        def say_how_to_decide(ids: Sequence[str]) -> None:
            verb = "approve" if len(ids) == 1 else "decide"
            command = f"sayso approvals {verb} {' '.join(ids)} --tenant {tenant_id} --person NAME"
            notify(f"    decide in Slack, over the API, or with: {command}", dim=True)

        attachments = _attachments(runtime, asker, paths or [])
        with work_gets_done(runtime):
            run = ask_and_follow(runtime, asker, text, thread, say_how_to_decide, attachments)
            if as_json:
                show(run.model_dump_json(indent=2, ensure_ascii=True))
            else:
                show_answer(run)
                if run.reply_thread:
                    where = ["--tenant", tenant_id, "--person", asker.person, "--thread", run.reply_thread]
                    notify(f'To reply: sayso ask {shlex.join(where)} "…"', dim=True)
    return 0 if run.stop_reason is StopReason.ACCEPTED else 1


def _attachments(runtime: Runtime, asker: Actor, paths: Sequence[Path]) -> list[Attachment]:
    if len(paths) > MOST_FILES:
        raise BadInput(f"A question may have at most {MOST_FILES} files.")
    attachments = []
    for path in paths:
        with path.open("rb") as file:
            data = file.read(runtime.config.limits.file_bytes + 1)
        attachments.append(store_file(runtime, asker, path.name, data))
    return attachments


def ask_and_follow(
    runtime: Runtime,
    asker: Actor,
    text: str,
    thread: str | None,
    on_approval: OnApprovals,
    attachments: Sequence[Attachment] = (),
) -> ReportedRun:
    question = Question(text, thread=private_thread(asker, thread), attachments=attachments)
    run, _ = start_run(runtime, asker, question)
    run_id = run.id
    try:
        view = follow(runtime, asker, run_id, on_approval)
        if view.successor_id and view_of(runtime, asker, view.successor_id).link is Link.FALLBACK:
            run_id = view.successor_id
            view = follow(runtime, asker, run_id, on_approval)
        return view
    except (KeyboardInterrupt, EOFError):
        notify("")  # leave the row that shows ^C
        # Left alone, the run would go on unwatched as soon as any worker started.
        cancel(runtime, asker, run_id)
        return view_of(runtime, asker, run_id)


def follow(runtime: Runtime, asker: Actor, run_id: str, on_approval: OnApprovals) -> ReportedRun:
    changed = threading.Event()
    with runtime.ledger.changes.watching(asker.tenant_id, run_id, changed.set):
        _show_events(runtime, asker, run_id, on_approval, changed)
    return view_of(runtime, asker, run_id)


def _show_events(
    runtime: Runtime, asker: Actor, run_id: str, on_approval: OnApprovals, changed: threading.Event
) -> None:
    seen = 0
    # With a broker the workers are other processes, and a run that has none waits for ever.
    doubt_at = time.monotonic() + _PATIENCE_SECONDS if runtime.settings.broker_url else math.inf
    while True:
        with runtime.ledger.read(asker.tenant_id) as tx:
            new = [(event, _line(tx, run_id, event)) for event in runs.events_of(tx, run_id, after=seen)]
        requested = [event for event, _ in new if event.type == EventType.APPROVAL_REQUESTED]
        for event, line in new:
            seen = event.seq
            if line:
                notify(wrapped(line), dim=True)
            if event.type in _CHANGES_WHO_CAN_APPROVE:
                _show_wait(runtime, asker, event)
            if requested and event is requested[-1]:
                on_approval([each.data["approval"] for each in requested])
            elif event.type == EventType.REQUESTER_SLOWED:
                notify(f"  {translator_for(runtime.config, asker.tenant_id)('waiting_slowed')}")
            elif event.type == EventType.HANDOFF and "successor" in event.data:
                follow(runtime, asker, event.data["successor"], on_approval)
            elif event.type == EventType.STOP:
                return
        if seen == 1 and time.monotonic() > doubt_at:
            notify("  No step has been taken yet. Is `sayso worker` running, for both queues?")
            doubt_at = math.inf
        changed.wait(1)  # no longer, as Ctrl-C may reach another thread, and is seen only when this one wakes
        changed.clear()


def _show_wait(runtime: Runtime, asker: Actor, event: Event) -> None:
    """Say why a call waits and, unless it has been decided since, who can approve it and until when."""
    say, lines = translator_for(runtime.config, asker.tenant_id), []
    if event.type == EventType.APPROVAL_REQUESTED:
        lines.append(one_line(read_one(runtime, asker, event.data["approval"]).reason))
    with runtime.ledger.read(asker.tenant_id) as tx:
        waits = waits_of(tx, runtime.config.tenants[asker.tenant_id], [calls.get(tx, event.data["call"])])
    lines += [f"{wait.who(say)} {say('wait_expires', when=say.time(wait.expires_at))}" for wait in waits]
    for line in lines:
        notify(wrapped(f"    {line}"), dim=True)


def show_answer(run: ReportedRun) -> None:
    show(wrapped(run.answer or ""))
    say = translator_in("en")
    for dispute in disputes_in_words(say, run.facts):
        show(wrapped(dispute), bold=True)
    for flag in run.flags:
        notify(wrapped(f"Hook {flag.hook} on the {flag.on} ({flag.decision}): {flag.reason}"))
    if run.report.text:
        notify(wrapped(run.report.text), dim=not run.report.entries)
    if run.facts:
        notify(wrapped(sources_in_words(say, run.facts)), dim=True)


def _line(tx: Transaction, run_id: str, event: Event) -> str:
    data = event.data
    if data.get("tool") == UNLISTED_TOOL:
        data = data | {"tool": translator_in("en").tool(UNLISTED_TOOL)}
    match event.type:
        case EventType.RUN_STARTED:
            return f"  {_PLANNERS[data['planner_kind']]} {data['planner']}, {run_id}"
        case EventType.CALL_PROPOSED:
            arguments = contents.get(tx, run_id, content_keys.arguments(data["call"]))
            gap = " " if event.data["tool"] == UNLISTED_TOOL else ""  # its "arguments" begin with its name
            preview = in_brief(arguments, _PREVIEW_LENGTH)
            return clipped(f"  step {data['step']}: {data['tool']}{gap}({preview})")
        case EventType.TOOL_OBSERVATION | EventType.IDEMPOTENT_REPLAY:
            outcome: Mapping[str, Any] = contents.get(tx, run_id, content_keys.outcome(data["call"])) or {}
            preview = "" if outcome.get("result") is None else in_brief(outcome["result"], _PREVIEW_LENGTH)
            return clipped(f"    {data['tool']} {data['status']}: {preview or 'nothing'}")
        case EventType.PROPOSAL_REFUSED:
            return f"    {data.get('tool', 'the proposal')} could not be used"
        case EventType.APPROVAL_DECIDED | EventType.APPROVAL_EDITED:
            decider = f" by {data['by']}" if "by" in data else ""
            return f"    {data['tool']} {data.get('status', 'edited')}{decider}"
        case EventType.STOP:
            return f"  {data['reason']} after {data['steps']} step{'' if data['steps'] == 1 else 's'}"
    return _rarer_line(event.type, data)


def _rarer_line(kind: str, data: JsonObject) -> str:
    match kind:
        case EventType.ROLLBACK if "successor" not in data:
            return f"    in place of the agent {data['agent']} ({data['cause']})"
        case EventType.LOOKUP if data["answered"] and "tool" in data:
            finding = "it was made, so it is not sent again" if data["found"] else "it has not been found"
            return f"    a write is in doubt, so {data['tool']} was asked: {finding}"
        case EventType.MEMORY_RETRIEVED if data["count"]:
            return f"    memory: {data['count']} recalled, {data['disputed']} of them disputed"
        case EventType.MEMORY_REJECTED if data["reason"] == "expired":
            return "    memory: a fact has expired, and was left out"
        case EventType.MEMORY_REJECTED:
            return clipped(f"    memory: a fact was refused. {data['cause']}")
    return _LINES.get(kind, "").format_map(data)
