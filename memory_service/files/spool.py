"""Checked claims, waiting on disk so that memory stays flat."""

import marshal
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import groupby
from operator import attrgetter

from memory_service.facts import Claim, Kind, Origin
from memory_service.words import topic_of

_PLAIN_FIELDS = [field.name for field in fields(Claim) if field.name not in ("kind", "origin")]
_plain_values = attrgetter(*_PLAIN_FIELDS)

_IN_ORDER = """CREATE TABLE ordered AS
    SELECT (SELECT min(line) FROM claims AS alike WHERE alike.topic = claims.topic) AS first, body
    FROM claims ORDER BY first, line"""


class Spool:
    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        # With no name, SQLite keeps it in a temporary file that is unlinked from the start.
        self._store = sqlite3.connect("")
        self.count = 0

    def fill(self, claims: Iterable[Claim]) -> None:
        rows = (
            (claim.line, topic_of(self._tenant, claim.subject, claim.attribute), _packed(claim))
            for claim in claims
        )
        self._store.execute("CREATE TABLE claims (line INTEGER PRIMARY KEY, topic TEXT, body BLOB)")
        self.count = self._store.executemany("INSERT INTO claims VALUES (?, ?, ?)", rows).rowcount
        # Sorted now, so that no transaction of the ledger stands idle while it is done.
        self._store.execute("CREATE INDEX by_topic ON claims (topic)")
        self._store.execute(_IN_ORDER)

    def parts(self, lines: int) -> Iterator[Iterator[Claim]]:
        """In the file's order, but a topic's claims follow its first. So no part bears on another."""
        rows = self._store.execute("SELECT first, body FROM ordered ORDER BY rowid")
        for _, part in groupby(rows, lambda row: row[0] // lines):
            yield (_unpacked(body) for _, body in part)

    def close(self) -> None:
        self._store.close()


def _packed(claim: Claim) -> bytes:
    return marshal.dumps((claim.kind.name, claim.origin.name, _plain_values(claim)))


def _unpacked(body: bytes) -> Claim:
    kind, origin, values = marshal.loads(body)  # noqa: S302 - this process wrote it
    return Claim(kind=Kind[kind], origin=Origin[origin], **dict(zip(_PLAIN_FIELDS, values, strict=True)))
