"""Checked claims, waiting on disk so that memory stays flat."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import groupby
from operator import attrgetter

from memory_service.facts import Claim, Kind, Origin
from memory_service.words import topic_of

_FIELDS = [field.name for field in fields(Claim)]
_values = attrgetter(*_FIELDS)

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
            (claim.line, topic_of(self._tenant, claim.subject, claim.attribute), json.dumps(_values(claim)))
            for claim in claims
        )
        self._store.execute("CREATE TABLE claims (line INTEGER PRIMARY KEY, topic TEXT, body TEXT)")
        self.count = self._store.executemany("INSERT INTO claims VALUES (?, ?, ?)", rows).rowcount
        # Sorted now, so that no transaction of the ledger stands idle while it is done.
        self._store.execute("CREATE INDEX by_topic ON claims (topic)")
        self._store.execute(_IN_ORDER)

    def parts(self, lines: int) -> Iterator[Iterator[Claim]]:
        """In the file's order, but a topic's claims follow its first. So no part bears on another."""
        rows = self._store.execute("SELECT first, body FROM ordered ORDER BY rowid")
        for _, part in groupby(rows, lambda row: row[0] // lines):
            yield (_claim(body) for _, body in part)

    def close(self) -> None:
        self._store.close()


def _claim(body: str) -> Claim:
    given = dict(zip(_FIELDS, json.loads(body), strict=True))
    given["kind"], given["origin"] = Kind(given["kind"]), Origin(given["origin"])
    given["readers"] = tuple(map(tuple, given["readers"]))
    return Claim(**given)
