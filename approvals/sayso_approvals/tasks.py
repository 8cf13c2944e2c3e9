"""Background job for one approval: opens it after its precheck, runs its timers and updates its cards.

A change to the approval or its call marks the cards stale, by scheduling this job. They are drawn in the
commit that begins their delivery.
"""

from functools import partial

from structlog.contextvars import bind_contextvars

from sayso import grants
from sayso.config.model import Config, Tenant
from sayso.db import Transaction, jobs, runs
from sayso.messages import Translator, translator_for
from sayso.models import CallStatus, Done, EventType, JobResult, Lease, RunState, WaitFor
from sayso.policy.stages import groups_in
from sayso.queue.leases import Handler
from sayso.runtime import Runtime
from sayso_approvals import service, store
from sayso_approvals.models import Approval, ApprovalStatus, GroupRequest
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import batch_posts, cards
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
    with runtime.runs.locked(tx, run_id) as state:
        quorum = _advance(tx, state, config, tenant, say, store.for_call(tx, lease.subject))
    if config.slack and lease.tenant_id in config.tenants and quorum.requests:
        if batch_posts.is_early(state, quorum):
            return WaitFor(batch_posts.GATHERING_MS / 1000)
        (view,) = views_of(tx, tenant, [quorum])
        cards.put(tx, say, state, quorum, cards.draw(say, lease.tenant_id, view))
    due_at = _next_due(quorum)
    return Done() if due_at is None else WaitFor(max(due_at - tx.now(), 0) / 1000)


def _advance(
    tx: Transaction, state: RunState, config: Config, tenant: Tenant, say: Translator, approval: Approval
) -> Quorum:
    if approval.status is ApprovalStatus.CHECKING:
        approval = _follow_precheck(tx, state, config, tenant, approval)
    approval = service.expire_if_due(tx, state, approval)
    if approval.status is ApprovalStatus.PENDING:
        quorum = service.follow_stages(tx, state, Quorum.of(tx, tenant, approval))
        _remind_and_escalate(tx, state, quorum, say)
        approval = quorum.approval
    return Quorum.of(tx, tenant, approval)


def _follow_precheck(
    tx: Transaction, state: RunState, config: Config, tenant: Tenant, approval: Approval
) -> Approval:
    call = state.call(approval.call_id)
    if not call.status.is_open:
        return service.close(tx, state, approval, ApprovalStatus.WITHDRAWN)
    if jobs.exists(tx, call.task, call.id):  # a tool worker has yet to read for it
        return approval
    if any(group not in tenant.approvers for group in groups_in(call.approvers)):
        state.close_call(call, CallStatus.DENIED, "Policy changed, and there is nobody to approve this call.")
        return service.close(tx, state, approval, ApprovalStatus.WITHDRAWN)
    if grants.use_after_precheck(tx, state, config, call):
        return service.close(tx, state, approval, ApprovalStatus.WITHDRAWN)
    state.move_call(call, CallStatus.PENDING)
    if approval.edits:
        # The editor has been given a digest, but has not seen this state.
        approval = store.update(tx, approval, digest=approval.next_digest(call))
    return service.put_to_approvers(tx, state, tenant, approval, call)


def _next_due(quorum: Quorum) -> int | None:
    if quorum.approval.status is not ApprovalStatus.PENDING:
        return None
    timers = [at for request in quorum.awaited for at in request.timers]
    # A delegate gets the card when their cover begins, and loses it when the cover ends.
    changes = [cover.ends_at if cover.has_begun else cover.starts_at for cover in quorum.awaited_covers]
    return min([quorum.approval.expires_at, *timers, *changes])


def _remind_and_escalate(tx: Transaction, state: RunState, quorum: Quorum, say: Translator) -> None:
    about, replies = quorum.approval.event_fields, []
    for request in quorum.awaited:
        if request.remind_at is not None and request.remind_at <= state.now:
            store.update_request(tx, request, remind_at=None)
            state.record(EventType.APPROVAL_REMINDED, **about, approvers=request.approvers)
            replies.append(cards.reminder(say, quorum, request))
        if request.escalate_at is not None and request.escalate_at <= state.now and request.backup is None:
            replies += _escalate(tx, state, quorum, request, say)
    cards.put_replies(tx, state, quorum, replies)


def _escalate(
    tx: Transaction, state: RunState, quorum: Quorum, request: GroupRequest, say: Translator
) -> list[cards.Reply]:
    approval, group = quorum.approval, quorum.tenant.approvers.get(request.approvers)
    # A backup group may never have been shown the call that a drill copies.
    if group is None or group.backup is None or approval.is_drill:
        store.update_request(tx, request, escalate_at=None)
        return []
    backup = quorum.tenant.approvers[group.backup]
    store.update_request(tx, request, escalate_at=state.now, backup=group.backup)
    if all(other.approvers != group.backup for other in store.requests_of(tx, [approval.id])[approval.id]):
        batch = request.batch and f"{request.batch}-{group.backup}"
        stand_in = GroupRequest(
            approval.id, group.backup, backup.channel, decides=False, asked_at=state.now, batch=batch
        )
        store.insert_request(tx, stand_in)
    about = approval.event_fields
    state.record(EventType.APPROVAL_ESCALATED, **about, approvers=request.approvers, backup=group.backup)
    if request.batch:
        words = say("batch_escalated", role=group.role, backup=backup.role)
        return [cards.Reply(request, f"escalated:{request.approvers}", words)]
    words = say("card_escalated", tool=approval.tool, role=group.role, backup=backup.role)
    return [cards.Reply(request, f"escalated:{request.approvers}:{state.now}", words)]
