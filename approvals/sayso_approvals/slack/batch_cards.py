"""Draws the Slack card that several calls share, and the modals behind its buttons.

A button approves only calls that its card shows whole. Otherwise it opens a modal that does.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.slack import blocks
from sayso.slack.notices import body_of
from sayso_approvals import batch_wording, wording
from sayso_approvals.batches import Member
from sayso_approvals.models import Approval
from sayso_approvals.slack import modals
from sayso_approvals.views import ApprovalView

APPROVE_ALL, CHOOSE, REJECT_ALL, OPEN_ONE = "approve_all", "leave_out", "reject_all", "open_one"
DECIDE, OPEN = "batch_decide", "batch_open"
CHOICE, WAIT = "choice", "wait"

# Serialised sizes. The calls get all that the other parts leave.
_BRIEF_ROOM = 160
_NOTE_ROOM = 500
_SUMMARY_ROOM = 1000
_ROOM_FOR_THE_REST = 600  # a note on the cut, and the outbox's mark


@dataclass(frozen=True)
class BatchTicket:
    """What a button or a modal carries, to say which versions of which calls it showed."""

    tenant_id: str
    batch: str
    is_whole: bool = False
    marks: tuple[str, ...] = ()
    """On a button, one for each call that waited: whole ids and digests would not fit.

    On the modal that opens one call, the channel in which the card was clicked.
    """

    @classmethod
    def read(cls, text: str) -> Self:
        tenant_id, batch, extent, *marks = text.split(" ")
        return cls(tenant_id, batch, extent == "whole", tuple(marks))

    def __str__(self) -> str:
        return " ".join([self.tenant_id, self.batch, "whole" if self.is_whole else "cut", *self.marks])

    def shown(self, approvals: Sequence[Approval]) -> dict[str, str]:
        """Return the digest that the card showed of each call. For one that has changed, only its start."""
        by_ending = {_mark(each.id, ""): each for each in approvals}
        digests = {}
        for ending, start in (mark.split(".") for mark in self.marks):
            if approval := by_ending.get(_mark(ending, "")):
                digests[approval.id] = approval.digest if approval.digest.startswith(start) else start
        return digests


def draw(say: Translator, ticket: BatchTicket, members: Sequence[Member]) -> JsonObject:
    """Return the card's body. The calls that wait are shown whole if all of them fit."""
    waiting = [member for member in members if member.is_waiting]
    views = {member.number: member.view for member in members}
    title = say("batch_title", count=len(waiting)) if waiting else say("batch_title_closed", count=len(views))
    sums = batch_wording.sums(say, [m.view for m in waiting] or list(views.values()), is_open=bool(waiting))
    head = [blocks.header(title), *_noted(sums, _NOTE_ROOM)]
    standing = {number: " ".join(wording.standing(say, view)) for number, view in views.items()}
    rest = [
        blocks.plain_context(modals.within(wording.asked_by(say, members[0].view), _NOTE_ROOM)),
        *_noted(batch_wording.grouped(say, standing), _SUMMARY_ROOM),
    ]
    ticket = replace(ticket, marks=tuple(_mark(m.view.id, m.view.digest) for m in waiting))
    taken = [*head, *rest, *_controls(say, replace(ticket, is_whole=True), waiting)]
    room = blocks.MAX_MESSAGE_SIZE - blocks.serialised_size(taken) - _ROOM_FOR_THE_REST
    details, shared = batch_wording.details(say, {m.number: m.view for m in waiting})
    lines = [
        line for number, view in views.items() for line in _lines_of(say, number, view, details.get(number))
    ]
    content = _whole([*lines, *shared])
    if not (is_whole := blocks.serialised_size(content) <= room):
        share = room // len(views) - 30
        content = _whole([modals.within(batch_wording.brief(say, *each), share) for each in views.items()])
        content += [blocks.plain_context(say("batch_cut"))] if waiting else []
    controls = _controls(say, replace(ticket, is_whole=is_whole), waiting)
    return body_of(" ".join([title, *sums[:1]]), [*head, *content, *rest, *controls])


