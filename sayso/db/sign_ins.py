"""Who has signed in to which hosted MCP server, and the encrypted values that OAuth keeps for them."""

from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import jobs, pins, scope
from sayso.db.actions import ActionType, record
from sayso.db.tables import NOW, oauth_values, sign_ins
from sayso.db.transaction import Transaction

AWAITED = "sign-in:"
GRANTS = "grant/"
"""How the keys begin of the values that say where each account's tokens came from."""
_LOCK = "sign-ins"


@dataclass(frozen=True)
class SignIn:
    source: str
    account: str
    """A person, or empty for the whole tenant."""
    signed_by: str | None = None
    signed_at: int | None = None
    """None while somebody has to sign in."""
    scopes: str | None = None
    """What the server has asked for beyond its usual scopes, separated by spaces."""
    awaited_until: int | None = None
    """When the last run that waits for it gives up."""


_row, _value = sign_ins.c, oauth_values.c
_ALL = scope.select(sign_ins, *(_row[name] for name in SignIn.__annotations__))
_THIS = (_row.source == sa.bindparam("this_source"), _row.account == sa.bindparam("this_account"))
_SIGNED = {"signed_by": sa.bindparam("by", type_=sa.Text), "signed_at": NOW, "awaited_until": None}
_SIGN_IN = scope.Upsert(sign_ins, ("source", "account"), new=_SIGNED, existing=_SIGNED)
_UNTIL = sa.bindparam("until", type_=sa.BigInteger)
_AWAIT = scope.Upsert(
    sign_ins,
    ("source", "account"),
    new={"awaited_until": _UNTIL},
    existing={"awaited_until": sa.case((_row.awaited_until > _UNTIL, _row.awaited_until), else_=_UNTIL)},
)
_LIVE_VALUE = scope.select(oauth_values, _value.value).where(
    _value.key == sa.bindparam("this_key"), _value.expires_at.is_(None) | (_value.expires_at > NOW)
)
_REMOVE_VALUES = scope.delete(oauth_values).where(
    (_value.key == sa.bindparam("this_key")) | (_value.expires_at <= NOW)
)


def awaited(source: str) -> str:
    """What work waits for while it needs a sign-in to this source."""
    return f"{AWAITED}{source}"


def get(tx: Transaction, source: str, account: str, *, locking: bool = False) -> SignIn:
    """With `locking`, nobody signs in until commit, so a wait that begins now cannot miss its wake-up."""
    if locking:
        tx.lock(_LOCK)
    row = tx.run(_ALL.where(*_THIS), this_source=source, this_account=account).first()
    return SignIn(*row) if row else SignIn(source, account)


def in_force(tx: Transaction, source: str) -> list[SignIn]:
    """Return the source's working sign-ins, oldest first."""
    working = _ALL.where(_row.source == source, _row.signed_at.is_not(None))
    return [SignIn(*row) for row in tx.run(working.order_by(_row.signed_at, _row.account))]


def note_awaited(tx: Transaction, source: str, account: str, until: int) -> None:
    tx.run(_AWAIT, source=source, account=account, until=until)


def note_signed_in(tx: Transaction, source: str, account: str, by: str) -> None:
    tx.lock(_LOCK)
    tx.run(_SIGN_IN, source=source, account=account, by=by)
    record(tx, ActionType.SOURCE_SIGNED_IN, by=by, source=source, account=account or None)
    pins.mark_unchecked(tx, source)
    jobs.wake(tx, awaited(source))


def note_lapsed(tx: Transaction, source: str, account: str, *, ms_ago: int, scopes: set[str]) -> None:
    """Note that a request, begun `ms_ago`, needs a new sign-in. One that was made since then stands."""
    scopes = scopes.union((get(tx, source, account, locking=True).scopes or "").split())
    lapse = scope.update(sign_ins).where(*_THIS, _row.signed_at <= NOW - ms_ago)
    lapse = lapse.values(signed_at=None, scopes=" ".join(sorted(scopes)))
    tx.run(lapse, this_source=source, this_account=account)


def note_signed_out(tx: Transaction, source: str, account: str, by: str, *, revoked: bool) -> None:
    record(tx, ActionType.SOURCE_SIGNED_OUT, by=by, source=source, account=account or None, revoked=revoked)


def remove(tx: Transaction, source: str, account: str) -> None:
    tx.run(scope.delete(sign_ins).where(*_THIS), this_source=source, this_account=account)


def grant_keys(tx: Transaction) -> list[str]:
    return list(tx.run(scope.select(oauth_values, _value.key).where(_value.key.startswith(GRANTS))).scalars())


def read_value(tx: Transaction, key: str, *, locking: bool = False) -> bytes | None:
    """With `locking`, nobody else changes the value until commit."""
    if locking:
        tx.lock(f"oauth {key}")
    return tx.run(_LIVE_VALUE, this_key=key).scalar()


def replace_value(tx: Transaction, key: str, value: bytes | None, seconds: int | None) -> None:
    """Store or delete a value that was read with `locking`. Expired values go too."""
    tx.run(_REMOVE_VALUES, this_key=key)
    if value is not None:
        expires_at = None if seconds is None else tx.now() + seconds * 1000
        tx.run(scope.insert(oauth_values), key=key, value=value, expires_at=expires_at)
