"""The one task of an approval. It opens it after its precheck, keeps its timers, and keeps its cards true.

Whatever changes the approval or its call schedules this again, so a card that was drawn from a state
which has just passed is drawn once more.
"""

from structlog.contextvars import bind_contextvars

from sayso.config.model import Tenant
from sayso.db import calls, jobs, runs
from sayso.db.change import RunChange, changing_run
from sayso.messages import Translator, translator_for
from sayso.models.job import Lease
from sayso.models.states import CallStatus
from sayso.policy.rules import groups_in
from sayso.runtime import Runtime
from sayso_approvals import lifecycle, store, timers
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import cards
from sayso_approvals.store import Approval, ApprovalStatus
from sayso_approvals.views import views_of


def tend_approval(runtime: Runtime, lease: Lease) -> None:
    config, ledger = runtime.config, runtime.ledger
    tenant, say = config.tenants.get(lease.tenant_id) or Tenant(), translator_for(config, lease.tenant_id)
    with ledger.read(lease.tenant_id) as tx:
        panel = Quorum.of(tx, tenant, store.for_call(tx, lease.subject))
    due_at, run_id = timers.next_due(panel), panel.approval.run_id
    bind_contextvars(run_id=run_id)
    if panel.approval.status is ApprovalStatus.CHECKING or (due_at and due_at <= lease.claimed_at):
        with ledger.write(lease.tenant_id) as tx, changing_run(tx, run_id) as change:
            panel = _advance(change, tenant, say, store.for_call(tx, lease.subject))
    card = None
    if config.slack and lease.tenant_id in config.tenants and panel.asks:
        with ledger.read(lease.tenant_id) as tx:
            (view,) = views_of(tx, tenant, [panel])
        card = cards.draw(say, lease.tenant_id, view)
    with ledger.write(lease.tenant_id) as tx:
        if card:
            run, _ = runs.lock(tx, run_id)  # as everyone does before the run's outbox rows
            if run.erased_at is not None:  # perhaps since the card was drawn
                card = cards.draw(say, lease.tenant_id, views_of(tx, tenant, [panel])[0])
            cards.put(tx, say, run, panel, card)
        if (due_at := timers.next_due(panel)) is None:
            jobs.finish(tx, lease)
        else:
            jobs.defer(tx, lease, max(due_at - tx.now(), 0) / 1000)


def _advance(change: RunChange, tenant: Tenant, say: Translator, approval: Approval) -> Quorum:
    if approval.status is ApprovalStatus.CHECKING:
        approval = _follow_precheck(change, tenant, approval)
    approval = timers.expire_if_due(change, approval)
    if approval.status is ApprovalStatus.PENDING:
        timers.chase(change, Quorum.of(change.tx, tenant, approval), say)
    return Quorum.of(change.tx, tenant, approval)


def _follow_precheck(change: RunChange, tenant: Tenant, approval: Approval) -> Approval:
    call = calls.get(change.tx, approval.call_id)
    if not call.status.is_open:
        return lifecycle.close(change, approval, ApprovalStatus.WITHDRAWN)
    if jobs.exists(change.tx, call.task, call.id):  # a tool worker has yet to read for it
        return approval
    if any(group not in tenant.approvers for group in groups_in(call.approvers)):
        change.close_call(
            call, CallStatus.DENIED, "Policy changed, and there is nobody to approve this call."
        )
        return lifecycle.close(change, approval, ApprovalStatus.WITHDRAWN)
    change.move_call(call, CallStatus.PENDING)
    if approval.edits:
        # The editor has been given a digest, but has not seen this state.
        approval = store.update(change.tx, approval, digest=lifecycle.next_digest(approval, call))
    return lifecycle.put_to_approvers(change, tenant, approval, call)
