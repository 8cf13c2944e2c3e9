"""Opening and closing an approval. Each happens in the same commit as the change to its call."""

import hashlib
from collections.abc import Sequence

from sayso.config.model import Config, Tenant
from sayso.config.values import milliseconds
from sayso.db import jobs
from sayso.db.change import RunChange
from sayso.jsondata import Json
from sayso.keys import new_id
from sayso.models.call import Call
from sayso.models.event import EventType
from sayso.models.job import Task
from sayso.models.states import CallStatus
from sayso.policy.rules import Ruling, groups_in
from sayso.tracing.runs import report_wait
from sayso.tracing.spans import Span
from sayso_approvals import asks, store
from sayso_approvals.asks import Ask
from sayso_approvals.store import Approval, ApprovalStatus


def request(change: RunChange, config: Config, call: Call, ruling: Ruling) -> None:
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
        requester=change.run.person,
        approvers=ruling.groups[0],
        rule=ruling.rule,
        reason=ruling.reason,
        cause=ruling.cause,
        created_at=change.now,
        expires_at=_expiry(change, tenant, ruling.groups),
    )
    store.insert(change.tx, approval)
    if call.status is CallStatus.PENDING:
        put_to_approvers(change, tenant, approval, call)


def put_to_approvers(change: RunChange, tenant: Tenant, approval: Approval, call: Call) -> Approval:
    """Open its present version to the votes of the call's groups. A new group restarts the expiry."""
    earlier = {ask.approvers: ask for ask in asks.of_approvals(change.tx, [approval.id])[approval.id]}
    joining = [name for name in groups_in(call.approvers) if not (name in earlier and earlier[name].decides)]
    for name in joining:
        _start_deciding(change, tenant, approval, name, earlier.get(name))
    expires_at = _expiry(change, tenant, joining) if joining else approval.expires_at
    if approval.asked_at is None:
        change.record(
            EventType.APPROVAL_REQUESTED,
            **about(approval),
            approvers=call.approvers,
            rule=approval.rule,
            reason=approval.reason,
        )
    jobs.schedule(change.tx, Task.TEND_APPROVAL, approval.call_id)
    return store.update(
        change.tx, approval, status=ApprovalStatus.PENDING, asked_at=change.now, expires_at=expires_at
    )


def next_digest(approval: Approval, call: Call) -> str:
    """Chained, so that editing a call back to what it was revives no decision made on the old version."""
    return hashlib.sha256(f"{approval.digest} {call.digest}".encode()).hexdigest()


def withdraw(change: RunChange, call: Call) -> None:
    close(change, store.for_call(change.tx, call.id), ApprovalStatus.WITHDRAWN)


def close(
    change: RunChange, approval: Approval, status: ApprovalStatus, by: str | None = None, **details: Json
) -> Approval:
    if approval.asked_at is not None:
        edited = bool(approval.edits) or None
        change.record(
            EventType.APPROVAL_DECIDED, **about(approval), status=status, by=by, edited=edited, **details
        )
        said = {"gen_ai.tool.call.id": approval.call_id, "sayso.approval.status": str(status)}
        report_wait(
            change.tx, change.run, Span(f"approval {approval.tool}", said), approval.asked_at, change.now
        )
    return store.update(change.tx, approval, status=status, decided_by=by, closed_at=change.now)


def about(approval: Approval) -> dict[str, str]:
    """What each of its events says."""
    return {"approval": approval.id, "call": approval.call_id, "tool": approval.tool}


def _expiry(change: RunChange, tenant: Tenant, groups: Sequence[str]) -> int:
    return change.now + min(milliseconds(tenant.approvers[name].expire_after) for name in groups)


def _start_deciding(
    change: RunChange, tenant: Tenant, approval: Approval, name: str, earlier: Ask | None
) -> None:
    group = tenant.approvers[name]
    now, delay = change.now, group.escalation_delay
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
        asks.update(change.tx, earlier, **vars(ask))
    else:
        asks.insert(change.tx, ask)
