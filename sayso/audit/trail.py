"""Reads the sealed audit trail from the ledger, and writes and reads it as JSON Lines.

A seal signs the head of one finished run's chain, or one action, together with the seal before it.
The stored trail may have been edited, so no value in it is assumed to be well formed.
"""

import hashlib
import hmac
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, get_type_hints

import sqlalchemy as sa

from sayso.db import Ledger, Transaction, scope
from sayso.db.tables import actions, events, runs, seals
from sayso.errors import BadInput
from sayso.jsondata import JsonObject, canonical, compact, without_duplicates
from sayso.keys import Keyring

RUN, ACTION = "run", "action"
_NUMBERS = {"number", "at", "after", "through", "seq", "last_seq"}
PAGE = 200
_EVENT, _SEAL = "event", "seal"


@dataclass(frozen=True, kw_only=True, slots=True)
class Seal:
    tenant: str
    number: int
    at: int
    kind: str
    subject: str
    after: int
    """The seal covers a run's events after this one. Late events get a further seal."""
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
        return replace(self, mac=keys.digest("seal", {**self.fields(), "mac": ""}))

    def is_signed_by(self, keys: Keyring) -> bool:
        return hmac.compare_digest(self.mac.encode(errors="replace"), self.signed(keys).mac.encode())


_FIELDS = [column.name for column in seals.columns]
_LATEST = scope.select(seals).order_by(seals.c.number.desc()).limit(1)
_OF_SUBJECTS = scope.select(seals).where(seals.c.subject.in_(sa.bindparam("subjects", expanding=True)))


def id_of_key(keys: Keyring) -> str:
    """Return a short id of the key, which tells a seal made under another key from a forged one."""
    return keys.digest("key id")[:8]


def digest_of_action(tenant_id: str, action: JsonObject) -> str:
    return hashlib.sha256(canonical([tenant_id, action]).encode()).hexdigest()


def latest_seal(tx: Transaction) -> Seal | None:
    row = tx.run(_LATEST).first()
    return Seal(**plain(row)) if row else None


def seals_of(tx: Transaction, subjects: Collection[str]) -> defaultdict[str, list[Seal]]:
    """Return each subject's seals, oldest first."""
    found, by_subject = tx.run(_OF_SUBJECTS, subjects=list(subjects)), defaultdict(list)
    for seal in sorted((Seal(**plain(row)) for row in found), key=lambda seal: seal.number):
        by_subject[seal.subject].append(seal)
    return by_subject


@dataclass(frozen=True)
class Sealed:
    seal: Seal
    entries: list[JsonObject]
    """The events that the seal covers, in order, or its one action."""
    archive: str | None = None
    """The file that holds those events instead. `ArchiveFolder.completed` fetches them."""


def as_stored(table: sa.Table, *names: str) -> list[sa.ColumnElement[Any]]:
    """Select these columns raw, with no parsing of JSON or of states."""
    return [sa.type_coerce(table.c[name], sa.types.NullType()).label(name) for name in names]


_IDS = sa.bindparam("ids", type_=sa.Text, expanding=True)
_EVENTS = (
    scope.select(events, events.c.run_id, *as_stored(events, "seq", "type", "at", "data", "hash"))
    .join(runs)  # a run whose row is gone has been removed, whatever is left of it
    .where(events.c.run_id.in_(_IDS))
    .order_by(events.c.run_id, events.c.seq)
)
_ACTIONS = scope.select(actions, *as_stored(actions, "id", "type", "at", "person", "data")).where(
    actions.c.id.in_(_IDS)
)
_SEALS = (
    scope.select(seals).where(seals.c.number > sa.bindparam("beyond")).order_by(seals.c.number).limit(PAGE)
)
_ARCHIVES = scope.select(runs, runs.c.id, runs.c.archive).where(
    runs.c.id.in_(_IDS), runs.c.archive.is_not(None)
)
_TENANTS = sa.union(*(sa.select(table.c.tenant).distinct() for table in (seals, runs, actions)))


def tenants(ledger: Ledger) -> set[str]:
    """Return the tenants that have a trail, even if they have left the configuration."""
    with ledger.across_tenants() as connection:
        return set(connection.scalars(_TENANTS))


