"""A run as its readers see it: the person who asked, and `ops`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from sayso.config.model import Config
from sayso.db import Transaction, calls, contents, runs
from sayso.db.paging import Page
from sayso.errors import NotFound
from sayso.jsondata import Json
from sayso.models import (
    MICROS_PER_USD,
    Actor,
    Call,
    CallStatus,
    HookResult,
    Link,
    Run,
    RunStatus,
    StopReason,
    content_keys,
)
from sayso.runtime import Runtime
from sayso.times import moment, optional_moment
from sayso_approvals.waits import Wait, waits_of
from sayso_orchestrator.runs.briefs import asks_back
from sayso_orchestrator.runs.creation import own_thread
from sayso_orchestrator.runs.memory import SHOWN, ShownFact, parse_shown
from sayso_orchestrator.runs.reports import (
    Outcome,
    Report,
    Unread,
    build_report,
    covered_by,
    parse_unread,
    worst_setback,
)


class CallSummary(BaseModel):
    id: str
    run_id: str = Field(description="Another run's, if that one worked for this one.")
    step: int
    tool: str
    source: str | None
    effect: str | None
    status: CallStatus
    possibly_done: bool = Field(description="It is a write that failed, but may have taken effect.")
    approvers: str | None
    closed_at: datetime | None


class RunView(BaseModel):
    id: str
    status: RunStatus
    stop_reason: StopReason | None
    input: str | None
    answer: str | None = Field(description="For a run that stopped early: why, and what it had found.")
    value: Any = Field(description="The accepted answer as JSON, if the agent has an answer schema.")
    citations: list[str] = Field(description="The calls that the accepted answer cites, if it has to.")
    withheld_answer: str | None = Field(description="For `ops` only: one that a hook asked about.")
    flags: list[HookResult] = Field(description="Hooks' flags on the answer. `ops` gets all that hooks said.")
    person: str
    planner: str
    planner_kind: Literal["workflow", "agent", "scripted", "external"]
    config_version: str = Field(description="The configuration that judged its latest step.")
    parent_id: str | None = Field(description="The run that this one was started from.")
    link: Link | None = Field(description="Why it was.")
    successor_id: str | None = Field(
        description="Its fallback or the reply to it, else whom it handed off to."
    )
    reply_thread: str | None = Field(
        description="If the agent's answer asks you something: the `thread` in which to send your reply."
    )
    steps: int = Field(description="With those of finished runs that worked for it.")
    max_steps: int
    cost: float = Field(description="USD, likewise.")
    max_cost: float
    calls: list[CallSummary] = Field(description="What the ledger shows, whatever the answer claims.")
    setback: Outcome | None = Field(
        description="The worst way in which one of its report's writes went wrong."
    )
    facts: list[ShownFact] = Field(description="What memory showed it, with any dispute, whatever it says.")
    created_at: datetime
    finished_at: datetime | None
    erased_at: datetime | None = Field(
        description="When its content was erased, by retention or with a fact."
    )
    archived_at: datetime | None = Field(
        description="When its content, events and reads were moved to an archive, which an operator can read."
    )


class ReportedRun(RunView):
    report: Report = Field(description="The host's own account of what was done, whatever the answer claims.")
    waiting_for: list[Wait] = Field(description="For each pending call: who can approve it, and until when.")


def visible_run(tx: Transaction, reader: Actor, run_id: str) -> Run:
    run = runs.get(tx, run_id)
    if run.person != reader.person and not reader.is_ops:
        raise NotFound("There is no such run.")
    return run


def view_of(runtime: Runtime, reader: Actor, run_id: str) -> ReportedRun:
    with runtime.ledger.read(reader.tenant_id) as tx:
        return with_reports(tx, runtime.config, reader, [visible_run(tx, reader, run_id)])[0]


def view_of_new(reader: Actor, run: Run, question: str) -> ReportedRun:
    """Show a run that has just been stored. It has nothing but its question, so the ledger is not read."""
    view = _view(reader, _Rows(run, covered=[run]), {(run.id, content_keys.QUESTION): {"text": question}})
    report = Report(writes=[], failures=[], sources=[], withheld=False, text="")
    return ReportedRun(**dict(view), report=report, waiting_for=[])


def with_reports(tx: Transaction, config: Config, reader: Actor, shown: Sequence[Run]) -> list[ReportedRun]:
    return [
        ReportedRun(
            **dict(view),
            report=build_report(
                tx, config, rows.covered, rows.covered_calls, unscreened=reader.is_ops, unread=rows.unread
            ),
            waiting_for=waits_of(tx, config.tenants.get(tx.tenant_id), rows.calls),
        )
        for rows, view in _load(tx, reader, shown)
    ]


def views_of(tx: Transaction, reader: Actor, shown: Sequence[Run]) -> list[RunView]:
    return [view for _, view in _load(tx, reader, shown)]


def page_of_views(tx: Transaction, reader: Actor, page: Page[Run]) -> Page[RunView]:
    return Page(views_of(tx, reader, page.items), page.next)


@dataclass(frozen=True)
class _Rows:
    run: Run
    covered: Sequence[Run]
    """The runs that its report covers."""
    covered_calls: Sequence[Call] = ()
    calls: Sequence[Call] = ()
    """Its own, and its delegates'."""
    successor_id: str | None = None
    hook_results: dict[str, list[HookResult]] = field(default_factory=dict)
    unread: Sequence[Unread] = ()


