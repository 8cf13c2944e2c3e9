"""A run as its readers see it: the person who asked, and `ops`."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from sayso.config.model import Config
from sayso.db import calls, contents, runs
from sayso.db.transaction import Transaction
from sayso.errors import NotFound
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.event import HookResult
from sayso.models.run import MICROS_PER_USD, Actor, Run
from sayso.models.states import CallStatus, Link, RunStatus, StopReason
from sayso.runtime import Runtime
from sayso.times import moment, optional_moment
from sayso_orchestrator.runs.memory import SHOWN, ShownFact, parse_shown
from sayso_orchestrator.runs.reports import Outcome, Report, covered_by, report_of, worst_setback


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
    planner_kind: Literal["workflow", "agent", "scripted"]
    config_version: str = Field(description="The configuration that judged its latest step.")
    parent_id: str | None = Field(description="The run that this one was started from.")
    link: Link | None = Field(description="Why it was.")
    successor_id: str | None = Field(
        description="Its fallback or the reply to it, else whom it handed off to."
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


class ReportedRun(RunView):
    report: Report = Field(description="The host's own account of what was done, whatever the answer claims.")


def visible_run(tx: Transaction, reader: Actor, run_id: str) -> Run:
    run = runs.get(tx, run_id)
    if run.person != reader.person and not reader.is_ops:
        raise NotFound("There is no such run.")
    return run


def view_of(runtime: Runtime, reader: Actor, run_id: str) -> ReportedRun:
    with runtime.ledger.read(reader.tenant_id) as tx:
        return with_reports(tx, runtime.config, reader, [visible_run(tx, reader, run_id)])[0]


def with_reports(tx: Transaction, config: Config, reader: Actor, shown: Sequence[Run]) -> list[ReportedRun]:
    return [
        ReportedRun(**dict(view), report=report_of(tx, config, run, unscreened=reader.is_ops))
        for run, view in zip(shown, views_of(tx, reader, shown), strict=True)
    ]


def views_of(tx: Transaction, reader: Actor, shown: Sequence[Run]) -> list[RunView]:
    ids = [run.id for run in shown]
    for_ops = [content_keys.WITHHELD_ANSWER] if reader.is_ops else []
    stored = contents.named(
        tx, ids, [content_keys.QUESTION, content_keys.ANSWER, content_keys.VERIFIED, SHOWN, *for_ops]
    )
    from_hooks = contents.hook_results_of(tx, ids)
    made: dict[str, list[Call]] = defaultdict(list)
    linked = runs.linked_to(tx, {run.root for run in shown})
    workers = {run.id: [run.id, *(member.id for member in runs.delegates(run, linked))] for run in shown}
    successors = {member.parent_id: member.id for member in linked if member.link is not Link.INVESTIGATION}
    roots = runs.by_ids(tx, {run.root_id for run in shown if run.root_id}) if linked else {}
    covered = {run.id: covered_by(run, [*roots.values(), *linked]) for run in shown}
    for call in calls.of_runs(tx, {member.id for group in covered.values() for member in group}):
        made[call.run_id].append(call)
    return [
        RunView.model_validate(
            {
                **vars(run),
                "input": stored.get((run.id, content_keys.QUESTION), {}).get("text"),
                "answer": stored.get((run.id, content_keys.ANSWER)) if run.finished else None,
                **stored.get((run.id, content_keys.VERIFIED), {"value": None, "citations": []}),
                "successor_id": successors.get(run.id),
                "steps": run.steps + run.lent_steps,
                "withheld_answer": stored.get((run.id, content_keys.WITHHELD_ANSWER)),
                "flags": _flags(reader, from_hooks[run.id]),
                "facts": [
                    fact for fact in parse_shown(stored.get((run.id, SHOWN))) if fact.is_for(reader.roles)
                ],
                "cost": (run.cost + run.lent_cost) / MICROS_PER_USD,
                "max_cost": run.max_cost / MICROS_PER_USD,
                "calls": [
                    {**vars(call), "closed_at": optional_moment(call.closed_at)}
                    for member in workers[run.id]
                    for call in made[member]
                ],
                "setback": worst_setback([call for member in covered[run.id] for call in made[member.id]]),
                "created_at": moment(run.created_at),
                "erased_at": optional_moment(run.erased_at),
                "finished_at": optional_moment(run.finished_at),
            }
        )
        for run in shown
    ]


def _flags(reader: Actor, from_hooks: dict[str, list[HookResult]]) -> list[HookResult]:
    if reader.is_ops:
        return [result for results in from_hooks.values() for result in results]
    on_answer = from_hooks.get(content_keys.HOOKS_ON_ANSWER, [])
    # Even a flag may quote an answer that another hook withheld.
    return on_answer if all(result.decision == "flag" for result in on_answer) else []
