"""Checked claims, waiting on disk so that memory stays flat."""

import marshal
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import groupby
from operator import attrgetter
from typing import Any

from sayso_memory.models import Claim, Kind, Origin
from sayso_memory.search.words import topic_of

# `marshal` is quick, but takes no enum.
_ENUMS = {"kind": "kind._value_", "origin": "origin._value_"}
_MEMBERS: dict[str, Any] = {member.value: member for member in (*Kind, *Origin)}
_plain_values = attrgetter(*(_ENUMS.get(field.name, field.name) for field in fields(Claim)))

_IN_ORDER = """CREATE TABLE ordered AS
    SELECT (SELECT min(line) FROM claims AS alike WHERE alike.topic = claims.topic) AS first, line
    FROM claims ORDER BY first, line"""
_BODIES = "SELECT first, body FROM ordered CROSS JOIN claims USING (line) ORDER BY ordered.rowid"


class Spool:
    def __init__(self, tenant_id: str) -> None:
        self._tenant_id = tenant_id
        # With no name, SQLite keeps it in a temporary file that is unlinked from the start.
        self._store = sqlite3.connect("")
        self.count = 0

    def fill(self, claims: Iterable[Claim]) -> None:
        # A number sorts faster, and two topics that share one are only kept together.
        rows = (
            (claim.line, hash(topic_of(self._tenant_id, claim.subject, claim.attribute)), _packed(claim))
            for claim in claims
        )
        self._store.execute("CREATE TABLE claims (line INTEGER PRIMARY KEY, topic INTEGER, body BLOB)")
        self.count = self._store.executemany("INSERT INTO claims VALUES (?, ?, ?)", rows).rowcount
        # Sorted now, so that no transaction of the ledger stands idle while it is done.
        self._store.execute("CREATE INDEX by_topic ON claims (topic)")
        self._store.execute(_IN_ORDER)

    def parts(self, lines: int) -> Iterator[Iterator[Claim]]:
        """In the file's order, but a topic's claims follow its first. So no part bears on another."""
        rows = self._store.execute(_BODIES)
        for _, part in groupby(rows, lambda row: row[0] // lines):
            yield (_unpacked(body) for _, body in part)

    def close(self) -> None:
        self._store.close()


def _packed(claim: Claim) -> bytes:
    return marshal.dumps(_plain_values(claim))


def _unpacked(body: bytes) -> Claim:
    claim = Claim(*marshal.loads(body))  # noqa: S302 - this process wrote it
    claim.kind, claim.origin = _MEMBERS[claim.kind], _MEMBERS[claim.origin]
    return claim
