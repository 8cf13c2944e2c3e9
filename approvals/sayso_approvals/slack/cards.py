"""The Slack card for an approval, and the replies under it. Each group that is asked gets the same card."""

from collections.abc import Iterable
from typing import NamedTuple

from sayso.db import outbox
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.models.run import Run
from sayso.models.run_state import RunState
from sayso.people import unlisted_user
from sayso.slack import blocks
from sayso.slack.notices import body_of
from sayso.times import moment
from sayso_approvals import places, wording
from sayso_approvals.models import ApprovalStatus, GroupRequest
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import layout, modals
from sayso_approvals.slack.layout import within
from sayso_approvals.slack.tickets import Ticket
from sayso_approvals.views import ApprovalView

_MOST_NAMED = 10
# Serialised sizes. The arguments get all that the other parts leave.
_GROUND_ROOM = 1200
_ROOM_FOR_GROUNDS = 3600
_NOTE_ROOM = 500
_STANDING_ROOM = 700
_ROOM_FOR_THE_REST = 1000  # the arguments' title, a note on the cut, and the outbox's mark


class Reply(NamedTuple):
    """It goes under a group's cards. Only the configuration's names go in it."""

    ask: GroupRequest
    name: str
    words: str


def draw(say: Translator, tenant_id: str, view: ApprovalView) -> JsonObject:
    """A message's body."""
    title = say("card_title", tool=view.tool) if view.status.is_open else view.tool
    head = [blocks.header(title), blocks.plain_section(within(wording.action(say, view), _NOTE_ROOM))]
    reasons, changed = wording.grounds(say, view), wording.state_changes(say, view)
    share = min(_GROUND_ROOM, _ROOM_FOR_GROUNDS // max(len(reasons) + len(changed), 1))
    grounds, changes = ([layout.fitted(part, share) for part in parts] for parts in (reasons, changed))
    rest = [
        *(block for each in (*grounds, *changes) for block in each.content),
        blocks.plain_context(within(wording.asked_by(say, view), _NOTE_ROOM)),
        blocks.plain_context(within(wording.why(say, view), _NOTE_ROOM)),
        blocks.plain_section(within("\n".join(wording.standing(say, view)), _STANDING_ROOM)),
        *_who_is_who(say, view),
    ]
    if view.status is ApprovalStatus.APPROVED:
        ticket = str(Ticket(tenant_id, view.id, view.digest, is_whole=False))
        rest.append(blocks.actions(blocks.button(say("incident_button"), "incident", ticket)))
    pending = view.status is ApprovalStatus.PENDING
    taken = [*head, *rest, *(_controls(say, tenant_id, view, is_whole=True) if pending else [])]
    room = blocks.MAX_MESSAGE_SIZE - blocks.serialised_size(taken) - _ROOM_FOR_THE_REST
    arguments = layout.fitted(wording.arguments(say, view), room)
    is_whole = all(each.is_whole for each in (arguments, *grounds))
    controls = _controls(say, tenant_id, view, is_whole=is_whole) if pending else []
    return body_of(title, [*head, *arguments.content, *rest, *controls])


def put(tx: Transaction, say: Translator, run: Run, panel: Quorum, card: JsonObject) -> None:
    """Post it for each group that has none yet, and bring the others up to date."""
    approval = panel.approval
    by_group = {ask: places.of_group(tx, run, panel, ask) for ask in panel.asks}
    awaited = {key for ask in panel.awaited for key in by_group[ask]}
    for key, address in _in_lock_order(by_group.values()):
        posted = outbox.get(tx, key)
        # Someone who joins the group later is not sent what has been decided.
        if posted or approval.status.is_open or any(key == ask.card_key for ask in panel.asks):
            outbox.put(tx, key, address, card, run_id=run.id)
        # Slack tells nobody of an update, and those whose votes were reset would not look again.
        is_stale = posted and posted.created_at < (approval.asked_at or 0)
        if is_stale and approval.status is ApprovalStatus.PENDING and key in awaited:
            words = say("card_new_version", tool=approval.tool)
            outbox.put_reply(tx, f"{key}:version:{approval.edits}", key, body_of(words))


def reminder(say: Translator, panel: Quorum, ask: GroupRequest) -> Reply:
    approval, role = panel.approval, panel.need_of(ask, ()).role
    words = say("card_reminder", tool=approval.tool, role=role, when=wording.utc(moment(approval.expires_at)))
    return Reply(ask, f"reminder:{ask.approvers}:{ask.asked_at}", words)


def reply(tx: Transaction, state: RunState, panel: Quorum, replies: Iterable[Reply]) -> None:
    """All of a transaction's replies at once, so that their lanes are locked in order."""
    placed = [(each, places.of_group(tx, state.run, panel, each.ask)) for each in replies]
    for key, _ in _in_lock_order(group for _, group in placed):
        for each, group in placed:
            if key in group:
                outbox.put_reply(tx, f"{key}:{each.name}", key, body_of(each.words))


def _in_lock_order(groups: Iterable[dict[str, outbox.Address]]) -> list[tuple[str, outbox.Address]]:
    """By lane, so that two approvals for the same places cannot deadlock."""
    merged = {key: address for group in groups for key, address in group.items()}
    return sorted(merged.items(), key=lambda place: place[1].lane)


def _who_is_who(say: Translator, view: ApprovalView) -> list[JsonObject]:
    """Sayso has no name for someone who is only in a user group. Slack shows theirs for a mention."""
    people = dict.fromkeys([view.requester, *(vote.person for vote in view.votes)])
    named = [
        say("card_who", person=blocks.escape(person), mention=blocks.user_mention(user))
        for person in people
        if (user := unlisted_user(person))
    ]
    return [blocks.mrkdwn_context(" · ".join(named[:_MOST_NAMED]))] if named else []


def _controls(say: Translator, tenant_id: str, view: ApprovalView, *, is_whole: bool) -> list[JsonObject]:
    ticket = str(Ticket(tenant_id, view.id, view.digest, is_whole))
    approve = blocks.button(say("card_approve"), "approve", ticket, "primary")
    reject = blocks.button(say("card_reject"), "reject", ticket, "danger")
    buttons, notes = [approve, reject, blocks.button(say("card_edit"), "edit", ticket)], []
    if not is_whole and modals.whole(say, tenant_id, view):
        notes = [blocks.plain_section(say("card_cut"))]
    elif not is_whole:
        buttons, notes = [reject], [blocks.plain_section(say("card_too_long"))]
    expiry = say("card_expires", when=blocks.date(view.expires_at.timestamp()))
    return [*notes, blocks.mrkdwn_context(f"{expiry} · {view.id}"), blocks.actions(*buttons)]
