"""Sends one lane of the outbox to Slack, in order.

Slack takes no idempotency key. So each post carries its outbox key, the attempt is recorded first,
and a sender that finds an earlier attempt looks for that copy before it posts.
"""

import time
from http.client import HTTPException

import structlog
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError

from sayso.errors import SetupError
from sayso.jsondata import JsonObject
from sayso.ledger import outbox, runs, work
from sayso.ledger.outbox import Message
from sayso.ledger.runs import Run
from sayso.ledger.scope import Tx
from sayso.ledger.work import Lease
from sayso.messages import voice_of
from sayso.runtime import Runtime
from sayso.slack.client import web_client
from sayso.slack.notices import body_of
from sayso.times import backoff

log = structlog.get_logger()

_CLOCK_SKEW_SECONDS = 300
# Errors about this one message or its channel. Any other may pass, so the lane waits and tries again.
_HOPELESS = frozenset(
    [
        "channel_not_found",
        "not_in_channel",
        "is_archived",
        "invalid_blocks",
        "invalid_blocks_format",
        "no_text",
        "msg_too_long",
        "msg_blocks_too_long",
        "message_not_found",
        "cant_update_message",
        "edit_window_closed",
        "user_not_in_channel",
        "thread_not_found",
        "restricted_action",
        "cannot_reply_to_message missing_scope",
    ]
)


def deliver(runtime: Runtime, lease: Lease) -> None:
    with runtime.ledger.write(lease.tenant) as tx:
        if (message := outbox.next_owed(tx, lease.subject)) is None:
            work.finish(tx, lease)
            return
        # The outbox row first, as everywhere, or an edit of this message could deadlock with us.
        outbox.mark_attempted(tx, message)
        work.hold(tx, lease)
    try:
        if (slack := runtime.config.slack) is None:
            raise SetupError("Slack is not configured.")
        _send(runtime, lease, web_client(slack), message)
    except (SlackClientError, OSError, HTTPException, SetupError) as error:
        _note_failure(runtime, lease, message, error)


def _send(runtime: Runtime, lease: Lease, client: WebClient, message: Message) -> None:
    address = message.address
    if address.only_for:
        # It cannot be looked up, so after a dropped connection its one reader may see it twice.
        client.chat_postEphemeral(
            channel=address.channel, thread_ts=address.thread_ts, user=address.only_for, **message.body
        )
        _note_sent(runtime, lease, message)
    elif ts := message.ts or _find_first_copy(client, message, lease.claimed_at):
        with runtime.ledger.write(lease.tenant) as tx:
            ts = outbox.keep_first_copy(tx, message, ts)
        client.chat_update(channel=address.channel, ts=ts, **_marked(message))
        _note_sent(runtime, lease, message)
    else:
        posted = client.chat_postMessage(
            channel=address.channel,
            thread_ts=address.thread_ts,
            unfurl_links=False,
            unfurl_media=False,
            **_marked(message),
        )
        with runtime.ledger.write(lease.tenant) as tx:
            kept = outbox.keep_first_copy(tx, message, posted["ts"])
        if kept == posted["ts"]:
            _note_sent(runtime, lease, message)
        else:
            # A rival sender's copy was recorded first. If we still hold the lane, the next round updates it.
            client.chat_delete(channel=address.channel, ts=posted["ts"])
            with runtime.ledger.write(lease.tenant) as tx:
                work.defer(tx, lease, 0)


def _marked(message: Message) -> JsonObject:
    first, *rest = message.body["blocks"]
    return {**message.body, "blocks": [{**first, "block_id": message.key}, *rest]}


def _find_first_copy(client: WebClient, message: Message, now: int) -> str | None:
    if message.attempted_at is None:
        return None
    channel, thread_ts = message.address.channel, message.address.thread_ts
    # Slack's clock is not the database's, so go back from the present by the attempt's age.
    oldest = str(int(time.time() - (now - message.attempted_at) / 1000) - _CLOCK_SKEW_SECONDS)
    if thread_ts:
        pages = client.conversations_replies(channel=channel, ts=thread_ts, oldest=oldest, limit=200)
    else:
        pages = client.conversations_history(channel=channel, oldest=oldest, limit=200)
    for page in pages:
        for posted in page["messages"]:
            if posted.get("bot_id") and any(
                b.get("block_id") == message.key for b in posted.get("blocks", ())
            ):
                return str(posted["ts"])
    return None


def _note_sent(runtime: Runtime, lease: Lease, message: Message) -> None:
    with runtime.ledger.write(lease.tenant) as tx:
        outbox.mark_sent(tx, message)
        work.release(tx, lease, at=lease.claimed_at, now=lease.claimed_at)


def _note_failure(runtime: Runtime, lease: Lease, message: Message, error: Exception) -> None:
    cause, wait = type(error).__name__, backoff(lease.retries + 1, first=0.5, longest=30)
    if isinstance(error, SetupError):
        cause = str(error)
    elif isinstance(error, SlackApiError):
        response = error.response
        named = response.data.get("error") if isinstance(response.data, dict) else None
        cause = str(named or f"HTTP {response.status_code}")[:100]
        asked = {name.lower(): value for name, value in response.headers.items()}.get("retry-after", "")
        wait = int(asked) if str(asked).isdecimal() else wait
    hopeless = cause in _HOPELESS
    log.warning("Slack did not take a message", key=message.key, cause=cause, giving_up=hopeless)
    with runtime.ledger.write(lease.tenant) as tx:
        outbox.mark_failed(tx, message, cause, for_good=hopeless)
        if cause == "ratelimited" and message.attempted_at is None:
            outbox.forget_attempt(tx, message)
        if hopeless and message.run_id and message.ts is None:
            _tell_asker_of_failure(runtime, tx, message, runs.get(tx, message.run_id), cause)
        work.retry(tx, lease, 0 if hopeless else wait)


def _tell_asker_of_failure(runtime: Runtime, tx: Tx, message: Message, run: Run, cause: str) -> None:
    """Otherwise they would wait for approvers who never got a card."""
    if run.reply_to and (thread := outbox.Address(**run.reply_to)).lane != message.address.lane:
        text = voice_of(runtime.config, run.tenant)("undelivered", cause=cause)
        outbox.put(tx, f"undelivered:{message.key}", thread, body_of(text), run_id=run.id)
