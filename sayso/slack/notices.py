"""Short messages to the person who asked."""

from collections.abc import Sequence

from sayso.db import Transaction, outbox
from sayso.jsondata import JsonObject
from sayso.models import Run
from sayso.runtime import Runtime
from sayso.slack import blocks

_PREVIEW_LENGTH = 300


def body_of(text: str, content: Sequence[JsonObject] | None = None) -> JsonObject:
    """Build a message's body. `text` is what a notification shows, and is the default content."""
    preview = blocks.inert(text[:_PREVIEW_LENGTH])
    return {"text": preview, "blocks": list(content or [blocks.plain_section(text)])}


def askers_address(run: Run) -> outbox.Address | None:
    """Return where a run's content may go: where it was asked, or a direct message once it is private.

    A run can turn private between two messages. No `reply_to` leads to a channel shared with another company:
    a question from one is answered directly, and a schedule's or trigger's channel is checked on delivery.
    """
    if run.reply_to is None:
        return None
    asked_in = outbox.Address(**run.reply_to)
    if not run.private or is_direct(asked_in.channel):
        return asked_in
    return outbox.Address(run.slack_user) if run.slack_user else None


def is_direct(channel: str) -> bool:
    """Whether this is one person's conversation with the bot, named by its own id or by theirs."""
    return channel.startswith(("D", "U", "W"))


def is_automatic(run: Run, address: outbox.Address) -> bool:
    """Whether this is the channel of a schedule's or a trigger's run. What a person asks has a thread."""
    if run.thread is not None or address.thread_ts is not None or is_direct(address.channel):
        return False
    return run.reply_to is not None and run.reply_to["channel"] == address.channel


def tell(runtime: Runtime, tenant_id: str, key: str, address: outbox.Address, text: str) -> None:
    """Put a plain message, in a transaction of its own."""
    with runtime.ledger.write(tenant_id) as tx:
        outbox.put(tx, key, address, body_of(text))


def tell_asker(
    tx: Transaction, run: Run, key: str, text: str, content: Sequence[JsonObject] | None = None
) -> None:
    """Put a message to the asker, if the run came from Slack. Other askers read the run itself."""
    if address := askers_address(run):
        outbox.put(tx, key, address, body_of(text, content), run_id=run.id)
