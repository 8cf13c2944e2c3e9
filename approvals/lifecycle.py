"""Opening and closing an approval. Each happens in the same commit as the change to its call."""

from approvals import store
from approvals.store import Approval, ApprovalStatus
from sayso.config.model import Config
from sayso.config.values import milliseconds
from sayso.keys import new_id
from sayso.ledger import work
from sayso.ledger.calls import Call
from sayso.ledger.change import RunChange
from sayso.ledger.events import EventType
from sayso.ledger.work import Task
from sayso.policy.rules import Ruling


def request(change: RunChange, config: Config, call: Call, ruling: Ruling) -> None:
    if ruling.approvers is None or call.digest is None:
        raise ValueError("Only a call that the gate asked about can be put to approvers.")
    group = config.tenants[call.tenant].approvers[ruling.approvers]
    approval = Approval(
        tenant=call.tenant,
        id=new_id("apr"),
        run_id=call.run_id,
        call_id=call.id,
        tool=call.tool,
        digest=call.digest,
        requester=change.run.person,
        approvers=ruling.approvers,
        rule=ruling.rule,
        reason=ruling.reason,
        created_at=change.now,
        expires_at=change.now + milliseconds(group.expire_after),
    )
    store.insert(change.tx, approval)
    change.record(
        EventType.APPROVAL_REQUESTED,
        approval=approval.id,
        call=call.id,
        tool=call.tool,
        approvers=approval.approvers,
        rule=ruling.rule,
        reason=ruling.reason,
    )
    work.schedule(change.tx, Task.TEND_APPROVAL, call.id)


def withdraw(change: RunChange, call: Call) -> None:
    close(change, store.for_call(change.tx, call.id), ApprovalStatus.WITHDRAWN)


def close(change: RunChange, approval: Approval, status: ApprovalStatus, by: str | None = None) -> Approval:
    change.record(
        EventType.APPROVAL_DECIDED,
        approval=approval.id,
        call=approval.call_id,
        tool=approval.tool,
        status=status,
        by=by,
    )
    return store.update(change.tx, approval, status=status, decided_by=by, closed_at=change.now)
