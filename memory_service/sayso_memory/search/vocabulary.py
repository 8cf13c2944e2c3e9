"""Keeps `fact_words` true: how many standing facts hold each word, and how many ever have."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sayso.db import scope
from sayso.db.transaction import Transaction
from sayso_memory import access

_RECURRING = 8
_MOST_HELD_BACK = 20_000


class WordCounts:
    """Changes to words that keep coming are held back, and stored together.

    PostgreSQL cannot prune the versions of a row that its own transaction has made, and walks them all to
    find the last. Counting "pump" once for each batch would make an import quadratic.
    """

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._written: dict[str, int] = {}
        """Of the words that are held back, as the table has it."""
        self._added: Counter[str] = Counter()
        self._dropped: Counter[str] = Counter()

    def add(self, added: Mapping[str, int]) -> dict[str, int]:
        """How many facts had ever held each word before these."""
        held = {word: added[word] for word in added.keys() & self._written.keys()}
        before = {word: self._written[word] + self._added[word] for word in held}
        self._added.update(held)
        for word, written in self._change({word: added[word] for word in added if word not in held}):
            before[word] = written - added[word]
            if written >= _RECURRING:
                self._written[word] = written
        return before

    def drop(self, words: Iterable[str]) -> None:
        self._dropped.update(words)

    def store(self, *, more_to_come: bool) -> None:
        if not more_to_come or len(self._written) > _MOST_HELD_BACK:
            self._change(self._added)
            self._written, self._added = {}, Counter()
        due = {word: -self._dropped.pop(word) for word in self._dropped.keys() - self._written.keys()}
        if unused := [word for word, facts in self._change(due, returning="facts") if not facts]:
            sql = f"""DELETE FROM fact_words WHERE tenant || '' = :scope_tenant
                AND word IN (SELECT unused.value FROM {access.each(self._tx.dialect, ":words", "unused")})"""
            self._tx.run(scope.by_hand(sql), words=json.dumps(unused))

    def _change(self, changes: Mapping[str, int], returning: str = "written") -> Sequence[Any]:
        if not changes:
            return ()
        is_sqlite = self._tx.dialect == "sqlite"
        pairs = "json_each(:changes)" if is_sqlite else "json_each_text(CAST(:changes AS json))"
        # Without a WHERE, SQLite would take ON for part of a join.
        sql = f"""INSERT INTO fact_words (tenant, word, facts, written)
            SELECT :scope_tenant, key, more, CASE WHEN more > 0 THEN more ELSE 0 END
            FROM (SELECT key, CAST(value AS bigint) AS more FROM {pairs}) AS changes WHERE TRUE
            ON CONFLICT (word, tenant) DO UPDATE
            SET facts = fact_words.facts + excluded.facts, written = fact_words.written + excluded.written
            RETURNING word, {returning}"""
        return self._tx.run(scope.by_hand(sql), changes=json.dumps(changes)).all()
