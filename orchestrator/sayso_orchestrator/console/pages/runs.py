"""Pages for asking a question, finding runs, and following one run."""

import re
import secrets
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse

from sayso.db import Transaction, contents, files, runs
from sayso.db.paging import position_of
from sayso.errors import BadInput
from sayso.jsondata import Json, readable
from sayso.models import READ_RESULT, Attachment, CallStatus, RunStatus, StopReason, content_keys
from sayso_orchestrator.console.forms import at_field
from sayso_orchestrator.console.guard import Visit, Visitor
from sayso_orchestrator.console.markdown import to_html
from sayso_orchestrator.console.names import names_of
from sayso_orchestrator.console.paging import window
from sayso_orchestrator.console.rendering import go_to, page
from sayso_orchestrator.console.timeline import stalls_of, timeline_of
from sayso_orchestrator.runs.conversation import conversation_around
from sayso_orchestrator.runs.finish import cancel
from sayso_orchestrator.runs.reports import in_words
from sayso_orchestrator.runs.search import Wanted, count_open, find_runs
from sayso_orchestrator.runs.start import Question, private_thread, start_run
from sayso_orchestrator.runs.uploads import file_ids_of, store_file
from sayso_orchestrator.runs.views import RunView, views_of, visible_run, with_reports

router = APIRouter(prefix="/runs")

_MOST_EVENTS = 1000
_LONGEST_THREAD = 200
_AROUND_A_MATCH = 50
_MARKDOWN_MARKS = re.compile(r"[*`|]+|#+ |:?-{2,}:?")


@router.get("")
def list_runs(
    visit: Visitor,
    q: Annotated[str, Query(max_length=200)] = "",
    status: RunStatus | Literal[""] = "",
    reason: StopReason | Literal[""] = "",
    person: str = "",
    planner: str = "",
) -> Response:
    wanted = Wanted(status or None, reason or None, person or None, planner or None, q)
    return _list(visit, wanted)


@router.post("")
def ask_a_question(visit: Visitor) -> Response:
    text, once = visit.field("text"), visit.field("once")[:64] or secrets.token_hex(8)
    thread = private_thread(visit.actor, visit.field("thread")[:_LONGEST_THREAD] or f"console-{once}")
    # A double click gives one run. Other words, from a page that Back has restored, give another.
    key = f"console/{once}/{text}" + "".join(f"/{file.filename}/{file.size}" for file in visit.files)
    attachments: list[Attachment] = []
    try:
        for file in visit.files:
            data = file.file.read(visit.runtime.config.limits.file_bytes + 1)
            with at_field(visit, "files"):
                attachments.append(store_file(visit.runtime, visit.actor, file.filename or "", data))
        question = Question(text, thread=thread, request_key=key, attachments=attachments)
        with at_field(visit, "text"):
            run, _ = start_run(visit.runtime, visit.actor, question)
    except BadInput:
        with visit.runtime.ledger.write(visit.actor.tenant_id) as tx:
            files.discard_uploads(tx, file_ids_of(attachments))
        raise
    return go_to(visit, f"/runs/{run.id}", anchor=f"turn-{run.id}" if visit.field("after") else "")


@router.get("/{run_id}")
def show_run(visit: Visitor, run_id: str) -> Response:
    actor, own = visit.actor, private_thread(visit.actor, "") or ""
    with visit.runtime.ledger.read(actor.tenant_id) as tx:
        run = runs.require_unarchived(visible_run(tx, actor, run_id))
        trail = runs.events_of(tx, run.id, limit=_MOST_EVENTS)
        after = position_of(window(visit, "trail"))
        listed = runs.events_of(tx, run.id, after=after, limit=_MOST_EVENTS) if after else trail
        family = [member for member in runs.family(tx, run) if actor.is_ops or member.person == actor.person]
        linked = views_of(tx, actor, family) if len(family) > 1 else []
        conversation = conversation_around(tx, actor, run)
        turns = with_reports(tx, visit.runtime.config, actor, conversation.turns)
        view, now = turns[conversation.turns.index(run)], tx.now()
        attached = contents.named(tx, [turn.id for turn in turns], [content_keys.ATTACHMENT_NAMES])
        stalls, details = stalls_of(tx, turns), _for_operators(tx, visit, view)
    say, names = visit.say, names_of(visit)
    entries = [entry.model_copy(update={"tool": names.tool(entry.tool)}) for entry in view.report.entries]
    time_left = run.time_left if run.deadline_at is None else max(run.deadline_at - now, 0)
    return page(
        visit,
        "run.html",
        run=view,
        conversation=conversation,
        turns=turns,
        attached={owner: items for (owner, _), items in attached.items()},
        markdown=partial(to_html, allowed_hosts=visit.tenant.slack.link_hosts if visit.tenant.slack else ()),
        is_from_slack=run.reply_to is not None,
        line=timeline_of(say, names, view, trail, now),
        trail=listed,
        next_events=listed[-1].seq if listed and listed[-1].seq < run.last_seq else None,
        events_drawn=len(trail),
        events_in_all=run.last_seq,
        family=linked,
        report=[(entry.outcome, in_words(say, entry, whole=True)) for entry in entries],
        withheld=view.report.withheld and say("report_withheld"),
        stalls=stalls,
        details=details,
        time_left=time_left,
        thread=run.thread.removeprefix(own) if run.thread and run.thread.startswith(own) else None,
        once=secrets.token_hex(8),
    )


