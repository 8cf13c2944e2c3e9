"""API tokens. Only their hashes are stored, so a copy of the database lets nobody in."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from sayso.config.values import milliseconds
from sayso.db import scope
from sayso.db.actions import COMMAND_LINE, ActionType, record
from sayso.db.batch import Batch
from sayso.db.ledger import Ledger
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
    agent: str | None
    """The outside agent whose calls it proposes. Such a token can do nothing else."""
    expires_at: int | None


_row = tokens.c
_SHOWN = (_row.tenant, _row.id, _row.person, _row.created_at, _row.revoked_at, _row.agent, _row.expires_at)
_IS_LIVE = _row.revoked_at.is_(None) & (_row.expires_at.is_(None) | (_row.expires_at > NOW))
# A token is what names its tenant, so this one statement looks at those of all.
_LIVE = Batch(lambda _: scope.mark(sa.select(*_SHOWN).where(_row.hash == sa.bindparam("hash"), _IS_LIVE)))
_REVOKED_AT = scope.select(tokens, _row.revoked_at).where(_row.id == sa.bindparam("token_id"))


def create(
    tx: Transaction,
    person: str,
    *,
    agent: str | None = None,
    lifetime: timedelta | None = None,
    by: str = COMMAND_LINE,
) -> str:
    token_id, secret = new_id("tok"), f"sayso_{secrets.token_urlsafe(32)}"
    given = {"agent": agent, "expires_at": tx.now() + milliseconds(lifetime) if lifetime else None}
    terms = {name: value for name, value in given.items() if value is not None}
    row = {"id": token_id, "person": person, "hash": hash_of(secret), "created_at": NOW}
    tx.run(scope.insert(tokens).values(**row, **terms))
    record(tx, ActionType.TOKEN_CREATED, by=by, token=token_id, person=person, **terms)
    return secret


def all_of(tx: Transaction) -> list[Token]:
    return [Token(*row) for row in tx.run(scope.select(tokens, *_SHOWN).order_by(_row.created_at))]


def revoke(tx: Transaction, token_id: str, *, by: str = COMMAND_LINE) -> bool:
    revoked = scope.update(tokens).values(revoked_at=sa.func.coalesce(_row.revoked_at, NOW))
    if found := bool(tx.run(revoked.where(_row.id == token_id)).rowcount):
        record(tx, ActionType.TOKEN_REVOKED, by=by, token=token_id)
    return found


def is_live(tx: Transaction, token_id: str) -> bool:
    return tx.run(_REVOKED_AT.where(_IS_LIVE), token_id=token_id).first() is not None


def is_revoked(tx: Transaction, token_id: str) -> bool:
    return tx.run(_REVOKED_AT, token_id=token_id).scalar() is not None


def find_live(ledger: Ledger, secret: str) -> Token | None:
    found = ledger.read_batch("", _LIVE, hash=hash_of(secret))
    return Token(**found["guard"][0]) if found else None


def hash_of(secret: str) -> str:
    # A fast hash is enough: the secret is 256 random bits, not a password.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
