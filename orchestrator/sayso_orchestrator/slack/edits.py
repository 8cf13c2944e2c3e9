"""Decides whether an edited message is to be heard as a question.

Slack tells of an edit as `message_changed`, and also as `app_mention` if the new text mentions the bot.
Both keep the message's `ts`, from which a run's request key is made, so there is at most one run.
"""

from collections.abc import Set

from sayso.jsondata import JsonObject
from sayso_orchestrator.slack.questions import mentioned

# An older message may have been answered by a run that this ledger does not have.
_RECENT_SECONDS = 24 * 3600


def as_heard(event: JsonObject, bot_users: Set[str]) -> JsonObject | None:
    """Return the event as a message, or None for an edit that cannot have added a mention of the bot."""
    if event.get("subtype") == "message_changed":
        message, before = event.get("message") or {}, event.get("previous_message") or {}
        is_new = bool(before) and not _mentions(before, bot_users)
        event = message | {"type": "message", "channel": event["channel"]}
    elif edit := event.get("edited"):
        is_new = "ts" in edit and float(edit["ts"]) - float(event["ts"]) < _RECENT_SECONDS
    else:
        return event
    is_by_author = "edited" in event and event["edited"].get("user") == event.get("user")
    return event if is_new and is_by_author and _mentions(event, bot_users) else None


def _mentions(message: JsonObject, bot_users: Set[str]) -> bool:
    return not bot_users.isdisjoint(mentioned(message.get("text") or ""))
