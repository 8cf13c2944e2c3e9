"""Stores a run's attachments, labels them for its model, and notes what the asker must be told is unread.

Attachments lie apart from the question. So they vouch for nothing, select no workflow, and never reach the
request for an intent: all of those read the question alone.
"""

from collections.abc import Sequence
from dataclasses import replace

from sayso.config.model import Config
from sayso.jsondata import byte_size, clean, shorten
from sayso.models import Attachment, EventType, RunState, content_keys
from sayso.redaction import scrub_json
from sayso.results.shortening import Cut, Excerpt, excerpt_of, size_of
from sayso.times import moment
from sayso_orchestrator.planners.untrusted import cuts_in_words, label

_INTRODUCTION = "This came with the question. The person who asks did not type it."
_LONGEST_NAME = 120


def attachments_of(state: RunState) -> list[Attachment]:
    return [Attachment(**fields) for fields in state.get(content_keys.ATTACHMENTS) or ()]


def cuts_of(state: RunState) -> dict[int, list[Cut]]:
    """Return what the model was not shown of each shortened attachment, by its number from 1."""
    stored = state.get(content_keys.ATTACHMENT_CUTS) or {}
    return {int(number): [Cut(**fields) for fields in cuts] for number, cuts in stored.items()}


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
        excerpts = _excerpts(items, config.limits.result_bytes_shown)
        cuts = {number: excerpt.cuts for number, excerpt in sorted(excerpts.items()) if excerpt.cuts}
        shown = [_labelled(item, excerpts.get(number), state.now) for number, item in enumerate(items, 1)]
        state.keep(content_keys.ATTACHMENTS_SHOWN, "\n".join([_INTRODUCTION, *shown]))
        items = [
            replace(item, unread="end") if number in cuts else item for number, item in enumerate(items, 1)
        ]
        if cuts:
            stored = {str(number): [vars(cut) for cut in found] for number, found in cuts.items()}
            state.keep(content_keys.ATTACHMENT_CUTS, stored)
    if unread := [
        {"kind": item.kind, "name": item.name, "why": item.unread} for item in items if item.unread
    ]:
        state.keep(content_keys.UNREAD, unread)


def _cleaned(item: Attachment, max_depth: int) -> Attachment:
    name, content = (scrub_json(clean(value, max_depth)) for value in (item.name, item.content))
    return replace(item, name=shorten(" ".join(name.split()), _LONGEST_NAME), content=content)


def _excerpts(items: Sequence[Attachment], room: int) -> dict[int, Excerpt]:
    """Shorten the contents to fit the room, by number. What a short one leaves goes to the longer ones."""
    contents = {number: item.content for number, item in enumerate(items, 1) if item.content is not None}
    excerpts: dict[int, Excerpt] = {}
    for number in sorted(contents, key=lambda number: size_of(contents[number], room)):
        excerpts[number] = excerpt_of(contents[number], max(room, 0) // (len(contents) - len(excerpts)))
        room -= byte_size(excerpts[number].text)
    return excerpts


def _labelled(item: Attachment, excerpt: Excerpt | None, at: int) -> str:
    text = label("\n".join(filter(None, [item.name, excerpt.text if excerpt else ""])), item.kind, moment(at))
    if excerpt is None:
        return f"{text}\n[That could not be read ({item.unread}). Do not guess what it holds.]"
    if excerpt.cuts:
        text += f"\n{cuts_in_words(excerpt, moment(at))}"
    return f"{text}\n[Part of that is left out ({item.unread}).]" if item.unread else text
