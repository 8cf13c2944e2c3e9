"""Sign-in links, and the sessions that they are exchanged for.

Only hashes are stored, so a copy of the database lets nobody in. A row names a person and never their
roles, which are looked up on every request.
"""

import secrets
from typing import Literal

import sqlalchemy as sa
import structlog

from sayso.db import Transaction, scope
from sayso.db.tables import NOW, metadata, required
from sayso.db.tokens import hash_of
from sayso.models import Actor
from sayso.runtime import Runtime

log = structlog.get_logger()

Kind = Literal["link", "session"]

ROOT = "/console"
LINK_MINUTES = 10
SESSION_SECONDS = 12 * 3600
_LIFE_MS = {"link": LINK_MINUTES * 60_000, "session": SESSION_SECONDS * 1000}

console_sessions = sa.Table(
    "console_sessions",
    metadata,
    required("hash", key=True),
    required("tenant"),
    required("kind"),
    required("person"),
    required("expires_at", sa.BigInteger),
    sa.Index("console_sessions_by_expiry", "tenant", "expires_at"),
)

_row = console_sessions.c
_THIS = (_row.hash == sa.bindparam("wanted"), _row.kind == sa.bindparam("as_kind"), _row.expires_at > NOW)
_HOLDER = sa.select(_row.tenant, _row.person).where(*_THIS)
_REMOVE = scope.delete(console_sessions).where(*_THIS)
_REMOVE_EXPIRED = scope.delete(console_sessions).where(_row.expires_at <= NOW)


def new_link(runtime: Runtime, actor: Actor) -> str:
    with runtime.ledger.write(actor.tenant_id) as tx:
        tx.run(_REMOVE_EXPIRED)
        key = _issue(tx, "link", actor)
    return f"{runtime.settings.address}{ROOT}/sign-in?key={key}"


def holder_of(runtime: Runtime, kind: Kind, secret: str) -> Actor | None:
    """Return whose link or session this is. None if it is unknown, used or expired, or the person left."""
    with runtime.ledger.across_tenants() as connection:
        row = connection.execute(_HOLDER, {"wanted": hash_of(secret), "as_kind": kind}).first()
    return runtime.actor(row.tenant, row.person) if row else None


def redeem(runtime: Runtime, key: str) -> str | None:
    """Exchange a link for a new session's secret. If two requests race, only one deletes the link's row."""
    if (actor := holder_of(runtime, "link", key)) is None:
        return None
    with runtime.ledger.write(actor.tenant_id) as tx:
        if not tx.run(_REMOVE, wanted=hash_of(key), as_kind="link").rowcount:
            return None
        secret = _issue(tx, "session", actor)
    log.info("signed in to the console", tenant=actor.tenant_id, person=actor.person)
    return secret


def end(runtime: Runtime, secret: str) -> None:
    with runtime.ledger.across_tenants() as connection:
        row = connection.execute(_HOLDER, {"wanted": hash_of(secret), "as_kind": "session"}).first()
    if row:
        with runtime.ledger.write(row.tenant) as tx:
            tx.run(_REMOVE, wanted=hash_of(secret), as_kind="session")


def _issue(tx: Transaction, kind: Kind, actor: Actor) -> str:
    secret = secrets.token_urlsafe(24)
    row = {"hash": hash_of(secret), "kind": kind, "person": actor.person}
    tx.run(scope.insert(console_sessions), **row, expires_at=tx.now() + _LIFE_MS[kind])
    return secret
