"""Stores a run's attachments, labels them for its model, and notes what the asker must be told is unread.

Attachments lie apart from the question. So they vouch for nothing, select no workflow, and never reach the
request for an intent: all of those read the question alone.
"""

from collections.abc import Sequence
from dataclasses import replace

from sayso.config.model import Config
from sayso.jsondata import byte_size, clean, cut, readable, shorten
from sayso.models import Attachment, EventType, RunState, content_keys
from sayso.redaction import scrub_json
from sayso.times import moment
from sayso_orchestrator.planners.untrusted import label

_INTRODUCTION = "This came with the question. The person who asks did not type it."
_LONGEST_NAME = 120


def attachments_of(state: RunState) -> list[Attachment]:
    return [Attachment(**fields) for fields in state.get(content_keys.ATTACHMENTS) or ()]


def attach(state: RunState, config: Config, attachments: Sequence[Attachment]) -> None:
    """Give a run all its attachments, and mark it as untrusted. Call it once, before the first step."""
    if not attachments:
        return
    items = [_cleaned(item, config.limits.json_depth) for item in attachments]
    digest = state.keep(content_keys.ATTACHMENTS, [vars(item) for item in items])
    state.record(EventType.ATTACHED, kinds=[item.kind for item in items], attachments_digest=digest)
    state.expose(untrusted=True)
    if state.run.planner_kind == "workflow":
        items = [replace(item, unread="by_workflow") for item in items if item.kind in ("file", "forward")]
    else:
        items = _fitted(items, config.limits.result_bytes_shown)
        shown = [_INTRODUCTION, *(_labelled(item, state.now) for item in items)]
        state.keep(content_keys.ATTACHMENTS_SHOWN, "\n".join(shown))
    if unread := [
        {"kind": item.kind, "name": item.name, "why": item.unread} for item in items if item.unread
    ]:
        state.keep(content_keys.UNREAD, unread)


def _cleaned(item: Attachment, max_depth: int) -> Attachment:
    name, content = (scrub_json(clean(value, max_depth)) for value in (item.name, item.content))
    return replace(item, name=shorten(" ".join(name.split()), _LONGEST_NAME), content=content)


def _fitted(items: Sequence[Attachment], room: int) -> list[Attachment]:
    """Turn the contents into text that fits the room. What a short one leaves goes to the longer ones."""
    texts = {place: readable(item.content) for place, item in enumerate(items) if item.content is not None}
    fitted = list(items)
    for done, place in enumerate(sorted(texts, key=lambda place: byte_size(texts[place]))):
        text = cut(texts[place], room // (len(texts) - done))
        room -= byte_size(text)
        unread = items[place].unread if text == texts[place] else "end"
        fitted[place] = replace(items[place], content=text, unread=unread)
    return fitted


def _labelled(item: Attachment, at: int) -> str:
    text = label("\n".join(filter(None, [item.name, item.content])), item.kind, moment(at))
    if item.content is None:
        return f"{text}\n[That could not be read ({item.unread}). Do not guess what it holds.]"
    return f"{text}\n[Part of that is left out ({item.unread}).]" if item.unread else text
