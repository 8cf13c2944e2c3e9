"""What time does to a pending approval: a reminder, escalation to a backup group, and expiry."""

from sayso.db.transaction import Transaction
from sayso.messages import Translator
from sayso.models.event import EventType
from sayso.models.run_state import RunState
from sayso_approvals import store
from sayso_approvals.models import ApprovalStatus, GroupRequest, event_fields
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import cards


def next_due(panel: Quorum) -> int | None:
    if panel.approval.status is not ApprovalStatus.PENDING:
        return None
    return min([panel.approval.expires_at, *(at for ask in panel.awaited for at in ask.timers)])


def chase(tx: Transaction, state: RunState, panel: Quorum, say: Translator) -> None:
    """Remind and escalate, where that is due."""
    about, replies = event_fields(panel.approval), []
    for ask in panel.awaited:
        if ask.remind_at is not None and ask.remind_at <= state.now:
            store.update_request(tx, ask, remind_at=None)
            state.record(EventType.APPROVAL_REMINDED, **about, approvers=ask.approvers)
            replies.append(cards.reminder(say, panel, ask))
        if ask.escalate_at is not None and ask.escalate_at <= state.now and ask.backup is None:
            replies += _escalate(tx, state, panel, ask, say)
    cards.reply(tx, state, panel, replies)


def _escalate(
    tx: Transaction, state: RunState, panel: Quorum, ask: GroupRequest, say: Translator
) -> list[cards.Reply]:
    tx, approval, group = tx, panel.approval, panel.tenant.approvers.get(ask.approvers)
    if group is None or group.backup is None:
        store.update_request(tx, ask, escalate_at=None)
        return []
    backup = panel.tenant.approvers[group.backup]
    store.update_request(tx, ask, escalate_at=state.now, backup=group.backup)
    if all(each.approvers != group.backup for each in store.requests_of(tx, [approval.id])[approval.id]):
        store.insert_request(
            tx,
            GroupRequest(
                approval_id=approval.id,
                approvers=group.backup,
                channel=backup.channel,
                decides=False,
                asked_at=state.now,
            ),
        )
    about = event_fields(approval)
    state.record(EventType.APPROVAL_ESCALATED, **about, approvers=ask.approvers, backup=group.backup)
    words = say("card_escalated", tool=approval.tool, role=group.role, backup=backup.role)
    return [cards.Reply(ask, f"escalated:{ask.approvers}:{state.now}", words)]
