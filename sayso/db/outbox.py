"""Messages owed to Slack and to webhooks, each written in the transaction that caused it.

A message has a key. Putting the same key again edits that message, and edits that are not yet
sent merge. Posts to one thread share a lane, which is delivered in order. Once posted, a message
moves to a lane of its own, so that its edits hold up nothing else.

What a sender records of a post needs no lease: it is what Slack did, whoever asked for it.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Any

import sqlalchemy as sa

from sayso.db import jobs, paging, scope
from sayso.db.actions import ActionType, record
from sayso.db.tables import NOW, outbox
from sayso.db.transaction import Transaction
from sayso.errors import Conflict, NotFound
from sayso.jsondata import JsonObject, canonical
from sayso.keys import new_id
from sayso.models import Task

# After this many failures in a row a message is shown to operators, though it is still being tried.
_WORRYING_FAILURES = 3
_CUTS_IN, _IN_TURN = 0, 1
_STATUS = "status:"
WEBHOOK = "webhook:"
"""Begins the key and the lane of a message for a webhook."""


@dataclass(frozen=True)
class Address:
    channel: str
    """A channel's id, a user's for a direct message, or a webhook's host."""
    thread_ts: str | None = None
    only_for: str | None = None
    """The one Slack user who may see it."""

    @property
    def lane(self) -> str:
        thread = f"{self.channel}/{self.thread_ts or ''}"
        return f"{thread}/{self.only_for}" if self.only_for else thread

    @property
    def is_user(self) -> bool:
        return self.channel.startswith(("U", "W"))


@dataclass(frozen=True)
class Copy:
    """A message as Slack names it."""

    channel: str
    ts: str


@dataclass(frozen=True)
class Message:
    id: str
    """Marks its copy in Slack."""
    key: str
    run_id: str | None
    address: Address
    under: str | None
    """The key of the message that it replies to."""
    progress: bool
    body: JsonObject
    """Empty once it is sent with no edit in doubt, and for a surplus copy, which is owed its deletion."""
    version: str
    """A digest of the body, so that an edit which changes nothing is not sent."""
    owed: bool
    turn_at: int | None
    """The time that it has booked under Slack's rate limits."""
    copy: Copy | None
    doubts: int
    """Posts that were begun, and that Slack may or may not have. Once it has a copy, edits under way."""
    attempted_at: int | None
    """When the first of those was begun."""
    failures: int
    error: str | None
    created_at: int

    @property
    def is_status(self) -> bool:
        return self.key.startswith(_STATUS)

    @property
    def is_webhook(self) -> bool:
        return self.key.startswith(WEBHOOK)

    @property
    def is_post(self) -> bool:
        return self.copy is None and self.address.only_for is None and not self.is_status

    @property
    def is_edit(self) -> bool:
        return self.copy is not None and bool(self.body)


_row = outbox.c
_THIS = _row.key == sa.bindparam("this_key")
_BODY = sa.bindparam("new_body", type_=_row.body.type)
_VERSION = sa.bindparam("new_version", type_=sa.Text)
_PROGRESS = sa.bindparam("is_progress", type_=sa.Boolean)
_FRESH = {"owed": True, "rank": _IN_TURN, "doubts": 0, "failures": 0, "created_at": NOW}
_PUT = scope.Upsert(
    outbox,
    key=("key",),
    new={"body": _BODY, "version": _VERSION, "progress": _PROGRESS, **_FRESH},
    existing={
        "body": sa.case((_row.version == _VERSION, _row.body), else_=_BODY),
        "owed": _row.owed | (_row.version != _VERSION),
        "version": _VERSION,
        "progress": _PROGRESS,
        "turn_at": sa.case((_row.progress == _PROGRESS, _row.turn_at), else_=None),
    },
)
_LANE_IF_OWED = scope.select(outbox, _row.lane).where(_THIS, _row.owed)
_SELECT = scope.select(
    outbox, _row.channel, _row.ts, *(_row[field.name] for field in fields(Message) if field.name != "copy")
)
_GET = _SELECT.where(_THIS)
_ADDRESSES = scope.select(outbox, _row.key, _row.address).where(_row.run_id == sa.bindparam("this_run"))
_OWED_IN_LANE = _SELECT.where(_row.lane == sa.bindparam("this_lane"), sa.text("owed"))
_NEXT = _OWED_IN_LANE.order_by(_row.rank, _row.position).limit(1)
_TRY_LOCK = _OWED_IN_LANE.where(_THIS).with_for_update(skip_locked=True)
UNDELIVERABLE = _row.error.is_not(None) & (~_row.owed | (_row.failures >= _WORRYING_FAILURES))
_TROUBLED = _SELECT.where(UNDELIVERABLE)
_UPDATE = scope.update(outbox).where(_THIS)
_BEGIN_ATTEMPT = _UPDATE.values(
    doubts=_row.doubts + 1, attempted_at=sa.case((_row.doubts == 0, NOW), else_=_row.attempted_at)
)
_END_ATTEMPT = _UPDATE.where(_row.id == sa.bindparam("this_id"), _row.doubts > 0).values(
    doubts=_row.doubts - 1
)
_EDITED_SINCE = _row.version != sa.bindparam("sent_version")
_SENT = _UPDATE.where(_row.owed).values(
    owed=_EDITED_SINCE,
    # An older edit that is still under way may overwrite this one, which must then be sent again.
    body=sa.case((_EDITED_SINCE | (_row.doubts > 0), _row.body), else_=None),
    turn_at=None,
    failures=0,
    error=None,
)
_FIRST_COPY = _UPDATE.where(_row.ts.is_(None), _row.id == sa.bindparam("this_id"))
_FAILED = _UPDATE.where(_row.owed).values(failures=_row.failures + 1, turn_at=None)
# The version goes too, as an unsalted digest of the body.
_ERASE = scope.update(outbox).values(body=sa.case((_row.body.is_not(None), _BODY), else_=None), version="")
_UNEDITED = _UPDATE.where(_row.owed, ~_EDITED_SINCE)


