"""Sends one lane of the outbox to Slack, in order, one message to a lease, within Slack's rate limits.

The commit that leases a lane also books the message's turn and records that an attempt has begun, so a
delivery adds one commit: its outcome. A sender that finds an earlier attempt looks for that copy first.

Other transactions lock a message's row and then its lane's job, and may put several messages. To avoid
deadlocks with them, a sender that holds one of the two only tries for the other.
"""

import time
from dataclasses import replace
from functools import partial

import structlog
from slack_sdk import WebClient
from structlog.contextvars import bind_contextvars

from sayso.config.values import milliseconds
from sayso.db import Transaction, jobs, outbox, rate_limits, runs
from sayso.db.outbox import Address, Copy, Message
from sayso.errors import FencedOut
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models import Done, JobResult, Lease, RetryIn, Run, RunAt, WaitFor, WakeUp
from sayso.queue.leases import Handler, RetriedInOutage
from sayso.runtime import Runtime
from sayso.slack import agent, blocks, pacing
from sayso.slack.client import CALL_ERRORS, Failure, find_copy, web_client, with_mark
from sayso.slack.notices import body_of, is_automatic
from sayso.slack.pacing import is_top_level_post, limit_name
from sayso.times import backoff

log = structlog.get_logger()

_SHARED = "shared_with_another_company"


class _ChannelIsShared(Exception):
    """A schedule or a trigger names a channel that another company reads."""


