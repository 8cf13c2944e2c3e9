"""The one task of an approval. It opens it after its precheck, keeps its timers, and keeps its cards true.

Whatever changes the approval or its call schedules this again, so a card that was drawn from a state
which has just passed is drawn once more.
"""

from functools import partial

from structlog.contextvars import bind_contextvars

from sayso.config.model import Tenant
from sayso.db import jobs, run_store, runs
from sayso.db.transaction import Transaction
from sayso.messages import Translator, translator_for
from sayso.models.job import Done, JobResult, Lease, WaitFor
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus
from sayso.policy.rules import groups_in
from sayso.queue.leases import Handler
from sayso.runtime import Runtime
from sayso_approvals import service, store, timers
from sayso_approvals.models import Approval, ApprovalStatus, next_digest
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import cards
from sayso_approvals.views import views_of


def tend_approval(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult | Handler:
    """Bring an approval up to date. This is an eager task, so it waits for a lock only in a later commit."""
    run_id = store.for_call(tx, lease.subject).run_id
    tend = partial(_tend, runtime, run_id)
    return tend(lease, tx) if runs.try_lock(tx, run_id) else tend


def _tend(runtime: Runtime, run_id: str, lease: Lease, tx: Transaction) -> JobResult:
    config = runtime.config
    tenant, say = config.tenants.get(lease.tenant_id) or Tenant(), translator_for(config, lease.tenant_id)
    bind_contextvars(run_id=run_id)
    # Under the run's lock, the card shows the approval and its call as of one moment.
    with run_store.locked(tx, run_id) as state:
        panel = _advance(tx, state, tenant, say, store.for_call(tx, lease.subject))
    if config.slack and lease.tenant_id in config.tenants and panel.asks:
        (view,) = views_of(tx, tenant, [panel])
        cards.put(tx, say, state.run, panel, cards.draw(say, lease.tenant_id, view))
    due_at = timers.next_due(panel)
    return Done() if due_at is None else WaitFor(max(due_at - tx.now(), 0) / 1000)


def _advance(tx: Transaction, state: RunState, tenant: Tenant, say: Translator, approval: Approval) -> Quorum:
    if approval.status is ApprovalStatus.CHECKING:
        approval = _follow_precheck(tx, state, tenant, approval)
    approval = service.expire_if_due(tx, state, approval)
    if approval.status is ApprovalStatus.PENDING:
        timers.chase(tx, state, Quorum.of(tx, tenant, approval), say)
    return Quorum.of(tx, tenant, approval)


def _follow_precheck(tx: Transaction, state: RunState, tenant: Tenant, approval: Approval) -> Approval:
    call = state.call(approval.call_id)
    if not call.status.is_open:
        return service.close(tx, state, approval, ApprovalStatus.WITHDRAWN)
    if jobs.exists(tx, call.task, call.id):  # a tool worker has yet to read for it
        return approval
    if any(group not in tenant.approvers for group in groups_in(call.approvers)):
        state.close_call(call, CallStatus.DENIED, "Policy changed, and there is nobody to approve this call.")
        return service.close(tx, state, approval, ApprovalStatus.WITHDRAWN)
    state.move_call(call, CallStatus.PENDING)
    if approval.edits:
        # The editor has been given a digest, but has not seen this state.
        approval = store.update(tx, approval, digest=next_digest(approval, call))
    return service.put_to_approvers(tx, state, tenant, approval, call)
