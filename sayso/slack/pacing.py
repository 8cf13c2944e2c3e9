"""Decides when a message may go to Slack, so that progress never holds up an answer or a card.

Slack allows fewer edits and posts than a busy site would make. So Sayso begins to show a run's progress
only if there is room to end it too. Otherwise it leaves the progress out, until the run's next change.
"""

import hashlib
from dataclasses import replace

from slack_sdk import WebClient

from sayso.db import Transaction, outbox, rate_limits
from sayso.db.outbox import Message
from sayso.db.rate_limits import Pace
from sayso.models import Lease
from sayso.slack import agent, blocks
from sayso.slack.notices import is_direct

BUSY_SECONDS = 0.05

# Slack allows a post a second in each channel, and tolerates short bursts.
_POSTS = Pace("posts", interval_ms=1000, burst=10)
# Of the 50 edits a minute that the whole app may make, progress leaves at least 10 for cards.
_EDITS = Pace("progress", interval_ms=2000, burst=10)
# Each progress message needs one last edit, so they begin more slowly than edits are made.
_NEW_PROGRESS = Pace("new progress", interval_ms=2500, burst=10)
# Slack allows 50 statuses a minute, and a run needs at least two.
_NEW_STATUSES = Pace("new statuses", interval_ms=3000, burst=5)
# A step's edit, a card's and a new progress message each leave so many turns, so that endings need not queue.
_LEFT_BY_A_STEP, _LEFT_BY_THE_REST = 5, 2


def book_turn(tx: Transaction, client: WebClient, lease: Lease, message: Message) -> float | None:
    """Return the seconds until the message may be sent, or None if it is to be left out.

    A message waits in its row, never on a thread.
    """
    held_until = rate_limits.free_at(tx, [limit_name(client, method) for method in _methods(message)])
    now, turn_at = tx.now(), message.turn_at
    if held_until > now:
        # Turns that pass during the hold are given up, or they would all be taken as it ends.
        turn_at = None if turn_at is None or turn_at < held_until else turn_at
    elif turn_at is None:
        give_way = _admit if _begins_progress(lease, message) else _share_edits
        if (wait := give_way(tx, client, message, now)) != 0:
            return wait
        if pace := _pace(client, message):
            if (booked := rate_limits.try_book(tx, pace)) is None:
                return BUSY_SECONDS
            now = tx.now()
            turn_at = booked if booked > now else None
    if turn_at != message.turn_at:
        outbox.book_turn(tx, message, turn_at)
    return (max(now, held_until, turn_at or 0) - now) / 1000


def limit_name(client: WebClient, limit: str) -> str:
    """Name a limit of this Slack app, so that another app starts with limits of its own."""
    app = hashlib.sha256(f"{client.base_url} {client.token}".encode()).hexdigest()[:12]
    return f"{app} {limit}"


def is_top_level_post(message: Message) -> bool:
    return message.is_post and not (message.address.thread_ts or is_direct(message.address.channel))


def _begins_progress(lease: Lease, message: Message) -> bool:
    """Whether this is progress of which Slack surely shows nothing yet."""
    if message.is_status:
        return message.progress and not (lease.retries or lease.losses)
    return message.progress and message.is_post and not message.doubts


def _admit(tx: Transaction, client: WebClient, message: Message, now: int) -> float | None:
    """Count one more run whose progress is shown. Return as `book_turn` does."""
    beginnings = _of_app(client, _NEW_STATUSES if message.is_status else _NEW_PROGRESS)
    needed = {beginnings: 1}
    if not message.is_status:  # the answer is a second post
        needed |= {_posts(client, message): 2, _of_app(client, _EDITS): 1 + _LEFT_BY_THE_REST}
    if any(rate_limits.room_at(tx, pace, turns) > now for pace, turns in needed.items()):
        return None
    return BUSY_SECONDS if rate_limits.try_book(tx, beginnings) is None else 0


def _share_edits(tx: Transaction, client: WebClient, message: Message, now: int) -> float:
    """Count a card's edit, and hold back a step's while turns are scarce. Return the seconds to wait."""
    edits = _of_app(client, _EDITS)
    if message.is_edit and not message.progress:
        if rate_limits.room_at(tx, edits, 1 + _LEFT_BY_THE_REST) <= now:
            rate_limits.try_book(tx, edits)
    elif message.is_edit and blocks.has_buttons(message.body):  # an ending has no Cancel button
        return max(rate_limits.room_at(tx, edits, 1 + _LEFT_BY_A_STEP) - now, 0) / 1000
    return 0


def _methods(message: Message) -> list[str]:
    if message.is_status:
        return [agent.SET_STATUS]
    if message.copy:
        return ["chat.update" if message.body else "chat.delete"]
    return [
        "chat.postMessage" if message.is_post else "chat.postEphemeral",
        *(["conversations.open"] if message.address.is_user else []),
        *(["conversations.info"] if is_top_level_post(message) else []),
        *(["conversations.history", "conversations.replies"] if message.doubts else []),
    ]


def _pace(client: WebClient, message: Message) -> Pace | None:
    if message.is_post:
        return _posts(client, message)
    return _of_app(client, _EDITS) if message.progress and not message.is_status else None


def _posts(client: WebClient, message: Message) -> Pace:
    return _of_app(client, replace(_POSTS, name=f"posts in {message.address.channel}"))


def _of_app(client: WebClient, pace: Pace) -> Pace:
    return replace(pace, name=limit_name(client, pace.name))