def put(
    tx: Transaction, key: str, address: Address, body: JsonObject, *, progress: bool = False, **columns: Any
) -> None:
    """Owe a message to Slack, or an edit if its key is known. It keeps the address that it was first given.

    With `progress`, this content is soon out of date: it is paced, gives way to all else, and is dropped if
    Slack has no room to post it, or its message has gone. `columns`, such as `run_id`, are set on a new
    message.
    """
    version = hashlib.sha256(canonical([key, body]).encode()).hexdigest()
    columns = {"lane": address.lane, "address": asdict(address), "is_progress": progress, **columns}
    tx.run(_PUT, id=new_id("msg"), key=key, new_body=body, new_version=version, **columns)
    _schedule_delivery(tx, key)


def put_reply(tx: Transaction, key: str, under: str, body: JsonObject) -> None:
    """Reply to the message with the key `under`, posted yet or not. If none was put, this does nothing."""
    if parent := get(tx, under):
        put(tx, key, parent.address, body, run_id=parent.run_id, under=under)


def put_status(tx: Transaction, name: str, address: Address, body: JsonObject, **columns: Any) -> None:
    """Owe Slack a thread's status. Statuses have a lane of their own, so that they hold up no post."""
    put(tx, _STATUS + name, address, body, lane=_STATUS + address.lane, **columns)


def get_status(tx: Transaction, name: str) -> Message | None:
    return get(tx, _STATUS + name)


def erase(tx: Transaction, keys: Iterable[str], notice: JsonObject) -> None:
    """Forget what these messages say. One that is still to be sent says the notice instead."""
    tx.run_each(_ERASE.where(_THIS), [{"this_key": key, "new_body": notice} for key in keys])


def keys_starting(tx: Transaction, prefix: str) -> list[str]:
    return list(tx.run(scope.select(outbox, _row.key).where(_row.key.startswith(prefix))).scalars())


def addresses_in_run(tx: Transaction, run_id: str) -> dict[str, Address]:
    """Return where each of a run's messages goes, by its key."""
    return {row.key: Address(**row.address) for row in tx.run(_ADDRESSES, this_run=run_id)}


def erase_of_run(tx: Transaction, run_id: str, notice: JsonObject) -> None:
    """Erase a run's messages, but for its webhooks, which hold no content."""
    tx.run(_ERASE.where(_row.run_id == run_id, ~_row.key.startswith(WEBHOOK)), new_body=notice)


def _schedule_delivery(tx: Transaction, key: str) -> None:
    if (lane := tx.run(_LANE_IF_OWED, this_key=key).scalar()) is not None:
        jobs.schedule(tx, _sender_of(lane), lane)


def _sender_of(lane: str) -> Task:
    return Task.SEND_WEBHOOK if lane.startswith(WEBHOOK) else Task.DELIVER


def get(tx: Transaction, key: str) -> Message | None:
    row = tx.run(_GET, this_key=key).first()
    return _message(**row._mapping) if row else None


def next_owed(tx: Transaction, lane: str) -> Message | None:
    row = tx.run(_NEXT, this_lane=lane).first()
    return _message(**row._mapping) if row else None


def try_lock(tx: Transaction, key: str, lane: str) -> Message | None:
    """Lock and read a message. Return None if that would mean waiting, or the lane no longer owes it."""
    row = tx.run(_TRY_LOCK, this_key=key, this_lane=lane).first()
    return _message(**row._mapping) if row else None


def undeliverable(tx: Transaction, window: paging.Window) -> paging.Page[Message]:
    """List the messages that were given up, and those that keep failing."""
    return paging.newest_first(tx, outbox, _TROUBLED, window, _message)


