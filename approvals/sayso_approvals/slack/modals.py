"""The modals behind a card's buttons. One that approves shows everything whole, or is not offered."""

from collections.abc import Sequence

from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.slack import blocks
from sayso_approvals import wording
from sayso_approvals.models import LONGEST_REASON
from sayso_approvals.slack import cards
from sayso_approvals.slack.cards import Ticket
from sayso_approvals.slack.forms import Field
from sayso_approvals.views import ApprovalView
from sayso_approvals.wording import Part

APPROVE, REJECT, EDIT = "approval_approve", "approval_reject", "approval_edit"
INCIDENT = "approval_incident"
REASON = "reason"

_MOST_SIZE = 240_000  # Slack takes 250 kB
_MOST_INPUTS = 50
_LONGEST_TITLE = 24
_QUESTION_ROOM = 6000


def whole(
    say: Translator, tenant_id: str, view: ApprovalView, *, to_confirm: bool = False
) -> JsonObject | None:
    """Build the modal that shows the whole call and approves it. None if even a modal cannot hold it."""
    content = [*_head(say, view), *cards.in_full(wording.arguments(say, view)), *_foot(say, view)]
    if to_confirm:
        content.insert(0, blocks.plain_section(say("confirm_why")))
    return _if_it_fits(_form(say, APPROVE, "modal_whole", "card_approve", _ticket(tenant_id, view), content))


def editing(
    say: Translator, tenant_id: str, view: ApprovalView, fields: Sequence[Field]
) -> JsonObject | None:
    """Build the edit modal, which also shows the arguments that get no input. None if it is too large."""
    inputs = fields[:_MOST_INPUTS]
    kept = wording.arguments(say, view, leaving_out={field.name for field in inputs})
    content = [
        *_head(say, view),
        blocks.plain_context(kept.title),
        *(field.block(say) for field in inputs),
        *(cards.in_full(Part(say("modal_kept"), kept.lines)) if kept.lines else []),
        *_foot(say, view),
    ]
    return _if_it_fits(_form(say, EDIT, "modal_edit", "card_approve", _ticket(tenant_id, view), content))


def rejecting(say: Translator, tenant_id: str, view: ApprovalView) -> JsonObject:
    reason = _reason_input(say("modal_reason"), say("modal_reason_hint"))
    ticket = Ticket(tenant_id, view.id, view.digest, is_whole=False)
    return _form(say, REJECT, "card_reject", "card_reject", ticket, [*_head(say, view), reason])


def reporting(say: Translator, tenant_id: str, view: ApprovalView) -> JsonObject:
    note = _reason_input(say("incident_note"), say("incident_hint"))
    ticket = Ticket(tenant_id, view.id, view.digest, is_whole=False)
    return _form(say, INCIDENT, "incident_button", "incident_send", ticket, [*_head(say, view), note])


def _reason_input(label: str, hint: str) -> JsonObject:
    return {
        "type": "input",
        "block_id": REASON,
        "optional": True,
        "label": blocks.plain_text(label, blocks.MAX_CONTEXT_TEXT),
        "hint": blocks.plain_text(hint, blocks.MAX_CONTEXT_TEXT),
        "element": {
            "type": "plain_text_input",
            "action_id": REASON,
            "multiline": True,
            "max_length": LONGEST_REASON,
        },
    }


def notice(say: Translator, text: str) -> JsonObject:
    return _modal(say, "modal_refused", [blocks.plain_section(text)])


def _ticket(tenant_id: str, view: ApprovalView) -> Ticket:
    return Ticket(tenant_id, view.id, view.digest, is_whole=True)


def _head(say: Translator, view: ApprovalView) -> list[JsonObject]:
    return [blocks.plain_section(wording.action(say, view))]


def _foot(say: Translator, view: ApprovalView) -> list[JsonObject]:
    return [
        *(block for part in wording.grounds(say, view) for block in cards.in_full(part)),
        blocks.plain_section(cards.within(wording.asked_by(say, view), _QUESTION_ROOM)),
        blocks.plain_context(wording.why(say, view)),
    ]


def _form(
    say: Translator, callback_id: str, title: str, submit: str, ticket: Ticket, content: list[JsonObject]
) -> JsonObject:
    button = blocks.plain_text(say(submit), _LONGEST_TITLE)
    return _modal(say, title, content) | {
        "callback_id": callback_id,
        "private_metadata": str(ticket),
        "submit": button,
    }


def _modal(say: Translator, title: str, content: list[JsonObject]) -> JsonObject:
    return {
        "type": "modal",
        "title": blocks.plain_text(say(title), _LONGEST_TITLE),
        "close": blocks.plain_text(say("modal_close"), _LONGEST_TITLE),
        "blocks": content,
    }


def _if_it_fits(modal: JsonObject) -> JsonObject | None:
    fits = len(modal["blocks"]) <= blocks.MAX_VIEW_BLOCKS and blocks.serialised_size([modal]) <= _MOST_SIZE
    return modal if fits else None