def _load(tx: Transaction, reader: Actor, shown: Sequence[Run]) -> Iterator[tuple[_Rows, RunView]]:
    ids = [run.id for run in shown]
    for_ops = [content_keys.WITHHELD_ANSWER] if reader.is_ops else []
    names: list[str] = [content_keys.QUESTION, content_keys.ANSWER, content_keys.VERIFIED, SHOWN, *for_ops]
    names.append(content_keys.UNREAD)
    stored, from_hooks = contents.named(tx, ids, names), contents.hook_results_of(tx, ids)
    linked = runs.linked_to(tx, {run.root for run in shown})
    successors = {member.parent_id: member.id for member in linked if member.link is not Link.INVESTIGATION}
    roots = runs.by_ids(tx, {run.root_id for run in shown if run.root_id}) if linked else {}
    covered = {run.id: covered_by(run, [*roots.values(), *linked]) for run in shown}
    by_run: dict[str, list[Call]] = defaultdict(list)
    for call in calls.of_runs(tx, {member.id for group in covered.values() for member in group}):
        by_run[call.run_id].append(call)
    for run in shown:
        covered_calls = [call for member in covered[run.id] for call in by_run[member.id]]
        own_calls = [call for member in (run, *runs.delegates(run, linked)) for call in by_run[member.id]]
        successor_id = successors.get(run.id)
        unread = parse_unread(stored.get((run.id, content_keys.UNREAD)))
        rows = _Rows(run, covered[run.id], covered_calls, own_calls, successor_id, from_hooks[run.id], unread)
        yield rows, _view(reader, rows, stored)


def _view(reader: Actor, rows: _Rows, stored: Mapping[tuple[str, str], Json]) -> RunView:
    run = rows.run
    return RunView.model_validate(
        {
            **vars(run),
            "input": stored.get((run.id, content_keys.QUESTION), {}).get("text"),
            "answer": stored.get((run.id, content_keys.ANSWER)) if run.finished else None,
            **stored.get((run.id, content_keys.VERIFIED), {"value": None, "citations": []}),
            "successor_id": rows.successor_id,
            "reply_thread": _reply_thread(reader, run, stored.get((run.id, content_keys.ANSWER)) or ""),
            "steps": run.steps + run.lent_steps,
            "withheld_answer": stored.get((run.id, content_keys.WITHHELD_ANSWER)),
            "flags": _flags(reader, rows.hook_results),
            "facts": [fact for fact in parse_shown(stored.get((run.id, SHOWN))) if fact.is_for(reader.roles)],
            "cost": (run.cost + run.lent_cost) / MICROS_PER_USD,
            "max_cost": run.max_cost / MICROS_PER_USD,
            "calls": [{**vars(call), "closed_at": optional_moment(call.closed_at)} for call in rows.calls],
            "setback": worst_setback(rows.covered_calls),
            "created_at": moment(run.created_at),
            "erased_at": optional_moment(run.erased_at),
            "archived_at": optional_moment(run.archived_at),
            "finished_at": optional_moment(run.finished_at),
        }
    )


def _reply_thread(reader: Actor, run: Run, answer: str) -> str | None:
    own = own_thread(reader.person, "")
    is_own = run.thread is not None and run.thread.startswith(own)
    return run.thread.removeprefix(own) if run.thread and is_own and asks_back(run, answer) else None


def _flags(reader: Actor, from_hooks: dict[str, list[HookResult]]) -> list[HookResult]:
    if reader.is_ops:
        return [result for results in from_hooks.values() for result in results]
    on_answer = from_hooks.get(content_keys.HOOKS_ON_ANSWER, [])
    # Even a flag may quote an answer that another hook withheld.
    return on_answer if all(result.decision == "flag" for result in on_answer) else []
