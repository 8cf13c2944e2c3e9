"""The shape of what Slack sends, checked before any listener stores a part of it."""

import re
from collections.abc import Callable

from sayso.jsondata import Json, is_clean

_ID = re.compile(r"[\w.-]{0,200}", re.ASCII)


class Malformed(ValueError):
    """Its text names a field, and never quotes a value."""


def _is_id(value: Json) -> bool:
    return isinstance(value, str) and bool(_ID.fullmatch(value))


def _is_text(value: Json) -> bool:
    return isinstance(value, str)


def _is_our_own(value: Json) -> bool:
    """What Sayso put in a button or a view, and looks up when it comes back."""
    return isinstance(value, str) and is_clean(value)


_REQUIRED = {
    "url_verification": ["challenge"],
    "event_callback": ["team_id", "event.type"],
    "command": ["team_id", "user_id", "channel_id"],
    "block_actions": ["user.id", "actions.0.action_id"],
    "view_submission": ["user.id", "view.id", "view.type"],
    "app_mention": ["event.channel", "event.ts"],
    "message": ["event.channel"],
    "app_home_opened": ["event.user"],
}
_WHERE_PRESENT: dict[str, Callable[[Json], bool]] = {
    **dict.fromkeys(["type", "team_id", "user_id", "channel_id", "trigger_id"], _is_id),
    **dict.fromkeys(["team.id", "user.id", "user.team_id", "channel.id", "view.id"], _is_id),
    **dict.fromkeys(["message.ts", "message.thread_ts"], _is_id),
    **{f"container.{name}": _is_id for name in ("channel_id", "message_ts", "thread_ts")},
    **dict.fromkeys(["challenge", "command", "text", "response_url", "event.type"], _is_text),
    **dict.fromkeys(["actions.0.action_id", "actions.0.value"], _is_our_own),
    **dict.fromkeys(["view.callback_id", "view.private_metadata"], _is_our_own),
}
# Other events use these names for whole objects.
_PEOPLES_EVENTS = ("app_mention", "message", "app_home_opened")
_IN_PEOPLES_EVENTS: dict[str, Callable[[Json], bool]] = {
    **{f"event.{name}": _is_id for name in ("user", "channel", "ts", "thread_ts", "team", "user_team")},
    "event.text": _is_text,
}


def check(body: Json) -> None:
    if not isinstance(body, dict) or not body.keys() & {"type", "command", "ssl_check"}:
        raise Malformed("it is not an event, a command or an interaction")
    shapes = _WHERE_PRESENT | (_IN_PEOPLES_EVENTS if _at(body, "event.type") in _PEOPLES_EVENTS else {})
    for path, fits in shapes.items():
        if (value := _at(body, path)) is not None and not fits(value):
            raise Malformed(f"{path} has the wrong form")
    kinds = ["command"] if "command" in body else [body.get("type"), _at(body, "event.type")]
    required = [path for kind in kinds for path in _REQUIRED.get(kind or "", ())]
    if body.get("type") == "block_actions" and _at(body, "view") is None:
        required.append("container.channel_id")
    for path in required:
        if not _at(body, path):
            raise Malformed(f"{path} is missing")


def _at(value: Json, path: str) -> Json:
    for step in path.split("."):
        if value is None:
            break
        if step == "0" and isinstance(value, list):
            value = value[0] if value else None
        elif step != "0" and isinstance(value, dict):
            value = value.get(step)
        else:
            raise Malformed(f"what should hold {path} has the wrong form")
    return value