def in_order(ledger: Ledger, tenant_id: str, *, after: int = 0) -> Iterator[Sealed]:
    """Yield a tenant's seals in order, with what each covers. No transaction is open between pages."""
    while True:
        with ledger.read(tenant_id) as tx:
            page = [Seal(**plain(row)) for row in tx.run(_SEALS, beyond=after)]
            subjects = {seal.subject for seal in page}
            chains, by_id = events_of(tx, subjects), actions_of(tx, subjects)
            # Read last, so that events which were moved a moment ago are not taken for removed.
            archives = {row.id: str(row.archive) for row in tx.run(_ARCHIVES, ids=list(subjects))}
        for seal in page:
            if seal.kind == RUN:
                covered = between(chains[seal.subject], seal.after, seal.through)
                yield Sealed(seal, covered, None if covered else archives.get(seal.subject))
            else:
                yield Sealed(seal, [by_id[seal.subject]] if seal.subject in by_id else [])
        if len(page) < PAGE:
            return
        after = page[-1].number


def between(chain: list[JsonObject], after: int, through: int) -> list[JsonObject]:
    return [event for event in chain if after < event["seq"] <= through]


def events_of(tx: Transaction, run_ids: Collection[str]) -> defaultdict[str, list[JsonObject]]:
    chains = defaultdict(list)
    for row in tx.run(_EVENTS, ids=list(run_ids)):
        event = _entry(row)
        chains[event.pop("run_id")].append(event)
    return chains


def actions_of(tx: Transaction, ids: Collection[str]) -> dict[str, JsonObject]:
    return {row.id: _entry(row) for row in tx.run(_ACTIONS, ids=list(ids))}


def _entry(row: sa.Row[*tuple[Any, ...]]) -> JsonObject:
    entry = plain(row)
    try:
        data = json.loads(entry["data"])
        canonical(data)
    except (ValueError, RecursionError):
        return entry
    return {**entry, "data": data}


def plain(row: sa.Row[*tuple[Any, ...]]) -> JsonObject:
    """Convert a row to a dict. SQLite allows a wrong type, which becomes a value that fails its hash."""
    return {
        name: (value if type(value) is int else -1) if name in _NUMBERS else str(value)
        for name, value in row._mapping.items()
    }


_SHAPES: dict[str, dict[str, type]] = {
    _SEAL: get_type_hints(Seal),
    _EVENT: {"tenant": str, "run": str, "seq": int, "type": str, "at": int, "data": object, "hash": str},
    ACTION: {"tenant": str, "id": str, "type": str, "at": int, "person": str, "data": object},
}


def export_lines(sealed: Sealed) -> Iterator[str]:
    records = [_heading(sealed.seal) | entry for entry in sealed.entries]
    for record in (*records, {"record": _SEAL, **sealed.seal.fields()}):
        yield compact(record) + "\n"


def read_export(lines: Iterable[str]) -> Iterator[Sealed]:
    """Parse an export, in which each seal follows what it covers. Raises `BadInput` on anything else."""
    pending: list[tuple[int, JsonObject]] = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if (record := _record(number, line))["record"] != _SEAL:
            pending.append((number, record))
            continue
        del record["record"]
        seal = Seal(**record)
        for place, entry in pending:
            if any(entry.pop(name, None) != value for name, value in _heading(seal).items()):
                raise BadInput(f"line {place} does not belong to the next seal, on line {number}")
        yield Sealed(seal, [entry for _, entry in pending])
        pending = []
    if pending:
        raise BadInput(f"no seal follows line {pending[-1][0]}, so the file has been cut or added to")


def _heading(seal: Seal) -> JsonObject:
    if seal.kind == RUN:
        return {"record": _EVENT, "tenant": seal.tenant, "run": seal.subject}
    return {"record": ACTION, "tenant": seal.tenant}


def _record(number: int, line: str) -> JsonObject:
    try:
        record: JsonObject = json.loads(line, object_pairs_hook=without_duplicates)
        canonical(record)
        shape = {"record": str, **_SHAPES[record["record"]]}
        if record.keys() == shape.keys() and all(isinstance(record[name], shape[name]) for name in shape):
            return record
    except (BadInput, ValueError, LookupError, TypeError, RecursionError):
        pass
    raise BadInput(f"line {number} is not one that `sayso audit export` writes")
