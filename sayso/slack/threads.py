"""Reads the messages above one in a Slack thread, and chooses those that fit."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import islice

from slack_sdk import WebClient

from sayso.jsondata import JsonObject, byte_size, spelled

MOST_MESSAGES = 50
_PAGE = 1000
_MOST_PAGES = 3


def messages_above(
    client: WebClient, channel: str, thread_ts: str, ts: str, since: str
) -> tuple[list[JsonObject], bool]:
    """Return the messages between `since` and `ts`, oldest first, and whether those are all of them."""
    pages = client.conversations_replies(channel=channel, ts=thread_ts, oldest=since, latest=ts, limit=_PAGE)
    found: dict[Decimal, JsonObject] = {}
    has_more = False
    for page in islice(pages, _MOST_PAGES):
        # Slack repeats the thread's first message, whatever the range.
        found |= {Decimal(message["ts"]): message for message in page["messages"]}
        has_more = bool(page.get("has_more"))
    return [found[at] for at in sorted(found) if Decimal(since) < at < Decimal(ts)], not has_more


def first_and_latest(messages: Sequence[JsonObject]) -> list[JsonObject]:
    """Keep `MOST_MESSAGES`. The first says what a thread is about, and the latest where it stands."""
    return [*messages[:1], *messages[1:][1 - MOST_MESSAGES :]]


def within(messages: Sequence[JsonObject], room: int) -> list[JsonObject]:
    """Leave out messages, from the second on, until the list fits in this many bytes. The last one stays."""
    kept = list(messages)
    size = byte_size(spelled(kept))
    while size > room and len(kept) > 2:
        size -= byte_size(spelled(kept.pop(1))) + len(", ")
    return kept
