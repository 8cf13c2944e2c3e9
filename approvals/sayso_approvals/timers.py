"""What time does to a pending approval: a reminder, escalation to a backup group, and expiry."""

from sayso.db import calls
from sayso.db.change import RunChange
from sayso.messages import Translator
from sayso.models.event import EventType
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


def expire_if_due(change: RunChange, approval: Approval) -> Approval:
    if approval.status is not ApprovalStatus.PENDING or change.now < approval.expires_at:
        return approval
    expired = lifecycle.close(change, approval, ApprovalStatus.EXPIRED)
    change.close_call(calls.get(change.tx, approval.call_id), CallStatus.EXPIRED, "Nobody decided in time.")
    return expired


def chase(change: RunChange, panel: Quorum, say: Translator) -> None:
    """Remind and escalate, where that is due."""
    about, replies = lifecycle.about(panel.approval), []
    for ask in panel.awaited:
        if ask.remind_at is not None and ask.remind_at <= change.now:
            asks.update(change.tx, ask, remind_at=None)
            change.record(EventType.APPROVAL_REMINDED, **about, approvers=ask.approvers)
            replies.append(cards.reminder(say, panel, ask))
        if ask.escalate_at is not None and ask.escalate_at <= change.now and ask.backup is None:
            replies += _escalate(change, panel, ask, say)
    cards.reply(change, panel, replies)


def _escalate(change: RunChange, panel: Quorum, ask: Ask, say: Translator) -> list[cards.Reply]:
    tx, approval, group = change.tx, panel.approval, panel.tenant.approvers.get(ask.approvers)
    if group is None or group.backup is None:
        asks.update(tx, ask, escalate_at=None)
        return []
    backup = panel.tenant.approvers[group.backup]
    asks.update(tx, ask, escalate_at=change.now, backup=group.backup)
    if all(each.approvers != group.backup for each in asks.of_approvals(tx, [approval.id])[approval.id]):
        asks.insert(
            tx,
            Ask(
                approval_id=approval.id,
                approvers=group.backup,
                channel=backup.channel,
                decides=False,
                asked_at=change.now,
            ),
        )
    about = lifecycle.about(approval)
    change.record(EventType.APPROVAL_ESCALATED, **about, approvers=ask.approvers, backup=group.backup)
    words = say("card_escalated", tool=approval.tool, role=group.role, backup=backup.role)
    return [cards.Reply(ask, f"escalated:{ask.approvers}:{change.now}", words)]
