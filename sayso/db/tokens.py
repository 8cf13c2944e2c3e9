"""API tokens. Only their hashes are stored, so a copy of the database lets nobody in."""

import hashlib
import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.actions import COMMAND_LINE, ActionType, record
from sayso.db.tables import NOW, tokens
from sayso.db.transaction import Transaction
from sayso.keys import new_id


@dataclass(frozen=True)
class Token:
    tenant: str
    id: str
    person: str
    created_at: int
    revoked_at: int | None


_row = tokens.c
_SHOWN = (_row.tenant, _row.id, _row.person, _row.created_at, _row.revoked_at)
_LIVE = sa.select(*_SHOWN).where(_row.hash == sa.bindparam("hash"), _row.revoked_at.is_(None))


def create(tx: Transaction, person: str, *, by: str = COMMAND_LINE) -> str:
    token_id, secret = new_id("tok"), f"sayso_{secrets.token_urlsafe(32)}"
    tx.run(scope.insert(tokens).values(id=token_id, person=person, hash=hash_of(secret), created_at=NOW))
    record(tx, ActionType.TOKEN_CREATED, by=by, token=token_id, person=person)
    return secret


def all_of(tx: Transaction) -> list[Token]:
    return [Token(*row) for row in tx.run(scope.select(tokens, *_SHOWN).order_by(_row.created_at))]


def revoke(tx: Transaction, token_id: str, *, by: str = COMMAND_LINE) -> bool:
    revoked = scope.update(tokens).values(revoked_at=sa.func.coalesce(_row.revoked_at, NOW))
    if found := bool(tx.run(revoked.where(_row.id == token_id)).rowcount):
        record(tx, ActionType.TOKEN_REVOKED, by=by, token=token_id)
    return found


def find_live(connection: sa.Connection, secret: str) -> Token | None:
    row = connection.execute(_LIVE, {"hash": hash_of(secret)}).first()
    return Token(*row) if row else None


def hash_of(secret: str) -> str:
    # A fast hash is enough: the secret is 256 random bits, not a password.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
