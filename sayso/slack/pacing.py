"""When a message may be sent, under Slack's rate limits. Waiting is done in a row, never on a thread."""

import hashlib

from slack_sdk import WebClient

from sayso.db import outbox, rate_limits
from sayso.db.ledger import Ledger
from sayso.db.outbox import Message
from sayso.db.rate_limits import EVERYONE, Pace

# Slack allows a post a second in each channel, and tolerates short bursts.
_POST_INTERVAL_MS, _POST_BURST = 1000, 10
# Of the 50 edits a minute that the whole app may make, progress leaves at least 10 for cards.
_PROGRESS_INTERVAL_MS, _PROGRESS_BURST = 2000, 10


def seconds_to_wait(ledger: Ledger, tenant_id: str, client: WebClient, message: Message) -> float:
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


def hold(ledger: Ledger, client: WebClient, method: str, seconds: float) -> None:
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