def retry(tx: Transaction, message_id: str, *, by: str) -> Message:
    """Owe a failed message again, at once."""
    failed = _SELECT.where(_row.id == message_id, _row.error.is_not(None))
    if (row := tx.run(failed.with_for_update()).first()) is None:
        if tx.run(scope.select(outbox, _row.key).where(_row.id == message_id)).first():
            raise Conflict("This message has been delivered, or is on its way.")
        raise NotFound("There is no such message.")
    tx.run(_UPDATE, this_key=row.key, owed=True, failures=0, error=None)
    lane = tx.run(_LANE_IF_OWED, this_key=row.key).scalar_one()
    jobs.remove(tx, _sender_of(lane), lane)  # cuts any backing off short
    jobs.schedule(tx, _sender_of(lane), lane)
    record(tx, ActionType.MESSAGE_RETRIED, by=by, message=message_id, run=row.run_id)
    return _message(**row._mapping)


def drop(tx: Transaction, message_id: str, *, by: str) -> None:
    """Stop listing a message that was given up."""
    this = _SELECT.where(_row.id == message_id)
    if (row := tx.run(this.with_for_update()).first()) is None:
        raise NotFound("There is no such message.")
    if row.owed or row.error is None:
        raise Conflict("Only a message that Sayso has given up can be dropped.")
    tx.run(_UPDATE, this_key=row.key, failures=0, error=None)
    record(tx, ActionType.MESSAGE_DROPPED, by=by, message=message_id, run=row.run_id)


def book_turn(tx: Transaction, message: Message, at: int | None) -> None:
    tx.run(_UPDATE.where(_row.progress == message.progress), this_key=message.key, turn_at=at)


def begin_attempt(tx: Transaction, message: Message) -> None:
    tx.run(_BEGIN_ATTEMPT, this_key=message.key)


def post_refused(tx: Transaction, message: Message) -> None:
    """Record that Slack surely refused an attempt, which so left no copy to look for."""
    tx.run(_END_ATTEMPT.where(_row.ts.is_(None)), this_key=message.key, this_id=message.id)


def end_edit(tx: Transaction, message: Message) -> None:
    tx.run(_END_ATTEMPT, this_key=message.key, this_id=message.id)


def owe_again(tx: Transaction, message: Message) -> None:
    """Have the newest content sent once more, even if a sender is about to mark it as sent."""
    tx.run(_UPDATE.where(_row.body.is_not(None)), this_key=message.key, owed=True, version=new_id("stale"))
    _schedule_delivery(tx, message.key)


def mark_posted(tx: Transaction, message: Message, copy: Copy, version: str) -> None:
    """Record a post. The first copy to be recorded stands, and a rival sender's is owed its deletion."""
    lane = f"{copy.channel}#{copy.ts}"
    first = tx.run(_FIRST_COPY, this_key=message.key, this_id=message.id, lane=lane, doubts=0, **asdict(copy))
    if first.rowcount:
        mark_sent(tx, message, version)
        _schedule_delivery(tx, message.key)
    elif (standing := get(tx, message.key)) and standing.copy != copy:
        put(tx, f"surplus:{lane}", Address(copy.channel), {}, lane=lane, **asdict(copy))


def mark_sent(tx: Transaction, message: Message, version: str) -> None:
    tx.run(_SENT, this_key=message.key, sent_version=version)


def forget(tx: Transaction, message: Message) -> None:
    """Delete a message that nothing will edit: a webhook that was sent, or progress that is left out."""
    tx.run(scope.delete(outbox).where(_THIS), this_key=message.key)


def mark_failed(tx: Transaction, message: Message, error: str, *, for_good: bool) -> None:
    """Count a failure. The body is kept even if the message is given up, so that it can be retried."""
    tx.run(_FAILED, this_key=message.key, error=error, owed=not for_good)


def post_anew(tx: Transaction, message: Message, address: Address) -> None:
    """Forget its copy, which is gone or out of reach."""
    place = {"lane": address.lane, "address": asdict(address), "channel": None, "ts": None}
    unposted = _UPDATE.where(_row.owed, _row.id == message.id)
    tx.run(unposted, this_key=message.key, id=new_id("msg"), doubts=0, turn_at=None, **place)
    _schedule_delivery(tx, message.key)


def replace_body(tx: Transaction, message: Message, first: JsonObject, *more: JsonObject) -> None:
    """Say the same in another form. What does not fit in one message follows it directly."""
    result = tx.run(_UNEDITED, this_key=message.key, sent_version=message.version, body=first, rank=_CUTS_IN)
    if result.rowcount:
        for number, body in enumerate(more):
            key = f"{message.key}+{number}"
            put(tx, key, message.address, body, run_id=message.run_id, under=message.under)
            tx.run(_UPDATE, this_key=key, rank=_CUTS_IN)


def _message(
    address: JsonObject, body: JsonObject | None, channel: str, ts: str | None, **columns: Any
) -> Message:
    copy = Copy(channel, ts) if ts else None
    return Message(address=Address(**address), body=body or {}, copy=copy, **columns)
