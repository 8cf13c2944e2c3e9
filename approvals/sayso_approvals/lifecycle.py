"""Opening and closing an approval. Each happens in the same commit as the change to its call."""

import hashlib
from collections.abc import Sequence
from functools import partial

from sayso.config.model import Config, Tenant
from sayso.config.values import milliseconds
from sayso.db.transaction import Transaction
from sayso.jsondata import Json
from sayso.keys import new_id
from sayso.models.call import Call
from sayso.models.event import EventType
from sayso.models.job import Task
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus
from sayso.policy.rules import Ruling, groups_in
from sayso.tracing.spans import Span, report_wait
from sayso_approvals import asks, store
from sayso_approvals.asks import Ask
from sayso_approvals.store import Approval, ApprovalStatus


def request(tx: Transaction, state: RunState, config: Config, call: Call, ruling: Ruling) -> None:
    """While the call's precheck is being read, nobody is asked yet."""
    if ruling.approvers is None or call.digest is None:
        raise ValueError("Only a call that the gate asked about can be put to approvers.")
    tenant = config.tenants[call.tenant]
    approval = Approval(
        tenant=call.tenant,
        id=new_id("apr"),
        run_id=call.run_id,
        call_id=call.id,
        tool=call.tool,
        digest=call.digest,
        requester=state.run.person,
        approvers=ruling.groups[0],
        rule=ruling.rule,
        reason=ruling.reason,
        cause=ruling.cause,
        created_at=state.now,
        expires_at=_expiry(state, tenant, ruling.groups),
    )
    store.insert(tx, approval)
    if call.status is CallStatus.PENDING:
        put_to_approvers(tx, state, tenant, approval, call)


def put_to_approvers(
    tx: Transaction, state: RunState, tenant: Tenant, approval: Approval, call: Call
) -> Approval:
    """Open its present version to the votes of the call's groups. A new group restarts the expiry."""
    earlier = {ask.approvers: ask for ask in asks.of_approvals(tx, [approval.id])[approval.id]}
    joining = [name for name in groups_in(call.approvers) if not (name in earlier and earlier[name].decides)]
    for name in joining:
        _start_deciding(tx, state, tenant, approval, name, earlier.get(name))
    expires_at = _expiry(state, tenant, joining) if joining else approval.expires_at
    if approval.asked_at is None:
        state.record(
            EventType.APPROVAL_REQUESTED,
            **about(approval),
            approvers=call.approvers,
            rule=approval.rule,
            reason=approval.reason,
        )
    state.schedule(Task.TEND_APPROVAL, approval.call_id)
    return store.update(
        tx, approval, status=ApprovalStatus.PENDING, asked_at=state.now, expires_at=expires_at
    )


def next_digest(approval: Approval, call: Call) -> str:
    """Chained, so that editing a call back to what it was revives no decision made on the old version."""
    return hashlib.sha256(f"{approval.digest} {call.digest}".encode()).hexdigest()


def withdraw(tx: Transaction, state: RunState, call: Call) -> None:
    close(tx, state, store.for_call(tx, call.id), ApprovalStatus.WITHDRAWN)


def close(
    tx: Transaction,
    state: RunState,
    approval: Approval,
    status: ApprovalStatus,
    by: str | None = None,
    **details: Json,
) -> Approval:
    if approval.asked_at is not None:
        edited = bool(approval.edits) or None
        state.record(
            EventType.APPROVAL_DECIDED, **about(approval), status=status, by=by, edited=edited, **details
        )
        said = {"gen_ai.tool.call.id": approval.call_id, "sayso.approval.status": str(status)}
        tx.after_commit.append(
            partial(
                report_wait, state.run, Span(f"approval {approval.tool}", said), approval.asked_at, state.now
            )
        )
    return store.update(tx, approval, status=status, decided_by=by, closed_at=state.now)


def about(approval: Approval) -> dict[str, str]:
    """What each of its events says."""
    return {"approval": approval.id, "call": approval.call_id, "tool": approval.tool}


def _expiry(state: RunState, tenant: Tenant, groups: Sequence[str]) -> int:
    return state.now + min(milliseconds(tenant.approvers[name].expire_after) for name in groups)


def _start_deciding(
    tx: Transaction, state: RunState, tenant: Tenant, approval: Approval, name: str, earlier: Ask | None
) -> None:
    group = tenant.approvers[name]
    now, delay = state.now, group.escalation_delay
    ask = Ask(
        approval_id=approval.id,
        approvers=name,
        channel=earlier.channel if earlier else group.channel,
        decides=True,
        asked_at=now,
        remind_at=now + milliseconds(group.reminder_delay),
        escalate_at=now + milliseconds(delay) if delay else None,
    )
    if earlier:
        asks.update(tx, earlier, **vars(ask))
    else:
        asks.insert(tx, ask)
