"""A seal signs the head of one finished run's chain, or one action, together with the seal before it."""

import hashlib
import hmac
from collections.abc import Collection
from dataclasses import dataclass, replace

import sqlalchemy as sa

from sayso.audit.tables import plain, seals
from sayso.db import scope
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject, canonical
from sayso.keys import Keyring

RUN, ACTION = "run", "action"


@dataclass(frozen=True, kw_only=True, slots=True)
class Seal:
    tenant: str
    number: int
    at: int
    kind: str
    subject: str
    after: int
    """It covers a run's events from the one after this. Late events get a further seal."""
    start: str
    """The hash of that event."""
    through: int
    head: str
    previous: str
    """The `mac` of the seal before."""
    key_id: str
    mac: str = ""

    def fields(self) -> JsonObject:
        return {name: getattr(self, name) for name in _FIELDS}

    def signed(self, keys: Keyring) -> "Seal":
        return replace(self, mac=self._mac(keys))

    def is_signed_by(self, keys: Keyring) -> bool:
        return hmac.compare_digest(self.mac.encode(errors="replace"), self._mac(keys).encode())

    def _mac(self, keys: Keyring) -> str:
        return keys.digest("seal", {**self.fields(), "mac": ""})


_FIELDS = [column.name for column in seals.columns]
_row = seals.c
_LATEST = scope.select(seals).order_by(_row.number.desc()).limit(1)
_OF_SUBJECTS = scope.select(seals).where(_row.subject.in_(sa.bindparam("subjects", expanding=True)))


def id_of_key(keys: Keyring) -> str:
    """Tells a seal made under another key from a forged one."""
    return keys.digest("key id")[:8]


def digest_of_action(tenant_id: str, action: JsonObject) -> str:
    return hashlib.sha256(canonical([tenant_id, action]).encode()).hexdigest()


def latest(tx: Transaction) -> Seal | None:
    row = tx.run(_LATEST).first()
    return Seal(**plain(row)) if row else None


def latest_of(tx: Transaction, subjects: Collection[str]) -> dict[str, Seal]:
    found = [Seal(**plain(row)) for row in tx.run(_OF_SUBJECTS, subjects=list(subjects))]
    return {seal.subject: seal for seal in sorted(found, key=lambda seal: seal.number)}
