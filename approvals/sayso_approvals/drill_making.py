"""Background job that makes one drill, by copying and altering a call that its group has decided."""

import secrets
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import dropwhile
from typing import Any

from sayso.config.model import Tenant
from sayso.config.values import milliseconds
from sayso.db import Transaction, run_store, runs, scope, tables
from sayso.keys import new_id
from sayso.models import (
    DRILL,
    Call,
    CallStatus,
    Done,
    EventType,
    JobResult,
    Lease,
    Run,
    RunState,
    RunStatus,
    StopReason,
    content_keys,
)
from sayso.policy.stages import as_text, stages_in
from sayso.runtime import Runtime
from sayso_approvals import service, store
from sayso_approvals.fatigue import drills
from sayso_approvals.fatigue.alteration import Alteration, alter, with_value
from sayso_approvals.models import Approval, ApprovalStatus
from sayso_approvals.views import origins_left_out

# No name in a configuration file can begin with an @.
_NOBODY = "@drill"
_CHOSEN_AMONG = 20
# Retention could otherwise take the source before it can see the copy.
_RETENTION_MARGIN_MS = 60_000
_GROUNDS: tuple[content_keys.Keys[Any], ...] = (
    content_keys.hooks_on_call,
    content_keys.mismatch,
    content_keys.found_names,
)

_approval, _ask, _run = store.approvals.c, store.asks.c, tables.runs.c


def make_drill(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    """Put a drill to a group. If none of its past calls can be made plainly wrong, there is no drill."""
    occasion, _, group = lease.subject.partition(" ")
    tenant = runtime.config.tenants.get(lease.tenant_id)
    if tenant and tenant.fatigue and tenant.fatigue.drills and group in tenant.approvers:
        for number, source in enumerate(_sources(tx, tenant, group, store.get(tx, occasion))):
            if number == 0:  # it may be the only one. Waiting for a second lock could deadlock
                runs.get(tx, source.run_id, lock=True)
            if _copy(tx, tenant, group, source):
                break
    return Done()


def _sources(tx: Transaction, tenant: Tenant, group: str, occasion: Approval) -> Iterator[Approval]:
    """Yield calls that the group has approved or rejected lately, in its present channel, in random order."""
    query = (
        scope.select_real(store.approvals)
        .join(store.asks)
        .join(tables.runs)
        .where(
            _ask.approvers == group,
            _ask.channel.is_not_distinct_from(tenant.approvers[group].channel),
            _ask.decides | _approval.stages.contains(group, autoescape=True),  # or its stage has passed
            _approval.status.in_([ApprovalStatus.APPROVED, ApprovalStatus.REJECTED]),
            _approval.closed_at <= occasion.asked_at,
            _approval.edits == 0,  # an edited call differs from its question already
            _approval.tool.in_(tenant.tools),
            _run.erased_at.is_(None),
            _run.archive.is_(None),
        )
    )
    if tenant.retention is not None:
        oldest = tables.NOW - milliseconds(tenant.retention) + _RETENTION_MARGIN_MS
        query = query.where(_run.finished_at.is_(None) | (_run.finished_at > oldest))
    rows = tx.run(query.order_by(_approval.closed_at.desc()).limit(_CHOSEN_AMONG)).all()
    for row in secrets.SystemRandom().sample(rows, len(rows)):
        yield Approval(**row._mapping)


def _copy(tx: Transaction, tenant: Tenant, group: str, source: Approval) -> bool:
    # With this lock held until commit, an erasure of the source either came first or will find the copy.
    if (
        not runs.try_lock(tx, source.run_id)
        or not (past := run_store.load(tx, source.run_id)).run.has_content
    ):
        return False
    original = past.call(source.call_id)
    altered = alter(past.arguments(original), past.question, tenant.tools[source.tool].fixed)
    if altered is None:
        return False
    run_store.insert(tx, started := _new_run(past, source))
    with run_store.locked(tx, started.run.id) as state:
        call = _add_call(state, past, original, altered, _stages_from(group, source))
        approval = replace(
            source,
            id=new_id("apr"),
            run_id=call.run_id,
            call_id=call.id,
            digest=call.digest or "",
            approvers=group,
            created_at=state.now,
            status=ApprovalStatus.CHECKING,
            asked_at=None,
            stages=call.approvers,
            decided_by=None,
            closed_at=None,
            is_drill=True,
        )
        store.insert(tx, approval)
        service.put_to_approvers(tx, state, tenant, approval, call)
    return True


def _stages_from(group: str, source: Approval) -> str:
    """Keep the stages after the group's, so that the card looks the same. The first vote ends it sooner."""
    _, *later = list(dropwhile(lambda stage: group not in stage, stages_in(source.stages))) or [[group]]
    return as_text([[group], *later])


def _new_run(past: RunState, source: Approval) -> RunState:
    """Return a run that is finished already, so that it never has a step."""
    same = ("tenant", "planner_kind", "planner", "config_version", "request_digest", "private", "secret")
    run = Run(
        **{name: getattr(past.run, name) for name in same},
        id=new_id("run"),
        person=_NOBODY,
        thread=None,
        reply_to=None,
        request_key=None,
        max_steps=past.run.max_steps,
        max_repeats=past.run.max_repeats,
        max_cost=0,
        time_left=0,
        created_at=past.now,
        finished_at=past.now,
        status=RunStatus.FINISHED,
        stop_reason=StopReason.CANCELLED,
        drill_of=past.run.id,
    )
    state = RunState(run, past.now)
    digest = state.keep_for_trail(content_keys.QUESTION, past[content_keys.QUESTION])
    state.record(EventType.DRILL, of_run=past.run.id, of_approval=source.id, question_digest=digest)
    state.inherit(past, content_keys.HOOKS_ON_QUESTION, content_keys.HOOKS_ON_THREAD)
    return state


def _add_call(state: RunState, past: RunState, original: Call, altered: Alteration, stages: str) -> Call:
    """Add the altered call, with the grounds that the original's card had."""
    call = Call(
        **{name: getattr(original, name) for name in ("tenant", "tool", "source", "effect", "rule", "doubt")},
        id=new_id("call"),
        run_id=state.run.id,
        step=1,
        position=0,
        status=CallStatus.PENDING,
        created_at=state.now,
        verdict=DRILL,
        approvers=stages,
        digest=secrets.token_hex(32),
    )
    state.add_call(call)
    digest = state.keep_for_trail(content_keys.arguments(call.id), altered.arguments)
    if judged := past.get(content_keys.with_defaults(original.id)):  # the card's total and names rest on it
        state.keep(content_keys.with_defaults(call.id), with_value(judged, altered.place, altered.change.now))
    state.keep(drills.CHANGE, asdict(altered.change))
    for key in _GROUNDS:
        if key(original.id) in past:
            state.keep(key(call.id), past[key(original.id)])
    if origins := past.get(content_keys.origins(original.id)):
        # Nothing vouches for the altered value, and to say that something does would be unfair.
        kept = [origin for origin in origins if origin["path"] != altered.change.path]
        total = len(kept) + origins_left_out(origins)
        state.keep(content_keys.origins(call.id), [{**origin, "total": total} for origin in kept])
    if shown := past.get(content_keys.shown_state(original.id)):
        shown = shown.copy()
        shown["read_at"] = state.now
        state.keep(content_keys.shown_state(call.id), shown)
    about = {"call": call.id, "tool": call.tool, "step": call.step}
    state.record(EventType.CALL_PROPOSED, **about, verdict=DRILL, arguments_digest=digest)
    return call
