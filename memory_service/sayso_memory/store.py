"""Reads and writes facts and their word counts in batches. A list of keys is one JSON parameter."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cache, lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa

from sayso.db import Transaction, scope, tables
from sayso_memory.models import Ending, Fact, Kind, Origin, QuarantineKind, Reader, Readers
from sayso_memory.tables import facts, quarantines
from sayso_memory.words import indexed_words, subject_key, tenant_mark

Columns: TypeAlias = Mapping[str, Sequence[Any]]

FIELDS = [field.name for field in fields(Fact)]
COLUMNS = ", ".join(f"facts.{name}" for name in FIELDS)
_CHANGING = ["record", "observed_at", "confirmed_at", "valid_until", "retain_until", "readers"]
_CHANGING += ["ending", "ended_at", "words"]
_COMPACT = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_stored_readers = lru_cache(maxsize=256)(json.dumps)
GENERATION = 2048
"""How many facts with one word make a generation of it. See `search.ranking`."""
_GENERATION_SIGN = "\N{SECTION SIGN}"
_END_OF_SUBJECT = "|"

# A plan that was cached while a table was small must not be a scan once it is large.
_USE_INDEXES = """SELECT set_config(name, 'off', true), :scope_tenant
    FROM unnest(ARRAY['enable_seqscan', 'enable_hashjoin', 'enable_mergejoin', 'jit']) AS name"""
_LIMIT_PENDING = "SELECT set_config('gin_pending_list_limit', :limit, true), :scope_tenant"

_RECURRING = 8
_MOST_HELD_BACK = 20_000

_QUARANTINED = scope.select(quarantines, quarantines.c.name).where(
    quarantines.c.kind == sa.bindparam("target")
)


def json_texts(dialect: str, json_list: str, alias: str) -> str:
    """Build a table of the texts in a JSON list, in its column `value`."""
    if dialect == "sqlite":
        return f"json_each({json_list}) AS {alias}"
    return f"json_array_elements_text(CAST({json_list} AS json)) AS {alias}(value)"


def is_readable(dialect: str) -> str:
    return f"""(facts.tenant = :scope_tenant AND COALESCE(facts.ending, '') <> 'erasing'
        AND (facts.readers = '[]' OR :sees_all OR NOT EXISTS (
            SELECT 1 FROM {json_texts(dialect, "facts.readers", "acl")} WHERE NOT EXISTS (
                SELECT 1 FROM {json_texts(dialect, "acl.value", "needed")}
                WHERE needed.value IN (SELECT held.value FROM {json_texts(dialect, ":roles", "held")})))))"""


def is_unexpired(dialect: str, *, expired: bool = False) -> str:
    """Build the condition for facts that are live, or would be but for a quarantine or a removed source."""
    return f"""({is_readable(dialect)} AND facts.ending IS NULL
        AND facts.valid_until {"<=" if expired else ">"} (SELECT now FROM clock)
        AND (facts.retain_until IS NULL OR facts.retain_until > (SELECT now FROM clock)))"""


def is_live(dialect: str, *, expired: bool = False) -> str:
    """Build the condition for live facts, or with `expired` for those that would be but for their age."""
    # IS TRUE keeps PostgreSQL from making a join of it, which would read every match before the first row.
    held = "SELECT name FROM quarantines WHERE tenant = :scope_tenant AND kind ="
    return f"""({is_unexpired(dialect, expired=expired)}
        AND (facts.system IN (SELECT known.value FROM {json_texts(dialect, ":systems", "known")})) IS TRUE
        AND facts.system NOT IN ({held} 'source')
        AND (facts.run_id IS NULL OR facts.run_id NOT IN ({held} 'run')))"""


def is_about(tenant_id: str, subject: str) -> sa.ColumnElement[bool]:
    key = subject_key(tenant_id, subject)
    return facts.c.topic.between(key, key + "f" * 17)


def use_indexes(tx: Transaction) -> None:
    """Keep PostgreSQL's planner to index scans until the transaction ends."""
    if tx.dialect == "postgresql":
        tx.run(scope.by_hand(_USE_INDEXES))


def allow_pending_words(tx: Transaction, *, many: bool) -> None:
    """Size GIN's pending list. Every lookup reads it, but a long one makes an import twice as fast."""
    if tx.dialect == "postgresql":
        tx.run(scope.by_hand(_LIMIT_PENDING), limit="512kB" if many else "64kB")


def lock(tx: Transaction) -> None:
    """Become the tenant's only writer of facts, so rivals always see each other. Lock any run first."""
    tx.lock("memory")
    use_indexes(tx)


def try_lock(tx: Transaction) -> bool:
    """Take memory's lock if it is free, so that a worker never waits for an import."""
    return tx.try_lock("memory")


