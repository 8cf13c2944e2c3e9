"""The Slack card for an approval."""

import json

from approvals.store import Approval, ApprovalStatus
from sayso.config.model import Config
from sayso.jsondata import JsonObject
from sayso.ledger import contents, outbox, remarks
from sayso.ledger.calls import Call
from sayso.ledger.change import RunChange
from sayso.messages import Voice, voice_of
from sayso.slack import blocks
from sayso.slack.notices import askers_address, body_of
from sayso.states import CallStatus

_QUESTION_LENGTH = 300


def post(change: RunChange, config: Config, approval: Approval, call: Call) -> None:
    """Post the card, or bring it up to date."""
    if (address := _address(change, config, approval)) is None:
        return
    say = voice_of(config, approval.tenant)
    question = contents.get(change.tx, approval.run_id, contents.QUESTION)["text"]
    arguments = contents.get(change.tx, approval.run_id, contents.arguments(call.id))
    listed = blocks.visible(
        "\n".join(f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in arguments.items())
    )
    whole = len(json.dumps(listed)) <= blocks.MAX_SECTION_TEXT
    title = say("card_title", tool=approval.tool)
    asked = f"{say('card_asked_by', person=approval.requester)}: {question[:_QUESTION_LENGTH]}"
    content = [
        blocks.header(title),
        blocks.plain_section(listed if whole else say("card_too_long")),
        blocks.plain_context(blocks.visible(asked), say("card_why", reason=approval.reason)),
        *_flags(change, say, call),
        *_ending(say, approval, call, whole),
    ]
    outbox.put(change.tx, f"card:{approval.id}", address, body_of(title, content), run_id=approval.run_id)


def outcome(say: Voice, approval: Approval) -> str:
    return say(f"card_{approval.status}", person=approval.decided_by)


def _address(change: RunChange, config: Config, approval: Approval) -> outbox.Address | None:
    site = config.tenants.get(approval.tenant)
    if config.slack is None or site is None:
        return None
    if (group := site.approvers.get(approval.approvers)) and group.channel:
        return outbox.Address(group.channel)
    return askers_address(change.run)


def _flags(change: RunChange, say: Voice, call: Call) -> list[JsonObject]:
    said = remarks.for_approver(change.tx, [(call.run_id, call.id)])[call.id]
    lines = [blocks.visible(say("hook_flag", hook=each.hook, reason=each.reason)) for each in said]
    return [blocks.plain_section("\n".join(lines))] if lines else []


def _ending(say: Voice, approval: Approval, call: Call, whole: bool) -> list[JsonObject]:
    if approval.status is ApprovalStatus.PENDING:
        value = f"{approval.tenant} {approval.id} {approval.digest}"
        approve = [blocks.button(say("card_approve"), "approve", value, "primary")] if whole else []
        return [
            blocks.mrkdwn_context(say("card_expires", when=blocks.date(approval.expires_at / 1000))),
            blocks.actions(*approve, blocks.button(say("card_reject"), "reject", value, "danger")),
        ]
    words = outcome(say, approval)
    if approval.status is ApprovalStatus.APPROVED and not call.status.is_working:
        known = call.status in (CallStatus.SUCCEEDED, CallStatus.UNKNOWN)
        words += " " + say(f"card_call_{call.status}" if known else "card_call_not_done")
    return [blocks.plain_section(words)]
