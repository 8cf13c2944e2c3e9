"""Sends one lane of the outbox to Slack, in order, one message to a lease.

A post is recorded as begun before it is sent, and a sender that finds such a record looks for that
copy first. Others put several messages in one transaction, so to avoid deadlocks with them a sender
never holds an outbox row and its lane's row together, unless that message has the lane to itself.
"""

import hashlib

import structlog
from slack_sdk import WebClient
from structlog.contextvars import bind_contextvars

from sayso.db import jobs, outbox, rate_limits, runs
from sayso.db.ledger import Ledger
from sayso.db.outbox import Address, Copy, Message
from sayso.db.rate_limits import EVERYONE, Pace
from sayso.db.transaction import Transaction
from sayso.errors import FencedOut, SetupError
from sayso.messages import translator_for
from sayso.models.job import Done, JobResult, Lease, RetryIn, RunAt, WaitFor
from sayso.models.run import Run
from sayso.runtime import Runtime
from sayso.slack import blocks
from sayso.slack.client import CALL_ERRORS, Failure, find_copy, web_client, with_mark
from sayso.slack.notices import body_of
from sayso.times import backoff


def deliver(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    with runtime.ledger.read(lease.tenant_id) as reading:
        message = outbox.next_owed(reading, lease.subject)
    wait = 0.0
    try:
        if message:
            bind_contextvars(run_id=message.run_id)
            wait = _send_in_turn(runtime, lease, message)
    except CALL_ERRORS as error:
        if message and (pause := _recover(runtime, lease.tenant_id, message, Failure.of(error))):
            return RetryIn(pause)
    if outbox.next_owed(tx, lease.subject) is None:
        return Done()
    return WaitFor(wait) if wait else RunAt(lease.claimed_at)


def _send_in_turn(runtime: Runtime, lease: Lease, message: Message) -> float:
    """Return the seconds until its turn, or zero once it is sent."""
    if (slack := runtime.config.slack) is None:
        raise SetupError("Slack is not configured.")
    client = web_client(slack)
    if wait := _seconds_to_wait(runtime.ledger, lease.tenant_id, client, message):
        return wait
    try:
        _send(runtime, lease, client, message)
    except CALL_ERRORS as error:
        if (failure := Failure.of(error)).method and failure.retry_after:
            _hold(runtime.ledger, client, failure.method, failure.retry_after)
        raise
    return 0


def _send(runtime: Runtime, lease: Lease, client: WebClient, message: Message) -> None:
    if message.is_post:
        copy, version = _post(runtime, lease, client, message)
        with runtime.ledger.write(lease.tenant_id) as tx:
            outbox.mark_posted(tx, message, copy, version)
        return
    if message.copy and message.body:
        _edit(runtime, lease, client, message, message.copy)
        return
    if message.copy is None:
        # It cannot be looked up, so after a dropped connection its one reader may see it twice.
        channel, thread_ts = _place(runtime, lease, client, message)
        client.chat_postEphemeral(
            channel=channel, thread_ts=thread_ts, user=str(message.address.only_for), **message.body
        )
    else:
        client.chat_delete(channel=message.copy.channel, ts=message.copy.ts)
    with runtime.ledger.write(lease.tenant_id) as tx:
        outbox.mark_sent(tx, message, message.version)


def _edit(runtime: Runtime, lease: Lease, client: WebClient, message: Message, copy: Copy) -> None:
    """Edit the copy. Slack keeps the edit that came last, so a sender that was overtaken asks for another."""
    with runtime.ledger.write(lease.tenant_id) as tx:
        outbox.begin_attempt(tx, message)
        jobs.hold(tx, lease)
    sent = False
    try:
        client.chat_update(channel=copy.channel, ts=copy.ts, **with_mark(message))
        sent = True
    finally:
        try:
            with runtime.ledger.write(lease.tenant_id) as tx:
                outbox.end_edit(tx, message)
                if sent:
                    outbox.mark_sent(tx, message, message.version)
                jobs.hold(tx, lease)
        except FencedOut:
            with runtime.ledger.write(lease.tenant_id) as tx:
                outbox.end_edit(tx, message)
                outbox.owe_again(tx, message)
            raise


def _post(runtime: Runtime, lease: Lease, client: WebClient, message: Message) -> tuple[Copy, str]:
    channel, thread_ts = _place(runtime, lease, client, message)
    if message.doubts and (found := find_copy(client, message, channel, thread_ts, lease.claimed_at)):
        return found
    with runtime.ledger.write(lease.tenant_id) as tx:
        outbox.begin_attempt(tx, message)
    _confirm(runtime, lease)
    try:
        posted = client.chat_postMessage(
            channel=channel,
            thread_ts=thread_ts,
            unfurl_links=False,
            unfurl_media=False,
            **with_mark(message),
        )
    except CALL_ERRORS as error:
        if Failure.of(error).refused:
            with runtime.ledger.write(lease.tenant_id) as tx:
                outbox.post_refused(tx, message)
        raise
    return Copy(posted["channel"], posted["ts"]), message.version


def _place(runtime: Runtime, lease: Lease, client: WebClient, message: Message) -> tuple[str, str | None]:
    """The conversation and the thread. A reply to a message that could not be posted takes its place."""
    address = message.address
    if message.under:
        with runtime.ledger.read(lease.tenant_id) as tx:
            parent = outbox.get(tx, message.under)
        if parent and parent.copy and parent.address == address:
            return parent.copy.channel, address.thread_ts or parent.copy.ts
    if address.is_user:
        return client.conversations_open(users=address.channel)["channel"]["id"], address.thread_ts
    return address.channel, address.thread_ts


def _confirm(runtime: Runtime, lease: Lease) -> None:
    """Raises `FencedOut` if the lane has passed to another sender."""
    with runtime.ledger.write(lease.tenant_id) as tx:
        jobs.hold(tx, lease)


# Slack allows a post a second in each channel, and tolerates short bursts.
_POST_INTERVAL_MS, _POST_BURST = 1000, 10
# Of the 50 edits a minute that the whole app may make, progress leaves at least 10 for cards.
_PROGRESS_INTERVAL_MS, _PROGRESS_BURST = 2000, 10


def _seconds_to_wait(ledger: Ledger, tenant_id: str, client: WebClient, message: Message) -> float:
    with ledger.read(EVERYONE) as tx:
        held_until = rate_limits.free_at(tx, [_name(client, method) for method in _methods(message)])
        now = tx.now()
    turn_at = message.turn_at
    if held_until > now:
        # Turns that pass during the hold are given up, or they would all be taken as it ends.
        turn_at = None if turn_at is None or turn_at < held_until else turn_at
    elif turn_at is None and (pace := _pace(client, message)):
        with ledger.write(EVERYONE) as tx:
            booked, now = rate_limits.book(tx, pace), tx.now()
        turn_at = booked if booked > now else None
    if turn_at != message.turn_at:
        with ledger.write(tenant_id) as tx:
            outbox.book_turn(tx, message, turn_at)
    return (max(now, held_until, turn_at or 0) - now) / 1000


def _hold(ledger: Ledger, client: WebClient, method: str, seconds: float) -> None:
    """Slack's Retry-After covers every use of the method, in any channel."""
    with ledger.write(EVERYONE) as tx:
        rate_limits.hold(tx, _name(client, method), seconds)


def _methods(message: Message) -> list[str]:
    if message.copy:
        return ["chat.update" if message.body else "chat.delete"]
    return [
        "chat.postMessage" if message.is_post else "chat.postEphemeral",
        *(["conversations.open"] if message.address.is_user else []),
        *(["conversations.history", "conversations.replies"] if message.doubts else []),
    ]


def _pace(client: WebClient, message: Message) -> Pace | None:
    if message.is_post:
        return Pace(_name(client, f"posts in {message.address.channel}"), _POST_INTERVAL_MS, _POST_BURST)
    if message.progress:
        return Pace(_name(client, "progress"), _PROGRESS_INTERVAL_MS, _PROGRESS_BURST)
    return None


def _name(client: WebClient, limit: str) -> str:
    """Another app starts with limits of its own."""
    app = hashlib.sha256(f"{client.base_url} {client.token}".encode()).hexdigest()[:12]
    return f"{app} {limit}"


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


def _recover(runtime: Runtime, tenant_id: str, message: Message, failure: Failure) -> float:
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
    is_card = blocks.has_buttons(message.body) and not message.progress
    with runtime.ledger.write(tenant_id) as tx:
        if cause in _BAD_BLOCKS and message.body["blocks"]:
            note = say("buttons_lost") if is_card else None
            outbox.replace_body(tx, message, *blocks.plain_bodies(message.body, note))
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
    if message.under or blocks.has_buttons(message.body) or address.thread_ts != run.reply_to["thread_ts"]:
        return None
    return run.slack_user if address.only_for in (None, run.slack_user) else None
