"""Sends one lane of the outbox to Slack, in order, one message to a lease.

A post is recorded as begun before it is sent, and a sender that finds such a record looks for that
copy first. Others put several messages in one transaction, so to avoid deadlocks with them a sender
never holds an outbox row and its lane's row together, unless that message has the lane to itself.
"""

from slack_sdk import WebClient
from structlog.contextvars import bind_contextvars

from sayso.db import jobs, outbox
from sayso.db.outbox import Copy, Message
from sayso.db.transaction import Transaction
from sayso.errors import FencedOut, SetupError
from sayso.models.job import Done, JobResult, Lease, RetryIn, RunAt, WaitFor
from sayso.runtime import Runtime
from sayso.slack import dedup, pacing, setbacks
from sayso.slack.client import CALL_ERRORS, Failure, web_client


def deliver(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    with runtime.ledger.read(lease.tenant_id) as reading:
        message = outbox.next_owed(reading, lease.subject)
    wait = 0.0
    try:
        if message:
            bind_contextvars(run_id=message.run_id)
            wait = _send_in_turn(runtime, lease, message)
    except CALL_ERRORS as error:
        if message and (pause := setbacks.meet(runtime, lease.tenant_id, message, Failure.of(error))):
            return RetryIn(pause)
    if outbox.next_owed(tx, lease.subject) is None:
        return Done()
    return WaitFor(wait) if wait else RunAt(lease.claimed_at)


def _send_in_turn(runtime: Runtime, lease: Lease, message: Message) -> float:
    """Return the seconds until its turn, or zero once it is sent."""
    if (slack := runtime.config.slack) is None:
        raise SetupError("Slack is not configured.")
    client = web_client(slack)
    if wait := pacing.seconds_to_wait(runtime.ledger, lease.tenant_id, client, message):
        return wait
    try:
        _send(runtime, lease, client, message)
    except CALL_ERRORS as error:
        if (failure := Failure.of(error)).method and failure.retry_after:
            pacing.hold(runtime.ledger, client, failure.method, failure.retry_after)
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
        client.chat_update(channel=copy.channel, ts=copy.ts, **dedup.marked(message))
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
    if message.doubts and (found := dedup.find(client, message, channel, thread_ts, lease.claimed_at)):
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
            **dedup.marked(message),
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
