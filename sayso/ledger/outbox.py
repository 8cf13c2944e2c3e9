"""Messages owed to Slack, each written in the transaction that caused it.

A message has a key. Putting the same key again edits that message, and edits that are not yet
sent merge. Messages to one thread share a lane, which is delivered in order.
"""

import hashlib
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from sayso.jsondata import JsonObject, canonical
from sayso.ledger import scope, work
from sayso.ledger.scope import Tx
from sayso.ledger.tables import NOW, outbox
from sayso.ledger.work import Task


@dataclass(frozen=True)
class Address:
    channel: str
    thread_ts: str | None = None
    only_for: str | None = None
    """The one Slack user who may see it."""

    @property
    def lane(self) -> str:
        return f"{self.channel}/{self.thread_ts or ''}"


@dataclass(frozen=True)
class Message:
    key: str
    run_id: str | None
    address: Address
    body: JsonObject
    version: str
    """A digest of the body, so that an edit which changes nothing is not sent."""
    ts: str | None
    """Slack's id for it, once it is posted."""
    attempted_at: int | None
    """When a post was first begun. If `ts` is still unset, Slack may or may not have it."""


_row = outbox.c
_THIS = _row.key == sa.bindparam("this_key")
_BODY = sa.bindparam("new_body", type_=_row.body.type)
_VERSION = sa.bindparam("new_version", type_=sa.Text)
_PUT = scope.Upsert(
    outbox,
    key=("key",),
    new={"body": _BODY, "version": _VERSION, "owed": True, "created_at": NOW},
    existing={
        "body": sa.case((_row.version == _VERSION, _row.body), else_=_BODY),
        "owed": _row.owed | (_row.version != _VERSION),
        "version": _VERSION,
    },
)
_NEXT = (
    scope.select(
        outbox, _row.key, _row.run_id, _row.address, _row.body, _row.version, _row.ts, _row.attempted_at
    )
    .where(_row.lane == sa.bindparam("this_lane"), sa.text("owed"))
    .order_by(_row.position)
    .limit(1)
)
_UPDATE = scope.update(outbox).where(_THIS)
_ATTEMPTED = _UPDATE.values(attempted_at=sa.func.coalesce(_row.attempted_at, NOW))
_EDITED_SINCE = _row.version != sa.bindparam("sent_version")
_SENT = _UPDATE.values(owed=_EDITED_SINCE, body=sa.case((_EDITED_SINCE, _row.body), else_=None), error=None)
_KEEP_FIRST = _UPDATE.values(ts=sa.func.coalesce(_row.ts, sa.bindparam("found"))).returning(_row.ts)


def put(tx: Tx, key: str, address: Address, body: JsonObject, *, run_id: str | None = None) -> None:
    version = hashlib.sha256(canonical([key, body]).encode()).hexdigest()
    place = {"lane": address.lane, "address": asdict(address)}
    tx.run(_PUT, key=key, run_id=run_id, new_body=body, new_version=version, **place)
    work.schedule(tx, Task.DELIVER, address.lane)


def next_owed(tx: Tx, lane: str) -> Message | None:
    row = tx.run(_NEXT, this_lane=lane).first()
    return Message(**{**row._mapping, "address": Address(**row.address)}) if row else None


def mark_attempted(tx: Tx, message: Message) -> None:
    tx.run(_ATTEMPTED, this_key=message.key)


def forget_attempt(tx: Tx, message: Message) -> None:
    """Slack surely refused it, so there is no copy to look for."""
    tx.run(_UPDATE, this_key=message.key, attempted_at=None)


def keep_first_copy(tx: Tx, message: Message, ts: str) -> str:
    """Record this copy unless another is recorded, and return the one that stands. It needs no lease."""
    return str(tx.run(_KEEP_FIRST, this_key=message.key, found=ts).scalar_one())


def mark_sent(tx: Tx, message: Message) -> None:
    tx.run(_SENT, this_key=message.key, sent_version=message.version)


def mark_failed(tx: Tx, message: Message, error: str, *, for_good: bool) -> None:
    """The body is kept either way, so nothing is lost."""
    tx.run(_UPDATE, this_key=message.key, error=error, owed=not for_good)