@router.post("/{run_id}/cancel")
def cancel_run(visit: Visitor, run_id: str) -> Response:
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        run = visible_run(tx, visit.actor, run_id)
    cancel(visit.runtime, visit.actor, run.id)
    return go_to(
        visit, f"/runs/{run.id}", visit.say("page_already_finished" if run.finished else "page_run_cancelled")
    )


@router.get("/{run_id}/export")
def export_run(visit: Visitor, run_id: str) -> Response:
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        run = runs.require_unarchived(visible_run(tx, visit.actor, run_id))
        view = with_reports(tx, visit.runtime.config, visit.actor, [run])[0]
        trail = runs.events_of(tx, run.id)
        details = _for_operators(tx, visit, view)
    exported = view.model_dump(mode="json")
    exported["calls"] = [call | details.get(call["id"], {}) for call in exported["calls"]]
    return JSONResponse(
        {"run": exported, "events": [vars(event) for event in trail]},
        headers={"Content-Disposition": f'attachment; filename="{run.id}.json"'},
    )


def _list(visit: Visit, wanted: Wanted) -> Response:
    actor, tenant = visit.actor, visit.tenant
    with visit.runtime.ledger.read(actor.tenant_id) as tx:
        found = find_runs(tx, actor, window(visit), wanted)
        shown, counts = views_of(tx, actor, found.items), count_open(tx, actor)
        stalls = stalls_of(tx, shown)
    return page(
        visit,
        "runs.html",
        runs=shown,
        stalls=stalls,
        next=found.next,
        counts=counts,
        wanted=wanted,
        is_filtered=wanted != Wanted(),
        excerpts={run.id: _excerpt(run, wanted.text.split()) for run in shown},
        reasons=list(StopReason),
        people=list(tenant.people),
        planners=[*tenant.workflows, *tenant.agents],
        examples=[workflow.examples[0] for workflow in tenant.workflows.values() if workflow.examples][:4],
        once=secrets.token_hex(8),
    )


def _excerpt(run: RunView, words: list[str]) -> tuple[str, str, str] | None:
    """Return a searched word that only the answer has, between the text before it and the text after it."""
    answer, question = _MARKDOWN_MARKS.sub(" ", run.answer or ""), (run.input or "").lower()
    missing = "|".join(re.escape(word) for word in words if word.lower() not in question)
    if not missing or not (match := re.search(missing, answer, re.IGNORECASE)):
        return None
    start, end = max(match.start() - _AROUND_A_MATCH, 0), match.end() + _AROUND_A_MATCH
    before, after = answer[start : match.start()], answer[match.end() : end]
    return ("…" if start else "") + before, match[0], after + ("…" if end < len(answer) else "")


def _for_operators(tx: Transaction, visit: Visit, run: RunView) -> dict[str, dict[str, Json]]:
    """Return each call's arguments and failure, for operators only. No page shows a tool's result."""
    if not visit.actor.is_ops:
        return {}
    tenant = visit.tenant
    names = {(call.id, "arguments"): content_keys.arguments(call.id) for call in run.calls}
    for call in run.calls:
        is_open_to_all = call.tool in tenant.tools and not tenant.is_confidential(call.tool)
        # Its errors name the keys of another tool's result.
        is_open_to_all &= call.tool != READ_RESULT or call.status is CallStatus.INVALID
        if call.status in (CallStatus.FAILED, CallStatus.INVALID) and is_open_to_all:
            names[call.id, "failure"] = content_keys.outcome(call.id)
    stored = contents.named(tx, [run.id], names.values())
    details: dict[str, dict[str, Json]] = {}
    for (call_id, part), name in names.items():
        if (run.id, name) in stored:
            content = stored[run.id, name]
            if part == "failure":
                content = "\n".join(filter(None, [readable(content["result"]), content["note"]]))
            details.setdefault(call_id, {})[part] = content
    return details