def deliver(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult | Handler:
    """Begin the lane's next message if it is its turn, and return the handler that sends it."""
    begun_at = time.monotonic()
    if (head := outbox.next_owed(tx, lease.subject)) is None:
        return Done()
    if (message := outbox.try_lock(tx, head.key, lease.subject)) is None:
        return WaitFor(pacing.BUSY_SECONDS)
    try:
        client = web_client(runtime.config.slack)
    except CALL_ERRORS as error:
        return partial(_recover, runtime, message, Failure.of(error))
    if message.is_status and _lacks(tx, client, message, _SURFACE):
        outbox.mark_sent(tx, message, message.version)
        return _go_on(lease, tx)
    if agent.has_layout(message.body):
        plain = _lacks(tx, client, message, _SURFACE, _PLANS)
        message = replace(message, body=agent.laid_out(message.body, plain=plain))
    if (wait := pacing.book_turn(tx, client, lease, message)) is None:
        outbox.forget(tx, message)
        return _go_on(lease, tx)
    if wait:
        return WaitFor(wait)
    if message.is_post or message.is_edit:
        outbox.begin_attempt(tx, message)
    if message.is_status:
        return partial(_send_status, runtime, client, message)
    return partial(_send, runtime, client, message, begun_at)


def _send(
    runtime: Runtime, client: WebClient, message: Message, begun_at: float, lease: Lease, tx: Transaction
) -> JobResult | Handler:
    bind_contextvars(run_id=message.run_id)
    try:
        posted = _call_slack(runtime, lease, client, message, begun_at)
    except (*CALL_ERRORS, _ChannelIsShared) as error:
        failure = Failure(_SHARED, refused=True) if isinstance(error, _ChannelIsShared) else Failure.of(error)
        if failure.method and failure.retry_after:
            # Slack's Retry-After covers every use of the method, in any channel.
            rate_limits.hold(tx, limit_name(client, failure.method), failure.retry_after)
        if message.is_edit and not _end_edit(tx, lease, message):
            return _go_on
        if message.is_post and failure.refused:
            outbox.post_refused(tx, message)
        if failure.cause in _BAD_BLOCKS and agent.has_plan(message.body):
            _note_lack(tx, client, _PLANS, failure.cause)
            return _go_on
        return partial(_recover, runtime, message, failure)
    if posted:
        # If a rival sender has recorded its copy, nobody would ever look for this one.
        return RetriedInOutage(partial(_record_post, message, *posted))
    if not message.is_edit or _end_edit(tx, lease, message):
        outbox.mark_sent(tx, message, message.version)
    return _go_on_if_held(lease, tx)


def _record_post(
    message: Message, copy: Copy, version: str, lease: Lease, tx: Transaction
) -> JobResult | Handler:
    outbox.mark_posted(tx, message, copy, version)
    return _go_on_if_held(lease, tx)


def _go_on_if_held(lease: Lease, tx: Transaction) -> JobResult | Handler:
    """Commit what Slack did even if the lease is lost, which only the next commit may then find."""
    return _go_on(lease, tx) if jobs.try_hold(tx, lease) else _go_on


def _send_status(
    runtime: Runtime, client: WebClient, message: Message, lease: Lease, tx: Transaction
) -> JobResult | Handler:
    """Set a thread's status. Doing so twice is harmless, and one that Slack refuses is dropped."""
    bind_contextvars(run_id=message.run_id)
    address = message.address
    # Read only now that the row is committed: of two runs that end together, the later sender sees both.
    with runtime.ledger.read(lease.tenant_id) as reading:
        status = agent.status_to_send(reading, message)
    try:
        client.agents_sessions_setStatus(
            channel_id=address.channel, thread_ts=address.thread_ts, status=status
        )
    except CALL_ERRORS as error:
        failure = Failure.of(error)
        if failure.retry_after:
            rate_limits.hold(tx, limit_name(client, agent.SET_STATUS), failure.retry_after)
        if failure.cause == "ratelimited" or not failure.refused or failure.cause in _SHUT_OUT:
            return partial(_recover, runtime, message, failure)
        is_general = failure.cause in _NO_SURFACE
        _note_lack(tx, client, _SURFACE if is_general else f"{_SURFACE} in {address.channel}", failure.cause)
    outbox.mark_sent(tx, message, message.version)
    return _go_on(lease, tx) if jobs.try_hold(tx, lease) else partial(_restate_if_late, message)


def _restate_if_late(message: Message, lease: Lease, tx: Transaction) -> JobResult | Handler:
    """Have the status sent again if the lease is lost, since this one may have overwritten a newer one."""
    try:
        jobs.hold(tx, lease)
    except FencedOut:
        agent.restate(tx, new_id("late"), message.address, message.body.get("thread"))
    return _go_on


_SURFACE, _PLANS = "agent surface", "plans"
_NO_SURFACE = {"feature_disabled", "missing_scope", "unknown_method"}
_ASK_AGAIN_SECONDS = 600


def _note_lack(tx: Transaction, client: WebClient, feature: str, cause: str) -> None:
    """Have all workers do without a feature for a while."""
    log.warning("Slack refused an agent feature; using plain messages", feature=feature, cause=cause)
    rate_limits.hold(tx, limit_name(client, feature), _ASK_AGAIN_SECONDS)


def _lacks(tx: Transaction, client: WebClient, message: Message, *features: str) -> bool:
    names = [*features, f"{_SURFACE} in {message.address.channel}"]
    return rate_limits.free_at(tx, [limit_name(client, name) for name in names]) > tx.now()


def _go_on(lease: Lease, tx: Transaction) -> JobResult:
    """End the lease, so that the same commit can lease the lane again for its next message."""
    jobs.note_due(tx, WakeUp(lease.tenant_id, lease.task, lease.subject))
    return RunAt(lease.claimed_at) if outbox.next_owed(tx, lease.subject) else Done()


def _call_slack(
    runtime: Runtime, lease: Lease, client: WebClient, message: Message, begun_at: float
) -> tuple[Copy, str] | None:
    """Post, edit or delete the message. For a post, return its copy and the version that this shows."""
    if (copy := message.copy) and message.body:
        client.chat_update(channel=copy.channel, ts=copy.ts, **with_mark(message))
        return None
    if copy:
        client.chat_delete(channel=copy.channel, ts=copy.ts)
        return None
    channel, thread_ts = _place(runtime, lease, client, message)
    if user := message.address.only_for:
        # It cannot be looked up, so after a dropped connection its one reader may see it twice.
        client.chat_postEphemeral(channel=channel, thread_ts=thread_ts, user=user, **message.body)
        return None
    if message.doubts and (found := find_copy(client, message, channel, thread_ts, lease.claimed_at)):
        return found
    is_unchecked = _goes_to_automatic_channel(runtime, lease, message)
    if is_unchecked and client.conversations_info(channel=channel)["channel"].get("is_ext_shared"):
        raise _ChannelIsShared
    is_late = time.monotonic() - begun_at > runtime.settings.lease.total_seconds() / 3
    if message.doubts or message.address.is_user or is_unchecked or is_late:
        # Slack, or the broker after the claim, may have taken so long that another sender has the lane.
        with runtime.ledger.write(lease.tenant_id) as tx:
            jobs.hold(tx, lease)
            jobs.renew(tx, [lease.holder], milliseconds(runtime.settings.lease))  # it may have run out
    posted = client.chat_postMessage(
        channel=channel, thread_ts=thread_ts, unfurl_links=False, unfurl_media=False, **with_mark(message)
    )
    return Copy(posted["channel"], posted["ts"]), message.version


def _goes_to_automatic_channel(runtime: Runtime, lease: Lease, message: Message) -> bool:
    """No event has said whether such a channel is shared, and it can become so at any time."""
    if not (message.run_id and is_top_level_post(message)):
        return False
    with runtime.ledger.read(lease.tenant_id) as tx:
        return is_automatic(runs.get(tx, message.run_id), message.address)


def _end_edit(tx: Transaction, lease: Lease, message: Message) -> bool:
    """Return whether the lease still holds. If not, this edit may have overwritten a newer one."""
    outbox.end_edit(tx, message)
    try:
        jobs.hold(tx, lease)  # it may wait, since an edited message has its lane to itself
    except FencedOut:
        outbox.owe_again(tx, message)
        return False
    return True


def _place(runtime: Runtime, lease: Lease, client: WebClient, message: Message) -> tuple[str, str | None]:
    """Return the channel and thread. A reply to a message that could not be posted takes its place."""
    address = message.address
    if message.under:
        with runtime.ledger.read(lease.tenant_id) as tx:
            parent = outbox.get(tx, message.under)
        if parent and parent.copy and parent.address == address:
            return parent.copy.channel, address.thread_ts or parent.copy.ts
    if address.is_user:
        return client.conversations_open(users=address.channel)["channel"]["id"], address.thread_ts
    return address.channel, address.thread_ts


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
    *("thread_not_found", "cannot_reply_to_message", "restricted_action", _SHARED),
)
# A notice for one person is about what they just did, and means little a few minutes later.
_MOST_EPHEMERAL_FAILURES = 8
# Slack may still be working on a post that we stopped waiting for, and a look now would miss it.
_SETTLE_SECONDS = 10