def keyed(dialect: str, table: str, column: str, wanted: str = "") -> str:
    """Build a FROM clause that finds rows by index, one key at a time. Add the tenant's condition.

    The keys are the JSON list `:keys`, or else the column `value` of a subquery named `wanted`.
    """
    wanted = wanted or json_texts(dialect, ":keys", "wanted")
    if dialect == "sqlite":
        return f"{wanted} CROSS JOIN {table} ON {table}.{column} = wanted.value"
    return f"{wanted}, LATERAL (SELECT * FROM {table} WHERE {column} = wanted.value OFFSET 0) AS {table}"


def listed(keys: Iterable[str]) -> str:
    return json.dumps(list(keys))


def fact_from(**row: Any) -> Fact:
    return fact_from_row([row[name] for name in FIELDS])


def fact_from_row(row: Sequence[Any]) -> Fact:
    """Build a fact from its columns, in the order of `FIELDS`."""
    columns = dict(zip(FIELDS, row, strict=True))
    fact = Fact(**columns)
    fact.kind, fact.origin, fact.untrusted = Kind(fact.kind), Origin(fact.origin), bool(fact.untrusted)
    fact.ending, fact.readers = fact.ending and Ending(fact.ending), _parse_readers(columns["readers"])
    return fact


def select(tx: Transaction, column: str, keys: Collection[str], condition: str, **values: Any) -> list[Fact]:
    """Load facts by `id` or `topic`, oldest first."""
    if not keys:
        return []
    sql = f"""SELECT {COLUMNS} FROM {keyed(tx.dialect, "facts", column)}
        WHERE facts.tenant = :scope_tenant AND {condition} ORDER BY facts.position"""
    rows = tx.run(scope.by_hand(sql), keys=listed(keys), **values).all()
    return list(map(fact_from_row, rows))


def look_up(tx: Transaction, column: str, table: str, by: str, keys: Iterable[str]) -> set[str]:
    """Return one column's values, from the tenant's rows whose column `by` holds one of the keys."""
    sql = f"SELECT {table}.{column} FROM {keyed(tx.dialect, table, by)} WHERE tenant = :scope_tenant"
    return set(tx.run(scope.by_hand(sql), keys=listed(keys)).scalars())


def by_topic(facts: Iterable[Fact]) -> dict[str, list[Fact]]:
    grouped: dict[str, list[Fact]] = {}
    for fact in facts:
        grouped.setdefault(fact.topic, []).append(fact)
    return grouped


def live_on(tx: Transaction, reader: Reader, topics: Collection[str]) -> dict[str, list[Fact]]:
    return by_topic(select(tx, "topic", topics, is_live(tx.dialect), **reader.parameters))


def readable(tx: Transaction, reader: Reader, ids: Collection[str]) -> list[Fact]:
    """Load the facts that the reader may see, live or not."""
    return select(tx, "id", ids, is_readable(tx.dialect), **reader.parameters)


def quarantined(tx: Transaction, kind: QuarantineKind) -> set[str]:
    return set(tx.run(_QUARANTINED, target=kind).scalars())


def insert_rows(
    tx: Transaction, table: str, rows: Sequence[Mapping[str, Any]], on_conflict: str = ""
) -> None:
    if rows:
        _insert(tx, table, _columns(rows), on_conflict)


