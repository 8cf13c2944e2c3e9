"""Draws the Slack card for an approval, and puts it and its replies where each group will see them."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sayso.db import Transaction, memberships, outbox
from sayso.db.outbox import Address
from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.models import Run, RunState
from sayso.people import slack_user_of, slack_users_with, unlisted_user
from sayso.slack import blocks
from sayso.slack.notices import askers_address, body_of, is_direct
from sayso.times import moment
from sayso_approvals import wording
from sayso_approvals.layout import title_of
from sayso_approvals.models import ApprovalStatus, GroupRequest
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import grants
from sayso_approvals.slack.batch_posts import SharedCards, alone_key
from sayso_approvals.slack.modals import Modals, Ticket, expanded, fits, within
from sayso_approvals.views import ApprovalView

_MOST_NAMED = 10
# Serialised sizes. The arguments get all that the other parts leave.
_GROUND_ROOM = 1200
_ROOM_FOR_GROUNDS = 3600
_NOTE_ROOM = 500
_STANDING_ROOM = 700
_ROOM_FOR_THE_REST = 1000  # the arguments' title, a note on the cut, and the outbox's mark


class Reply(NamedTuple):
    """A message that goes under a group's cards. Only the configuration's names go in it."""

    request: GroupRequest
    name: str
    words: str


def draw(say: Translator, tenant_id: str, view: ApprovalView) -> JsonObject:
    """Return the card's body. A card that is cut can approve only if a modal can show it whole."""
    title, total = _title(say, view), [within(line, _NOTE_ROOM) for line in wording.total(say, view)]
    head = [
        blocks.header(title),
        *(blocks.mrkdwn_section(f"*{blocks.escape(line)}*") for line in total),
        blocks.plain_section(within(wording.action(say, view), _NOTE_ROOM)),
    ]
    grounds, changes = wording.grounds(say, view), wording.state_changes(say, view)
    share = min(_GROUND_ROOM, _ROOM_FOR_GROUNDS // max(len(grounds) + len(changes), 1))
    rest = [
        *_fitted([*grounds, *changes], share),
        blocks.plain_context(within(wording.asked_by(say, view), _NOTE_ROOM)),
        blocks.plain_context(within(wording.why(say, view), _NOTE_ROOM)),
        blocks.plain_section(within("\n".join(wording.standing(say, view)), _STANDING_ROOM)),
        *_who_is_who(say, view),
    ]
    if view.status is ApprovalStatus.APPROVED:
        ticket = str(Ticket(tenant_id, view.id, view.digest, is_whole=False))
        revoke = (
            [grants.revoke_button(say, tenant_id, view.grant.id)]
            if view.grant and not view.grant.revoked_by
            else []
        )
        rest.append(blocks.actions(blocks.button(say("incident_button"), "incident", ticket), *revoke))
    taken = [*head, *rest, *_controls(say, tenant_id, view, is_whole=True)]
    room = blocks.MAX_MESSAGE_SIZE - blocks.serialised_size(taken) - _ROOM_FOR_THE_REST
    arguments = wording.arguments(say, view)
    is_whole = fits(arguments.text, room) and all(fits(part.text, share) for part in grounds)
    controls = _controls(say, tenant_id, view, is_whole=is_whole)
    return body_of(title, [*head, *_fitted([arguments], room), *rest, *controls])


def put(tx: Transaction, say: Translator, state: RunState, quorum: Quorum, card: JsonObject) -> None:
    """Post the card for each group that has none yet, and bring the others up to date."""
    approval, run, shared = quorum.approval, state.run, SharedCards(tx, say, state, quorum, card)
    by_group = {request: places_of(tx, run, quorum, request) for request in quorum.requests}
    awaited = {key: request for request in quorum.awaited for key in by_group[request]}
    title = title_of(approval.tool, quorum.tenant.tools.get(approval.tool))
    batches = {key: request.batch for request, places in by_group.items() for key in places}
    former = _former_places(tx, quorum, batches.keys())
    for key, address in _in_lock_order([*by_group.values(), former]):
        if key in former:
            outbox.put(tx, key, address, body_of(say("card_no_longer_yours")))
            continue
        posted = outbox.get(tx, key)
        # Someone who joins the group later is not sent what has been decided.
        if not (posted or approval.status.is_open or any(key == each.card_key for each in quorum.requests)):
            continue
        if batch := batches[key]:
            shared.put(batch, key, address, is_posted=posted is not None)
            continue
        outbox.put(tx, key, address, card, run_id=run.id)
        # Slack tells nobody of an update, and those whose votes were reset would not look again.
        if not (posted and approval.status is ApprovalStatus.PENDING and key in awaited):
            continue
        request = awaited[key]
        if quorum.stage > 1 and posted.created_at < request.asked_at:
            words = say("card_next_stage", tool=title, role=quorum.need_of(request).role)
            outbox.put_reply(tx, f"{key}:stage:{request.asked_at}", key, body_of(words))
        elif posted.created_at < (approval.asked_at or 0):
            words = say("card_new_version", tool=title)
            outbox.put_reply(tx, f"{key}:version:{approval.edits}", key, body_of(words))


def reminder(say: Translator, quorum: Quorum, request: GroupRequest) -> Reply:
    approval, role = quorum.approval, quorum.need_of(request).role
    if request.batch:  # each of its calls puts the same reply, which is sent once
        return Reply(request, f"reminder:{request.approvers}", say("batch_reminder", role=role))
    title = title_of(approval.tool, quorum.tenant.tools.get(approval.tool))
    words = say("card_reminder", tool=title, role=role, when=say.time(moment(approval.expires_at)))
    return Reply(request, f"reminder:{request.approvers}:{request.asked_at}", words)


def put_replies(tx: Transaction, state: RunState, quorum: Quorum, replies: Iterable[Reply]) -> None:
    """Put all of a transaction's replies at once, so that their lanes are locked in order."""
    placed = [(reply, places_of(tx, state.run, quorum, reply.request)) for reply in replies]
    for key, _ in _in_lock_order(group for _, group in placed):
        for reply, group in placed:
            if key in group:
                outbox.put_reply(tx, f"{key}:{reply.name}", key, body_of(reply.words))


def _title(say: Translator, view: ApprovalView) -> str:
    if not view.status.is_open:
        return view.card.title
    is_labelled = view.card.title != view.tool
    return say("card_title_labelled" if is_labelled else "card_title", label=view.card.title, tool=view.tool)


def _in_lock_order(groups: Iterable[dict[str, outbox.Address]]) -> list[tuple[str, outbox.Address]]:
    """Sort cards by lane, so that two approvals for the same places cannot deadlock."""
    merged = {key: address for group in groups for key, address in group.items()}
    return sorted(merged.items(), key=lambda place: place[1].lane)


def _who_is_who(say: Translator, view: ApprovalView) -> list[JsonObject]:
    """Mention those who are known only through a user group, so that Slack shows their names."""
    people = dict.fromkeys([view.requester, *(vote.person for vote in view.votes)])
    named = [
        say("card_who", person=blocks.escape(person), mention=blocks.user_mention(user))
        for person in people
        if (user := unlisted_user(person))
    ]
    return [blocks.mrkdwn_context(" · ".join(named[:_MOST_NAMED]))] if named else []


def _controls(say: Translator, tenant_id: str, view: ApprovalView, *, is_whole: bool) -> list[JsonObject]:
    if view.status is not ApprovalStatus.PENDING:
        return []
    ticket = str(Ticket(tenant_id, view.id, view.digest, is_whole))
    approve = blocks.button(say("card_approve"), "approve", ticket, "primary")
    reject = blocks.button(say("card_reject"), "reject", ticket, "danger")
    buttons, notes = [approve, reject], []
    if view.editable != []:
        buttons.append(blocks.button(say("card_edit"), "edit", ticket))
    if view.grant_limits:
        buttons.append(blocks.button(say("grant_button"), grants.OFFER, ticket))
    if wording.is_reworded(say, view):
        buttons.append(blocks.button(say("card_exact"), "exact", ticket))
    if not is_whole and Modals(say, tenant_id, view).whole():
        notes = [blocks.plain_section(say("card_cut"))]
    elif not is_whole:
        buttons, notes = [reject], [blocks.plain_section(say("card_too_long"))]
    expiry = say("card_expires", when=blocks.date(view.expires_at.timestamp()))
    return [*notes, blocks.mrkdwn_context(f"{expiry} · {view.id}"), blocks.actions(*buttons)]


# Every change is an edit of every card, and Slack allows the whole app 50 edits a minute.
_MOST_DIRECT_CARDS = 10


def places_of(tx: Transaction, run: Run, quorum: Quorum, request: GroupRequest) -> dict[str, Address]:
    """Return where a group's cards go, by their keys in the outbox. A delegate gets a direct message."""
    tenant = quorum.tenant
    delegates = [cover.delegate for cover in quorum.covers_for(request) if cover.has_begun and tenant.slack]
    users = sorted({user for name in delegates if (user := slack_user_of(tenant, name))})
    direct = {request.card_key + user: Address(user) for user in users[:_MOST_DIRECT_CARDS]}
    return _own_places_of(tx, run, quorum, request) | direct


def _former_places(tx: Transaction, quorum: Quorum, present: Collection[str]) -> dict[str, Address]:
    """Return the direct cards of people who are no longer sent one, such as a delegate after the cover.

    They may not read what changes from now on, and a card that stood still would mislead them.
    """
    sent = outbox.addresses_in_run(tx, quorum.approval.run_id)
    direct = {request.card_key + to.channel for request in quorum.requests for to in sent.values()}
    former = [key for key in direct & sent.keys() if key not in present]
    # A user group's list lapses while Slack cannot be asked. Its members keep their cards meanwhile.
    roles = {need.role for need in quorum.needs}
    groups = [group for group, given in quorum.tenant.user_groups.items() if roles.intersection(given)]
    if former and groups:
        members = memberships.last_known_members_of(tx, groups)
        former = [key for key in former if sent[key].channel not in members]
    opened_alone = [alone_key(key, quorum.approval.id) for key in former]
    return {key: sent[key] for key in (*former, *opened_alone) if key in sent}


def _own_places_of(tx: Transaction, run: Run, quorum: Quorum, request: GroupRequest) -> dict[str, Address]:
    """Return where the cards for a group's own members go.

    A group with no channel gets its card where the question was asked. If only the asker can see that
    place, or it is not in Slack at all, each member also gets one as a direct message.
    """
    if request.channel:
        return {request.card_key: Address(request.channel)}
    tenant, posted = quorum.tenant, outbox.get(tx, request.card_key)
    asked_in = posted.address if posted else askers_address(run)
    places = {request.card_key: asked_in} if asked_in else {}
    group = tenant.approvers.get(request.approvers)
    if group is None or tenant.slack is None or (asked_in and not is_direct(asked_in.channel)):
        return places
    members = slack_users_with(tx, tenant, group.role)
    if asked_in or not group.allow_requester:
        members -= {slack_user_of(tenant, quorum.approval.requester)}
    return places | {request.card_key + user: Address(user) for user in sorted(members)[:_MOST_DIRECT_CARDS]}


def _fitted(parts: Sequence[wording.Part], room: int) -> list[JsonObject]:
    """Return the blocks of these parts, each cut to `room`."""
    content = []
    for part in parts:
        content += [blocks.plain_context(within(part.title, 300)), expanded(within(part.text, room))]
    return content
