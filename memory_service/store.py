"""Facts in and out of their table, a set at a time. No list becomes a parameter for each item."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from memory_service import access
from memory_service.access import Reader
from memory_service.facts import Ending, Fact, Kind, Origin, Readers
from memory_service.words import indexed_words, tenant_mark
from sayso.ledger import scope
from sayso.ledger.scope import Tx

_FIELDS = [field.name for field in fields(Fact)]
COLUMNS = ", ".join(f"facts.{name}" for name in _FIELDS)
_CHANGING = ["record", "observed_at", "confirmed_at", "valid_until", "retain_until", "readers"]
_CHANGING += ["ending", "ended_at", "words"]
_COMPACT = json.JSONEncoder(separators=(",", ":"), check_circular=False)
GENERATION = 2048
"""How many facts with one word make a generation of it. See `lookups`."""
_GENERATION_SIGN = "\N{SECTION SIGN}"
_END_OF_SUBJECT = "|"
_ADD_TO_COUNTS = """ON CONFLICT (word, tenant) DO UPDATE
    SET facts = fact_words.facts + excluded.facts, written = fact_words.written + excluded.written"""

# A plan that was cached while a table was small must not be a scan once it is large.
_USE_INDEXES = """SELECT set_config(name, 'off', true), :scope_tenant
    FROM unnest(ARRAY['enable_seqscan', 'enable_hashjoin', 'enable_mergejoin', 'jit']) AS name"""


def use_indexes(tx: Tx) -> None:
    """Until the transaction ends."""
    if tx.dialect == "postgresql":
        tx.run(scope.by_hand(_USE_INDEXES))


def lock(tx: Tx) -> None:
    """A tenant's memory has one writer at a time, so rivals always see each other. Lock a run first."""
    tx.lock("memory")
    use_indexes(tx)


def try_lock(tx: Tx) -> bool:
    """For a worker, which has better things to do than wait for an import."""
    return tx.try_lock("memory")


def keyed(dialect: str, table: str, column: str) -> str:
    """The rows whose column is in the JSON list `:keys`, each found by index. Add the tenant's condition."""
    wanted = access.each(dialect, ":keys", "wanted")
    if dialect == "sqlite":
        return f"{wanted} CROSS JOIN {table} ON {table}.{column} = wanted.value"
    return f"{wanted}, LATERAL (SELECT * FROM {table} WHERE {column} = wanted.value OFFSET 0) AS {table}"


def listed(keys: Iterable[str]) -> str:
    return json.dumps(list(keys))


def fact_from(**row: Any) -> Fact:
    fact = Fact(**{name: row[name] for name in _FIELDS})
    fact.kind, fact.origin, fact.untrusted = Kind(fact.kind), Origin(fact.origin), bool(fact.untrusted)
    fact.ending, fact.readers = fact.ending and Ending(fact.ending), _parse_readers(row["readers"])
    return fact


def select(tx: Tx, column: str, keys: Collection[str], condition: str, **values: Any) -> list[Fact]:
    """`column` is `id` or `topic`. Oldest first."""
    if not keys:
        return []
    sql = f"""SELECT {COLUMNS} FROM {keyed(tx.dialect, "facts", column)}
        WHERE facts.tenant = :scope_tenant AND {condition} ORDER BY facts.position"""
    rows = tx.run(scope.by_hand(sql), keys=listed(keys), **values).all()
    return [fact_from(**dict(zip(_FIELDS, row, strict=True))) for row in rows]


def by_topic(facts: Iterable[Fact]) -> dict[str, list[Fact]]:
    grouped: dict[str, list[Fact]] = {}
    for fact in facts:
        grouped.setdefault(fact.topic, []).append(fact)
    return grouped


def live_on(tx: Tx, reader: Reader, topics: Collection[str]) -> dict[str, list[Fact]]:
    return by_topic(select(tx, "topic", topics, access.live(tx.dialect), **reader.parameters))


def readable(tx: Tx, reader: Reader, ids: Collection[str]) -> list[Fact]:
    """Live or not."""
    return select(tx, "id", ids, access.readable(tx.dialect), **reader.parameters)


def insert_rows(tx: Tx, table: str, rows: Sequence[Mapping[str, Any]], on_conflict: str = "") -> None:
    if not rows:
        return
    names = ", ".join(rows[0])
    if tx.dialect == "sqlite":
        source = f"VALUES (:scope_tenant, {', '.join(f':{name}' for name in rows[0])})"
    else:
        source = f"SELECT :scope_tenant, {names} FROM {_recordset(table)}"
    _run_for(tx, f"INSERT INTO {table} (tenant, {names}) {source} {on_conflict}", rows)


