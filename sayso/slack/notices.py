"""Short messages to the person who asked."""

from collections.abc import Sequence

from sayso.jsondata import JsonObject
from sayso.ledger import outbox
from sayso.ledger.change import RunChange
from sayso.slack import blocks

_PREVIEW_LENGTH = 300


def body_of(text: str, content: Sequence[JsonObject] | None = None) -> JsonObject:
    """`text` is what a notification shows, and the whole message if there is no other content."""
    return {
        "text": blocks.inert(text[:_PREVIEW_LENGTH]),
        "blocks": list(content or [blocks.plain_section(text)]),
    }


def tell_asker(change: RunChange, key: str, text: str, content: Sequence[JsonObject] | None = None) -> None:
    """Does nothing for a run that did not come from Slack: those askers read the run itself."""
    if change.run.reply_to is not None:
        address = outbox.Address(**change.run.reply_to)
        outbox.put(change.tx, key, address, body_of(text, content), run_id=change.run.id)
