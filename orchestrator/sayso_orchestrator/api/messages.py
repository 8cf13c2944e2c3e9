"""HTTP routes with which operators see the Slack messages that were not delivered, and try them again."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from sayso.db import outbox
from sayso.db.outbox import Message
from sayso.times import moment
from sayso.web.auth import CurrentRuntime, Operator
from sayso.web.listing import AskedWindow, Listing

router = APIRouter(prefix="/v1/messages", tags=["messages"])


class MessageView(BaseModel):
    """It leaves out the content, which may be meant for one person."""

    id: str
    key: str
    run_id: str | None
    channel: str
    thread_ts: str | None
    cause: str | None
    failures: int
    retrying: bool
    created_at: datetime


@router.get("")
def list_messages(
    runtime: CurrentRuntime,
    operator: Operator,
    window: AskedWindow,
    status: Literal["undeliverable"] = "undeliverable",
) -> Listing[MessageView]:
    """Those that were given up, and those that keep failing, newest first."""
    with runtime.ledger.read(operator.tenant_id) as tx:
        page = outbox.undeliverable(tx, window)
    return Listing(items=[_view(message, retrying=message.owed) for message in page.items], next=page.next)


@router.post("/{message_id}/retry")
def retry_message(runtime: CurrentRuntime, operator: Operator, message_id: str) -> MessageView:
    """Send it to the same address again. Mend the cause first."""
    with runtime.ledger.write(operator.tenant_id) as tx:
        return _view(outbox.retry(tx, message_id, by=operator.person), retrying=True)


@router.post("/{message_id}/drop", status_code=204)
def drop_message(runtime: CurrentRuntime, operator: Operator, message_id: str) -> None:
    """Take one that was given up off the list, unsent."""
    with runtime.ledger.write(operator.tenant_id) as tx:
        outbox.drop(tx, message_id, by=operator.person)


def _view(message: Message, retrying: bool) -> MessageView:
    return MessageView(
        id=message.id,
        key=message.key,
        run_id=message.run_id,
        channel=message.address.channel,
        thread_ts=message.address.thread_ts,
        cause=message.error,
        failures=message.failures,
        retrying=retrying,
        created_at=moment(message.created_at),
    )
