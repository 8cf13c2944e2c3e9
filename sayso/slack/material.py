"""Finds what a Slack message brings beside its typed text: forwards, files, and the thread above it."""

import html
import re
from collections.abc import Iterator
from typing import TypedDict

from sayso.jsondata import Json, JsonObject, clean_text
from sayso.redaction import scrub

_ENTITY = re.compile("&(?:amp|lt|gt);")
_WORDED = ("pretext", "title", "text", "value")
_NESTED = ("message_blocks", "message", "blocks", "fields", "elements", "rows")


class SharedFile(TypedDict):
    id: str
    name: str
    is_forwarded: bool


class Forward(TypedDict):
    author: str
    text: str


class Material(TypedDict):
    """All that can be known of it without asking Slack. It is stored until a worker fetches the rest."""

    channel: str
    ts: str
    thread_ts: str | None
    """The thread whose earlier messages are to be read, if any."""
    bot_users: list[str]
    forwards: list[Forward]
    files: list[SharedFile]


def message_key(channel: str, ts: str) -> str:
    """Name a message. It can arrive under many event ids, but it has only one channel and time."""
    return f"slack/{channel}/{ts}"


def material_of(event: JsonObject, bot_users: set[str], *, with_thread: bool) -> Material | None:
    """Return what a message brings, or None if it is only typed text."""
    thread_ts = event.get("thread_ts") if with_thread and event.get("thread_ts") != event["ts"] else None
    forwards = [
        Forward(author=_plain(item.get("author_name") or item.get("author_id") or "?"), text=_quoted(item))
        for item in forwards_in(event)
    ]
    files = files_in(event)
    if not (thread_ts or forwards or files):
        return None
    return Material(
        channel=event["channel"],
        ts=event["ts"],
        thread_ts=thread_ts,
        bot_users=sorted(bot_users),
        forwards=forwards,
        files=files,
    )


def files_in(message: JsonObject) -> list[SharedFile]:
    """List a message's files, and then those of the messages that it forwards."""
    # In a channel shared with another company, an event gives only the file's id.
    return [
        SharedFile(
            id=file["id"], name=_plain(file.get("name") or file["id"]), is_forwarded=part is not message
        )
        for part in (message, *forwards_in(message))
        for file in part.get("files") or ()
    ]


def words_in(message: JsonObject) -> str:
    """Return all that a message shows. An app's alert often has its facts only in blocks or attachments."""
    # A person's `rich_text` block only repeats their text.
    laid_out = [block for block in message.get("blocks") or () if block.get("type") != "rich_text"]
    texts = [_plain(message.get("text") or ""), *map(_plain, _texts(laid_out))]
    for item in message.get("attachments") or ():
        author = f"[{_plain(item['author_name'])}] " if item.get("author_name") else ""
        texts.append(author + _quoted(item))
    texts += [f"[file: {file['name']}]" for file in files_in(message)]
    return "\n".join(dict.fromkeys(filter(None, texts)))


def forwards_in(message: JsonObject) -> list[JsonObject]:
    """List the messages that this one forwards.

    A pasted link to a message counts too, once Slack shows that message beneath it.
    """
    items = message.get("attachments") or ()
    return [item for item in items if item.get("is_share") or item.get("is_msg_unfurl")]


def _quoted(item: JsonObject) -> str:
    found = _texts(item, with_rich_text=not item.get("text"))
    return _plain("\n".join(found) or item.get("fallback") or "")


def _texts(node: Json, *, with_rich_text: bool = True) -> Iterator[str]:
    if isinstance(node, list):
        for inner in node:
            yield from _texts(inner, with_rich_text=with_rich_text)
    elif isinstance(node, dict) and node.get("type") != "actions":
        if node.get("type") == "rich_text" and not with_rich_text:
            return
        if node.get("title") and "value" in node:  # a field, whose value means nothing without its title
            yield f"{node['title']}: {node['value']}"
            return
        for key in (*_WORDED, *_NESTED):
            if not isinstance(inner := node.get(key), str):
                yield from _texts(inner, with_rich_text=with_rich_text)
            elif inner:
                yield inner


def _plain(text: str) -> str:
    return scrub(clean_text(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)))