def update_rows(tx: Tx, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row has an `id`, and the same other columns."""
    if not rows:
        return
    new, source = (":", "") if tx.dialect == "sqlite" else ("new.", f"FROM {_recordset(table)} AS new")
    changes = ", ".join(f"{name} = {new}{name}" for name in rows[0] if name != "id")
    # Concatenation keeps the tenant's condition from being used to choose an index.
    where = f"{table}.id = {new}id AND {table}.tenant || '' = :scope_tenant"
    _run_for(tx, f"UPDATE {table} SET {changes} {source} WHERE {where}", rows)


def delete_rows(tx: Tx, table: str, column: str, keys: Collection[str], condition: str = "TRUE") -> None:
    if keys:
        sql = f"""DELETE FROM {table} WHERE tenant || '' = :scope_tenant AND {condition}
            AND {column} IN (SELECT wanted.value FROM {access.each(tx.dialect, ":keys", "wanted")})"""
        tx.run(scope.by_hand(sql), keys=listed(keys))


def word_counts(tx: Tx, words: Collection[str]) -> dict[str, tuple[int, int]]:
    """How many facts hold each word, and how many ever have. The tenant's bare mark counts all facts."""
    sql = f"""SELECT word, facts, written FROM {keyed(tx.dialect, "fact_words", "word")}
        WHERE tenant = :scope_tenant"""
    rows = tx.run(scope.by_hand(sql), keys=listed(words)).all()
    return {word: (facts, written) for word, facts, written in rows}


def in_generation(word: str, generation: int) -> str:
    """No word of a text is spelled like it."""
    return f"{word}{_GENERATION_SIGN}{generation}"


def subject_words(words: str) -> list[str]:
    return words.partition(_END_OF_SUBJECT)[0].split()


class Edits:
    """Changes to facts, gathered so that a few statements store them all. The caller holds the lock."""

    def __init__(self, tx: Tx, now: int) -> None:
        self.now = now
        self._tx = tx
        self._mark = tenant_mark(tx.tenant)
        self._new: dict[str, Fact] = {}
        self._changed: dict[str, Fact] = {}
        self._dropped: Counter[str] = Counter()

    def add(self, fact: Fact) -> None:
        self._new[fact.id] = fact

    def change(self, fact: Fact) -> None:
        if fact.id not in self._new:
            self._changed[fact.id] = fact

    def end(self, fact: Fact, ending: Ending) -> None:
        if fact.words:
            own = (word for word in fact.words.split() if _GENERATION_SIGN not in word)
            self._dropped.update(self._mark if word == _END_OF_SUBJECT else word for word in own)
        fact.ending, fact.ended_at, fact.words = ending, self.now, ""
        self.change(fact)

    def store(self) -> None:
        tx, dropped = self._tx, self._dropped
        added = self._index([fact for fact in self._new.values() if fact.ending is None])
        update_rows(tx, "facts", [_row(fact, ["id", *_CHANGING]) for fact in self._changed.values()])
        insert_rows(tx, "facts", [_row(fact, _FIELDS) for fact in self._new.values()])
        counts = [
            {"word": word, "facts": added[word] - dropped[word], "written": added[word]}
            for word in added.keys() | dropped.keys()
        ]
        insert_rows(tx, "fact_words", counts, _ADD_TO_COUNTS)
        delete_rows(tx, "fact_words", "word", dropped, "facts = 0")
        self._new, self._changed, self._dropped = {}, {}, Counter()

    def _index(self, facts: Sequence[Fact]) -> Counter[str]:
        """Give each its `words`, and count them."""

        @cache  # a batch repeats its subjects and attributes
        def marked(text: str) -> set[str]:
            return {self._mark + word for word in indexed_words(text)}

        if not facts:
            return Counter()
        held = [marked(fact.subject) | marked(fact.attribute) | marked(fact.value) for fact in facts]
        added = Counter(chain.from_iterable(held))
        current = {
            word: in_generation(word, written // GENERATION)
            for word, (_, written) in word_counts(self._tx, added).items()
            if written >= GENERATION
        }
        for fact, words in zip(facts, held, strict=True):
            of_subject, generations = (
                marked(fact.subject),
                [current[word] for word in words if word in current],
            )
            fact.words = " ".join([*of_subject, _END_OF_SUBJECT, *words - of_subject, *generations])
        added[self._mark] = len(facts)
        return added


def _recordset(table: str) -> str:
    return f"json_populate_recordset(CAST(NULL AS {table}), CAST(:rows AS json))"


def _run_for(tx: Tx, sql: str, rows: Sequence[Mapping[str, Any]]) -> None:
    if tx.dialect == "sqlite":
        tx.run_each(scope.by_hand(sql), rows)
    else:
        tx.run(scope.by_hand(sql), rows=_COMPACT.encode(rows))


def _row(fact: Fact, names: Sequence[str]) -> dict[str, Any]:
    row = {name: getattr(fact, name) for name in names}
    row["readers"] = json.dumps(fact.readers) if fact.readers else "[]"
    return row


@lru_cache(maxsize=256)
def _parse_readers(text: str) -> Readers:
    return tuple(map(tuple, json.loads(text)))
