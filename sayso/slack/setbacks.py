"""What becomes of a message that Slack did not take: try later, try another way, or leave it to ops."""

import structlog

from sayso.db import outbox, runs
from sayso.db.outbox import Address, Message
from sayso.messages import translator_for
from sayso.models.run import Run
from sayso.runtime import Runtime
from sayso.slack import plain
from sayso.slack.client import Failure
from sayso.slack.notices import body_of
from sayso.times import backoff

log = structlog.get_logger()

# The app itself is shut out. Every message waits until somebody mends that.
_SHUT_OUT = {
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
    *("not_allowed_token_type", "accesslimited", "team_access_not_granted", "two_factor_setup_required"),
    *("org_login_required", "team_added_to_org", "message_limit_exceeded"),
}
_BAD_BLOCKS = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
_COPY_GONE = {"message_not_found", "cant_update_message", "edit_window_closed"}
_PLACE_GONE = (
    *("channel_not_found", "not_in_channel", "is_archived", "is_inactive"),
    *("thread_not_found", "cannot_reply_to_message", "restricted_action"),
)
# A notice for one person is about what they just did, and means little a few minutes later.
_MOST_EPHEMERAL_FAILURES = 8
# Slack may still be working on a post that we stopped waiting for, and a look now would miss it.
_SETTLE_SECONDS = 10


def meet(runtime: Runtime, tenant_id: str, message: Message, failure: Failure) -> float:
    """Return the seconds for which the lane should back off, if any."""
    if failure.cause == "ratelimited":
        outcome, pause = "waiting", 0.0  # the hold on the method does the waiting
    elif _may_pass(message, failure):
        with runtime.ledger.write(tenant_id) as tx:
            outbox.mark_failed(tx, message, failure.cause, for_good=False)
        least = _SETTLE_SECONDS if failure.cause == "TimeoutError" else 0
        outcome, pause = "retrying", max(backoff(message.failures + 1, first=0.5, longest=30), least)
    else:
        outcome, pause = _find_another_way(runtime, tenant_id, message, failure.cause), 0
    log.warning("Slack did not take a message", key=message.key, cause=failure.cause, outcome=outcome)
    return pause


def _may_pass(message: Message, failure: Failure) -> bool:
    if message.address.only_for and message.failures + 1 >= _MOST_EPHEMERAL_FAILURES:
        return False
    if failure.cause == "missing_scope":
        # With no history scope, one message in doubt would otherwise hold up its whole channel.
        return failure.method not in ("conversations.history", "conversations.replies")
    return not failure.refused or failure.cause in _SHUT_OUT


def _find_another_way(runtime: Runtime, tenant_id: str, message: Message, cause: str) -> str:
    say, place_gone = translator_for(runtime.config, tenant_id), cause.startswith(_PLACE_GONE)
    is_card = plain.has_buttons(message.body) and not message.progress
    with runtime.ledger.write(tenant_id) as tx:
        if cause in _BAD_BLOCKS and message.body["blocks"]:
            note = say("buttons_lost") if is_card else None
            outbox.replace_body(tx, message, *plain.bodies(message.body, note))
            return "as plain text"
        if (cause in _COPY_GONE or place_gone) and (message.progress or not message.body):
            outbox.mark_sent(tx, message, message.version)
            return "dropped"
        if cause in _COPY_GONE:
            outbox.post_anew(tx, message, message.address)
            return "posting anew"
        run = runs.get(tx, message.run_id) if message.run_id else None
        thread = Address(**run.reply_to) if run and run.reply_to else None
        if run and thread and is_card and message.address != thread:
            # Otherwise they would wait for approvers who never got a card.
            notice = body_of(say("undelivered", cause=cause))
            outbox.put(tx, f"undelivered:{message.key}", thread, notice, run_id=run.id)
        elif place_gone and run and (asker := _asker_awaiting(run, message)):
            outbox.post_anew(tx, message, Address(asker))
            return "as a direct message"
    with runtime.ledger.write(tenant_id) as tx:
        outbox.mark_failed(tx, message, cause, for_good=True)
    return "undeliverable"


def _asker_awaiting(run: Run, message: Message) -> str | None:
    """The asker's Slack id, if the message was meant for them. A card in their thread is not."""
    address = message.address
    if not run.reply_to or address.is_user or address.channel != run.reply_to["channel"]:
        return None
    if message.under or plain.has_buttons(message.body) or address.thread_ts != run.reply_to["thread_ts"]:
        return None
    return run.slack_user if address.only_for in (None, run.slack_user) else None
