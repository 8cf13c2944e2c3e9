"""What time does to a pending approval: a reminder, escalation to a backup group, and expiry."""

from sayso.db.transaction import Transaction
from sayso.messages import Translator
from sayso.models.event import EventType
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus
from sayso_approvals import asks, lifecycle
from sayso_approvals.asks import Ask
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import cards
from sayso_approvals.store import Approval, ApprovalStatus


def next_due(panel: Quorum) -> int | None:
    if panel.approval.status is not ApprovalStatus.PENDING:
        return None
    return min([panel.approval.expires_at, *(at for ask in panel.awaited for at in ask.timers)])


def expire_if_due(tx: Transaction, state: RunState, approval: Approval) -> Approval:
    if approval.status is not ApprovalStatus.PENDING or state.now < approval.expires_at:
        return approval
    expired = lifecycle.close(tx, state, approval, ApprovalStatus.EXPIRED)
    state.close_call(state.call(approval.call_id), CallStatus.EXPIRED, "Nobody decided in time.")
    return expired


def chase(tx: Transaction, state: RunState, panel: Quorum, say: Translator) -> None:
    """Remind and escalate, where that is due."""
    about, replies = lifecycle.about(panel.approval), []
    for ask in panel.awaited:
        if ask.remind_at is not None and ask.remind_at <= state.now:
            asks.update(tx, ask, remind_at=None)
            state.record(EventType.APPROVAL_REMINDED, **about, approvers=ask.approvers)
            replies.append(cards.reminder(say, panel, ask))
        if ask.escalate_at is not None and ask.escalate_at <= state.now and ask.backup is None:
            replies += _escalate(tx, state, panel, ask, say)
    cards.reply(tx, state, panel, replies)


def _escalate(
    tx: Transaction, state: RunState, panel: Quorum, ask: Ask, say: Translator
) -> list[cards.Reply]:
    tx, approval, group = tx, panel.approval, panel.tenant.approvers.get(ask.approvers)
    if group is None or group.backup is None:
        asks.update(tx, ask, escalate_at=None)
        return []
    backup = panel.tenant.approvers[group.backup]
    asks.update(tx, ask, escalate_at=state.now, backup=group.backup)
    if all(each.approvers != group.backup for each in asks.of_approvals(tx, [approval.id])[approval.id]):
        asks.insert(
            tx,
            Ask(
                approval_id=approval.id,
                approvers=group.backup,
                channel=backup.channel,
                decides=False,
                asked_at=state.now,
            ),
        )
    about = lifecycle.about(approval)
    state.record(EventType.APPROVAL_ESCALATED, **about, approvers=ask.approvers, backup=group.backup)
    words = say("card_escalated", tool=approval.tool, role=group.role, backup=backup.role)
    return [cards.Reply(ask, f"escalated:{ask.approvers}:{state.now}", words)]