def deciding(
    say: Translator, ticket: BatchTicket, members: Sequence[Member], initial: Mapping[str, str], note: str
) -> JsonObject | None:
    """Build the modal with a choice for each call that it can show whole. Return None if it can show none.

    `initial` has the first choice by approval, and leaves the others waiting. Each input's block id names
    the version that is shown above it.
    """
    question = modals.within(wording.asked_by(say, members[0].view), blocks.MAX_SECTION_TEXT)
    head = [blocks.plain_section(f"{note} {say('batch_how')}".strip()), blocks.plain_section(question)]
    details, shared = batch_wording.details(say, {member.number: member.view for member in members})
    head += (background := _whole(shared))
    reason = modals.reason_input(say, "batch_reason", "modal_reason_hint")
    form = modals.form(say, DECIDE, "batch_modal", "batch_submit", str(ticket))

    def modal(content: list[JsonObject], shown: list[Member]) -> JsonObject:
        sums = _noted(batch_wording.sums(say, [member.view for member in shown]), _NOTE_ROOM)
        others = batch_wording.numbers([member.number for member in members if member not in shown])
        notes = [blocks.plain_section(say("batch_not_shown", numbers=others))] if others else []
        return form | {"blocks": [*head, *sums, *notes, *content, reason]}

    content: list[JsonObject] = []
    shown: list[Member] = []
    # Measured with the note on those that are left out, and two blocks spare for the sums.
    frame = modal([], [])["blocks"]
    room, places = (
        modals.MOST_SIZE - blocks.serialised_size(frame) - 4 * _NOTE_ROOM,
        blocks.MAX_VIEW_BLOCKS - 6 - len(background),
    )
    for member in members:
        lines = _lines_of(say, member.number, member.view, details[member.number])
        part = [*_whole(lines), _choice(say, member, initial)]
        if (size := blocks.serialised_size(part)) <= room and len(content) + len(part) <= places:
            content, shown, room = [*content, *part], [*shown, member], room - size
    return modal(content, shown) if shown else None


def opening(say: Translator, ticket: BatchTicket, members: Sequence[Member]) -> JsonObject:
    """Build the modal that picks a call to open alone."""
    options = [blocks.option(batch_wording.brief(say, m.number, m.view), m.view.id) for m in members]
    hint = {"hint": blocks.plain_text(say("batch_open_hint"), blocks.MAX_CONTEXT_TEXT)}
    picker = _select(CHOICE, say("batch_open_label"), options, options[0]) | hint
    return modals.form(say, OPEN, "batch_open", "batch_open", str(ticket)) | {"blocks": [picker]}


def _lines_of(say: Translator, number: int, view: ApprovalView, details: list[str] | None) -> list[str]:
    """A call that no longer waits has no details, and need only be recognised."""
    if details is None:
        return [modals.within(batch_wording.brief(say, number, view), _BRIEF_ROOM)]
    return [batch_wording.headline(number, view), *details]


def _controls(say: Translator, ticket: BatchTicket, waiting: Sequence[Member]) -> list[JsonObject]:
    bare = str(BatchTicket(ticket.tenant_id, ticket.batch))
    open_one = blocks.button(say("batch_open"), OPEN_ONE, bare)
    if not waiting:
        return [blocks.actions(open_one)]
    soonest = min(member.view.expires_at for member in waiting)
    return [
        blocks.mrkdwn_context(say("card_expires", when=blocks.date(soonest.timestamp()))),
        blocks.actions(
            blocks.button(say("batch_approve", count=len(waiting)), APPROVE_ALL, str(ticket), "primary"),
            blocks.button(say("batch_choose"), CHOOSE, bare),
            blocks.button(say("batch_reject"), REJECT_ALL, bare, "danger"),
            open_one,
        ),
    ]


def _choice(say: Translator, member: Member, initial: Mapping[str, str]) -> JsonObject:
    labels = {"approve": "card_approve", "reject": "card_reject", WAIT: "batch_wait"}
    options = {value: blocks.option(say(label), value) for value, label in labels.items()}
    view, label = member.view, say("batch_choice", number=member.number)
    first = options[initial.get(view.id, WAIT)]
    return _select(f"{view.id} {view.digest}", label, list(options.values()), first)


def _select(block_id: str, label: str, options: list[JsonObject], initial: JsonObject) -> JsonObject:
    element = {"type": "static_select", "action_id": CHOICE, "options": options, "initial_option": initial}
    return blocks.labelled_input(block_id, label, element)


def _whole(lines: Sequence[str]) -> list[JsonObject]:
    return [modals.expanded(text) for text in modals.sections(lines)]


def _noted(lines: Sequence[str], room: int) -> list[JsonObject]:
    return [blocks.plain_section(modals.within("\n".join(lines), room))] if lines else []


def _mark(approval_id: str, digest: str) -> str:
    """Name a version among those of one batch. Its 64 bits of digest are too many for an editor to match."""
    return f"{approval_id[-8:]}.{digest[:16]}"
