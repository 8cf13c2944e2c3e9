"""Sign-in links, and the sessions that a link or single sign-on opens.

Only hashes are stored, so a copy of the database lets nobody in. A row names a person and never their
roles, which are looked up on every request.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import sqlalchemy as sa
import structlog

from sayso.config.model import Config
from sayso.config.values import expand
from sayso.db import Transaction, scope, sign_on_groups
from sayso.db.actions import ActionType, record
from sayso.db.tables import NOW, metadata, optional, required
from sayso.db.tokens import hash_of
from sayso.errors import SetupError
from sayso.jsondata import Json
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
    # Who vouched for which address. Neither is set on a link, or on a session that a link opened.
    optional("issuer"),
    optional("email"),
    sa.Index("console_sessions_by_expiry", "tenant", "expires_at"),
)

_row = console_sessions.c
_THIS = (_row.hash == sa.bindparam("wanted"), _row.kind == sa.bindparam("as_kind"), _row.expires_at > NOW)
_HOLDER = sa.select(console_sessions).where(*_THIS)
_REMOVE = scope.delete(console_sessions).where(*_THIS)
_REMOVE_EXPIRED = scope.delete(console_sessions).where(_row.expires_at <= NOW)


@dataclass(frozen=True)
class Session:
    actor: Actor
    secret: str = field(repr=False)
    people: dict[str, str]
    """By tenant, who its holder is in each one that they may switch to, and in this one."""


def new_link(runtime: Runtime, actor: Actor) -> str:
    with runtime.ledger.write(actor.tenant_id) as tx:
        key = _issue(tx, "link", actor.person)
    return f"{runtime.settings.address}{ROOT}/sign-in?key={key}"


def holder_of(runtime: Runtime, kind: Kind, secret: str) -> Actor | None:
    """Return whose link or session this is. None if it is unknown, used or expired, or the person left."""
    session = find(runtime, secret, kind)
    return session.actor if session else None


def find(runtime: Runtime, secret: str, kind: Kind = "session") -> Session | None:
    if (row := _stored(runtime, kind, secret)) is None:
        return None
    # A link vouches for a name in one tenant. Only the provider vouches for an address, in all of them.
    people = {row.tenant: row.person}
    if row.email is not None:
        config = runtime.config
        people = _people_with(config, row.email) if _is_trusted(config, row.issuer) else {}
    if people.get(row.tenant) != row.person or (actor := runtime.actor(row.tenant, row.person)) is None:
        return None
    return Session(actor, secret, people)


def redeem(runtime: Runtime, key: str) -> str | None:
    """Exchange a link for a new session's secret. If two requests race, only one deletes the link's row."""
    if (actor := holder_of(runtime, "link", key)) is None:
        return None
    with runtime.ledger.write(actor.tenant_id) as tx:
        if not tx.run(_REMOVE, wanted=hash_of(key), as_kind="link").rowcount:
            return None
        secret = _issue(tx, "session", actor.person)
        _record(tx, actor.person, "link")
    return secret


def sign_on(runtime: Runtime, issuer: str, email: str, groups: Collection[str]) -> str | None:
    """Open a session in the first tenant that lists a verified address. None if no tenant does."""
    config = runtime.config
    if not (people := _people_with(config, email)):
        return None
    for tenant_id, person in people.items():
        known = config.tenants[tenant_id].oidc.groups.keys() & groups
        with runtime.ledger.write(tenant_id) as tx:
            sign_on_groups.replace(tx, email, known, _LIFE_MS["session"])
            _record(tx, person, "provider", groups=sorted(known))
    tenant_id, person = next(iter(people.items()))
    with runtime.ledger.write(tenant_id) as tx:
        return _issue(tx, "session", person, issuer=expand(issuer), email=email)


def switch(runtime: Runtime, session: Session, tenant_id: str) -> str | None:
    """Exchange a session for one in another of its tenants, which expires when this one would have.

    The secret is new, so a form that is still open in the earlier tenant cannot act in this one.
    """
    if (person := session.people.get(tenant_id)) is None or (row := end(runtime, session.secret)) is None:
        return None
    with runtime.ledger.write(tenant_id) as tx:
        _record(tx, person, "switch")
        return _issue(tx, "session", person, issuer=row.issuer, email=row.email, expires_at=row.expires_at)


def end(runtime: Runtime, secret: str) -> sa.Row[Any] | None:
    """End a session. Return its row, unless it had ended already."""
    if (row := _stored(runtime, "session", secret)) is None:
        return None
    with runtime.ledger.write(row.tenant) as tx:
        return row if tx.run(_REMOVE, wanted=hash_of(secret), as_kind="session").rowcount else None


def _stored(runtime: Runtime, kind: Kind, secret: str) -> sa.Row[Any] | None:
    with runtime.ledger.across_tenants() as connection:
        return connection.execute(_HOLDER, {"wanted": hash_of(secret), "as_kind": kind}).first()


def _is_trusted(config: Config, issuer: str) -> bool:
    try:
        return config.oidc is not None and expand(config.oidc.issuer) == issuer
    except SetupError:  # its variable is not set, which must not keep this browser from using a link
        return False


def _people_with(config: Config, email: str) -> dict[str, str]:
    return {
        tenant_id: person
        for tenant_id, tenant in config.tenants.items()
        for person, entry in tenant.people.items()
        if entry.email == email
    }


def _record(tx: Transaction, person: str, way: str, **details: Json) -> None:
    record(tx, ActionType.CONSOLE_SIGNED_IN, by=person, way=way, **details)
    report = partial(log.info, "signed in to the console", tenant=tx.tenant_id, person=person, way=way)
    tx.after_commit.append(report)


def _issue(tx: Transaction, kind: Kind, person: str, **columns: object) -> str:
    secret = secrets.token_urlsafe(24)
    row = {"hash": hash_of(secret), "kind": kind, "person": person, "expires_at": tx.now() + _LIFE_MS[kind]}
    tx.run(_REMOVE_EXPIRED)
    tx.run(scope.insert(console_sessions), **(row | columns))
    return secret
