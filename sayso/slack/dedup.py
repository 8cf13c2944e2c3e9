"""Marks each post, and finds it again. Slack takes no idempotency key, so this stands in for one."""

from slack_sdk import WebClient

from sayso.db.outbox import Copy, Message
from sayso.jsondata import JsonObject

_EVENT_TYPE = "sayso_message"
_PAGE = 200
_MARGIN_SECONDS = 120


def marked(message: Message) -> JsonObject:
    """Twice over: Slack may drop metadata, and plain text has no block."""
    content = [{**first, "block_id": message.id} for first in message.body["blocks"][:1]]
    mark = {"event_type": _EVENT_TYPE, "event_payload": {"id": message.id, "version": message.version}}
    return {**message.body, "blocks": content + message.body["blocks"][1:], "metadata": mark}


def find(
    client: WebClient, message: Message, channel: str, thread_ts: str | None, now: int
) -> tuple[Copy, str] | None:
    """The copy that an earlier attempt left, and its version if it tells."""
    if thread_ts:
        pages = client.conversations_replies(
            channel=channel, ts=thread_ts, limit=_PAGE, include_all_metadata=True
        )
    else:
        pages = client.conversations_history(channel=channel, limit=_PAGE, include_all_metadata=True)
    reach = (now - (message.attempted_at or 0)) / 1000 + _MARGIN_SECONDS
    newest = None
    for page in pages:
        for posted in page["messages"]:
            if (version := _version_of(posted, message)) is not None:
                return Copy(channel, posted["ts"]), version
            # History runs newest first. Slack's clock is not ours, so only its own times are compared.
            newest = newest or float(posted["ts"])
            if not thread_ts and float(posted["ts"]) < newest - reach:
                return None
    return None


def _version_of(posted: JsonObject, message: Message) -> str | None:
    if not posted.get("bot_id"):
        return None
    mark = (posted.get("metadata") or {}).get("event_payload") or {}
    if mark.get("id") == message.id:
        return str(mark.get("version"))
    return "" if any(block.get("block_id") == message.id for block in posted.get("blocks") or ()) else None