def _recover(
    runtime: Runtime, message: Message, failure: Failure, lease: Lease, tx: Transaction
) -> JobResult:
    """Decide what becomes of a message that Slack did not take: try later, try another way, or give up."""
    if failure.cause == "ratelimited":
        outcome, pause = "waiting", 0.0  # the hold on the method does the waiting
    elif message.is_status:  # nobody misses its words, so it is never listed as undeliverable
        outcome, pause = "retrying", backoff(lease.retries + 1, first=0.5, longest=30)
    elif _may_pass(message, failure):
        with runtime.ledger.write(lease.tenant_id) as own:
            outbox.mark_failed(own, message, failure.cause, for_good=False)
        least = _SETTLE_SECONDS if failure.cause == "TimeoutError" else 0
        outcome, pause = "retrying", max(backoff(message.failures + 1, first=0.5, longest=30), least)
    else:
        outcome, pause = _find_another_way(runtime, lease.tenant_id, message, failure.cause), 0
    about = {"run_id": message.run_id, "key": message.key}
    log.warning("Slack did not take a message", **about, cause=failure.cause, outcome=outcome)
    return RetryIn(pause) if pause else _go_on(lease, tx)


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
    """Return the asker's Slack id, if the message was meant for them. A card in their thread is not."""
    address = message.address
    if not run.reply_to or address.is_user or address.channel != run.reply_to["channel"]:
        return None
    if message.under or blocks.has_buttons(message.body) or address.thread_ts != run.reply_to["thread_ts"]:
        return None
    return run.slack_user if address.only_for in (None, run.slack_user) else None
