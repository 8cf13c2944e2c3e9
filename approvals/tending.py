"""The task that keeps an approval's card true, and expires the approval on time."""

from approvals import cards, lifecycle, store
from approvals.store import Approval, ApprovalStatus
from sayso.ledger import calls, work
from sayso.ledger.change import RunChange, changing_run
from sayso.ledger.work import Lease
from sayso.runtime import Runtime
from sayso.states import CallStatus


def tend_approval(runtime: Runtime, lease: Lease) -> None:
    with (
        runtime.ledger.write(lease.tenant) as tx,
        changing_run(tx, calls.get(tx, lease.subject).run_id) as change,
    ):
        approval = expire_if_due(change, store.for_call(tx, lease.subject))
        cards.post(change, runtime.config, approval, calls.get(tx, approval.call_id))
        if approval.status is ApprovalStatus.PENDING:
            work.release(tx, lease, at=approval.expires_at, now=change.now)
        else:
            work.finish(tx, lease)


def expire_if_due(change: RunChange, approval: Approval) -> Approval:
    if approval.status is not ApprovalStatus.PENDING or change.now < approval.expires_at:
        return approval
    expired = lifecycle.close(change, approval, ApprovalStatus.EXPIRED)
    change.close_call(calls.get(change.tx, approval.call_id), CallStatus.EXPIRED, "Nobody decided in time.")
    return expired
