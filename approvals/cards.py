"""The Slack card for an approval, and the replies under it. Each group that is asked gets the same card."""

from approvals import layout, modals, wording
from approvals.asks import Ask
from approvals.layout import within
from approvals.panel import Panel
from approvals.store import ApprovalStatus
from approvals.tickets import Ticket
from approvals.views import ApprovalView
from sayso.jsondata import JsonObject
from sayso.ledger import outbox
from sayso.ledger.runs import Run
from sayso.ledger.scope import Tx
from sayso.messages import Voice
from sayso.slack import blocks
from sayso.slack.notices import askers_address, body_of
from sayso.times import moment

# Serialised sizes. The arguments get all that the other parts leave.
_GROUND_ROOM = 1200
_NOTE_ROOM = 500
_STANDING_ROOM = 700
_ROOM_FOR_THE_REST = 1000  # the arguments' title, a note on the cut, and the outbox's mark


def draw(say: Voice, tenant: str, view: ApprovalView) -> JsonObject:
    """A message's body."""
    title = say("card_title", tool=view.tool) if view.status.is_open else view.tool
    head = [blocks.header(title), blocks.plain_section(within(wording.action(say, view), _NOTE_ROOM))]
    grounds = [layout.fitted(part, _GROUND_ROOM) for part in wording.grounds(say, view)]
    changes = [layout.fitted(part, _GROUND_ROOM) for part in wording.state_changes(say, view)]
    rest = [
        *(block for each in (*grounds, *changes) for block in each.content),
        blocks.plain_context(within(wording.asked_by(say, view), _NOTE_ROOM)),
        blocks.plain_context(within(wording.why(say, view), _NOTE_ROOM)),
        blocks.plain_section(within("\n".join(wording.standing(say, view)), _STANDING_ROOM)),
    ]
    pending = view.status is ApprovalStatus.PENDING
    taken = [*head, *rest, *(_controls(say, tenant, view, is_whole=True) if pending else [])]
    room = blocks.MAX_MESSAGE_SIZE - blocks.serialised_size(taken) - _ROOM_FOR_THE_REST
    arguments = layout.fitted(wording.arguments(say, view), room)
    is_whole = all(each.is_whole for each in (arguments, *grounds))
    controls = _controls(say, tenant, view, is_whole=is_whole) if pending else []
    return body_of(title, [*head, *arguments.content, *rest, *controls])


def put(tx: Tx, say: Voice, run: Run, panel: Panel, card: JsonObject) -> None:
    """Post it for each group that has none yet, and bring the others up to date."""
    approval = panel.approval
    # In one order, so that two approvals for the same channels cannot deadlock.
    for key, ask in sorted({ask.card_key: ask for ask in panel.asks}.items()):
        if posted := outbox.get(tx, key):
            outbox.put(tx, key, posted.address, card, run_id=run.id)
            # Slack tells nobody of an update, and those whose votes were reset would not look again.
            is_stale = (
                posted.created_at < (approval.asked_at or 0) and approval.status is ApprovalStatus.PENDING
            )
            if is_stale and any(each.card_key == key for each in panel.awaited):
                reply(tx, ask, f"version:{approval.edits}", say("card_new_version", tool=approval.tool))
        elif address := outbox.Address(ask.channel) if ask.channel else askers_address(run):
            outbox.put(tx, key, address, card, run_id=run.id)


def remind(tx: Tx, say: Voice, panel: Panel, ask: Ask) -> None:
    approval, role = panel.approval, panel.need_of(ask, ()).role
    words = say("card_reminder", tool=approval.tool, role=role, when=wording.utc(moment(approval.expires_at)))
    reply(tx, ask, f"reminder:{ask.approvers}:{ask.asked_at}", words)


def reply(tx: Tx, ask: Ask, name: str, words: str) -> None:
    """Under the group's card. Only the configuration's names go in it."""
    outbox.put_reply(tx, f"{ask.card_key}:{name}", ask.card_key, body_of(words))


def _controls(say: Voice, tenant: str, view: ApprovalView, *, is_whole: bool) -> list[JsonObject]:
    ticket = str(Ticket(tenant, view.id, view.digest, is_whole))
    approve = blocks.button(say("card_approve"), "approve", ticket, "primary")
    reject = blocks.button(say("card_reject"), "reject", ticket, "danger")
    buttons, notes = [approve, reject, blocks.button(say("card_edit"), "edit", ticket)], []
    if not is_whole and modals.whole(say, tenant, view):
        notes = [blocks.plain_section(say("card_cut"))]
    elif not is_whole:
        buttons, notes = [reject], [blocks.plain_section(say("card_too_long"))]
    expiry = say("card_expires", when=blocks.date(view.expires_at.timestamp()))
    return [*notes, blocks.mrkdwn_context(f"{expiry} · {view.id}"), blocks.actions(*buttons)]