def update_rows(tx: Transaction, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Update rows by `id`. All must have the same columns."""
    if rows:
        _update(tx, table, _columns(rows))


def delete_rows(tx: Transaction, table: str, column: str, keys: Collection[str]) -> None:
    if keys:
        sql = f"""DELETE FROM {table} WHERE tenant || '' = :scope_tenant
            AND {column} IN (SELECT wanted.value FROM {json_texts(tx.dialect, ":keys", "wanted")})"""
        tx.run(scope.by_hand(sql), keys=listed(keys))


def in_generation(word: str, generation: int) -> str:
    """Return the index term for a word in one generation. No real word is spelled like it."""
    return f"{word}{_GENERATION_SIGN}{generation}"


def subject_words(words: str) -> list[str]:
    return words.partition(_END_OF_SUBJECT)[0].split()


class Words(NamedTuple):
    """What the index is to hold for one fact."""

    held: set[str]
    text: str


def word_finder(tenant_id: str) -> Callable[[Fact], Words]:
    mark = tenant_mark(tenant_id)

    @lru_cache(maxsize=4096)  # an import repeats its subjects, attributes and values
    def marked(text: str) -> set[str]:
        return {mark + word for word in indexed_words(text)}

    def words(fact: Fact) -> Words:
        of_subject, others = marked(fact.subject), marked(fact.attribute) | marked(fact.value)
        return Words(of_subject | others, " ".join([*of_subject, _END_OF_SUBJECT, *others - of_subject]))

    return words


class WordCounts:
    """Keeps `fact_words` up to date. Changes to frequent words are held back, and stored together.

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
        """Count new facts' words, and return how many facts had ever held each word before."""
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
        unused = [word for word, facts in self._change(due, returning="facts") if not facts]
        delete_rows(self._tx, "fact_words", "word", unused)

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


class Edits:
    """Changes to facts, gathered so that a few statements store them all. The caller holds the lock."""

    def __init__(self, tx: Transaction, now: int) -> None:
        self.now = now
        self._tx = tx
        self._mark = tenant_mark(tx.tenant_id)
        self._new: dict[str, Fact] = {}
        self._unindexed: list[tuple[Fact, Words]] = []
        self._changed: dict[str, Fact] = {}
        self._counts = WordCounts(tx)

    def add(self, fact: Fact, words: Words) -> None:
        self._new[fact.id] = fact
        self._unindexed.append((fact, words))

    def change(self, fact: Fact) -> None:
        if fact.id not in self._new:
            self._changed[fact.id] = fact

    def end(self, fact: Fact, ending: Ending) -> None:
        if fact.words:
            own = (word for word in fact.words.split() if _GENERATION_SIGN not in word)
            self._counts.drop(self._mark if word == _END_OF_SUBJECT else word for word in own)
        fact.ending, fact.ended_at, fact.words = ending, self.now, ""
        self.change(fact)

    def store(self, *, more_to_come: bool = False) -> None:
        """Write the changes. With `more_to_come`, word counts lag: use no other `Edits` until a last call."""
        tx = self._tx
        self.index()
        if self._changed:
            _update(tx, "facts", _columns_of(self._changed.values(), ["id", *_CHANGING]))
        if self._new:
            _insert(tx, "facts", _columns_of(self._new.values(), FIELDS))
        self._counts.store(more_to_come=more_to_come)
        self._new, self._changed = {}, {}

    def index(self) -> None:
        """Give each new fact its `words`, and count them. `store` also calls this."""
        facts, self._unindexed = [entry for entry in self._unindexed if entry[0].ending is None], []
        if not facts:
            return
        added = Counter(chain.from_iterable(words.held for _, words in facts))
        added[self._mark] = len(facts)
        current = {
            word: in_generation(word, written // GENERATION)
            for word, written in self._counts.add(added).items()
            if written >= GENERATION
        }
        for fact, (held, text) in facts:
            fact.words = " ".join([text, *[current[word] for word in held if word in current]])


def _columns(rows: Sequence[Mapping[str, Any]]) -> Columns:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _columns_of(facts: Collection[Fact], names: Sequence[str]) -> Columns:
    columns = {name: list(map(attrgetter(name), facts)) for name in names}
    return columns | {"readers": list(map(_stored_readers, columns["readers"]))}


def _insert(tx: Transaction, table: str, columns: Columns, on_conflict: str = "") -> None:
    names = ", ".join(columns)
    if tx.dialect == "sqlite":
        source = f"VALUES (:scope_tenant, {', '.join(f':{name}' for name in columns)})"
    else:
        source = f"SELECT :scope_tenant, {names} FROM {_as_rows(table, *columns)}"
    _run_for(tx, f"INSERT INTO {table} (tenant, {names}) {source} {on_conflict}", columns)


def _update(tx: Transaction, table: str, columns: Columns) -> None:
    new, source = (":", "") if tx.dialect == "sqlite" else ("new.", f"FROM {_as_rows(table, *columns)}")
    changes = ", ".join(f"{name} = {new}{name}" for name in columns if name != "id")
    # Concatenation keeps the tenant's condition from being used to choose an index.
    where = f"{table}.id = {new}id AND {table}.tenant || '' = :scope_tenant"
    _run_for(tx, f"UPDATE {table} SET {changes} {source} WHERE {where}", columns)


@cache
def _as_rows(table: str, *names: str) -> str:
    """PostgreSQL reads a JSON list for each column much faster than an object for each row."""
    columns = tables.metadata.tables[table].c
    typed = ", ".join(f"CAST({name} AS {columns[name].type}) AS {name}" for name in names)
    lists = ", ".join(f"json_array_elements_text(CAST(:{name} AS json))" for name in names)
    return f"(SELECT {typed} FROM ROWS FROM ({lists}) AS given({', '.join(names)})) AS new"


def _run_for(tx: Transaction, sql: str, columns: Columns) -> None:
    if tx.dialect == "sqlite":
        rows = zip(*columns.values(), strict=True)
        tx.run_each(scope.by_hand(sql), [dict(zip(columns, row, strict=True)) for row in rows])
    else:
        tx.run(scope.by_hand(sql), **{name: _as_list(column) for name, column in columns.items()})


def _as_list(column: Sequence[Any]) -> str:
    """Encode a column as a JSON list.

    `ROWS FROM` fills a short list up with nulls, so a column of nothing else need not be sent.
    """
    return "[null]" if column.count(None) == len(column) else _COMPACT.encode(column)


@lru_cache(maxsize=256)
def _parse_readers(text: str) -> Readers:
    return tuple(map(tuple, json.loads(text)))
