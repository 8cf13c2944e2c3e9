"""Finds the facts that bear on a question, at a cost that does not grow with the number of facts.

A database ranks only after it has fetched every match, and "pump" may match half of a million facts.
So `fact_words` says how common each word is, and a search is a list of small lookups, best first, that
stops when it has enough. All facts with a rare word are fetched. Common words are looked up together.

GIN reads all of a lookup's matches before it returns one, at a cost that follows its rarest word. So a
word that has become common is also indexed under its generation, which is a few thousand facts, and a
lookup of nothing but such words is made in the newest generations of the rarest.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from operator import itemgetter
from typing import Any, NamedTuple

from sayso.config.model import Confidence
from sayso.db import Transaction, scope
from sayso_memory import store
from sayso_memory.models import Fact, IndexHit, Reader, Rules
from sayso_memory.tables import VECTOR
from sayso_memory.words import asked_words, is_identifier, is_lone_number, matchable_identifiers, tenant_mark

_RARE = 100
# Below this many facts all words weigh the same, so that a few hidden facts do not show in the order.
_FEW = 32
# Enough that "pump 2" leaves the other pumps far below `pump-2`.
_ID_WEIGHT = 3
_GENERATIONS_READ = 2
_COMBINED, _MOST_COMMON_WORDS = 3, 8

Lookup = Sequence[str]
"""Words that a fact must all hold."""

_TOPIC = store.FIELDS.index("topic")
_IN_SUBJECT = 1.5
_SHARE_OF_BEST = 1 / 3
_RARE_HITS, _COMMON_HITS = 200, 60


@dataclass(frozen=True)
class Term:
    word: str
    """As it is indexed, with the tenant's mark."""
    plain: str
    facts: int
    written: int
    weight: float
    is_identifier: bool


@dataclass(frozen=True)
class SearchQuery:
    terms: Sequence[Term]
    """The question's words that any fact holds, rarest first."""

    @classmethod
    def of(cls, mark: str, counts: Iterable[Sequence[Any]]) -> "SearchQuery":
        """Weigh the words from their rows in `fact_words`. The tenant's bare mark counts all facts."""
        by_word, terms = {word: (facts, written) for word, facts, written in counts}, []
        total = max(by_word.pop(mark, (0, 0))[0], _FEW * _FEW)
        for word, (facts, written) in by_word.items():
            plain = word.removeprefix(mark)
            weight = math.log(1 + total / max(facts, _FEW)) * (_ID_WEIGHT if is_identifier(plain) else 1)
            terms.append(Term(word, plain, facts, written, weight, is_identifier(plain)))
        return cls(sorted(terms, key=lambda term: (term.facts, term.word)))

    @cached_property
    def common(self) -> list[Term]:
        common = [term for term in self.terms if term.facts > _RARE and not is_lone_number(term.plain)]
        return sorted(common, key=lambda term: -term.weight)[:_MOST_COMMON_WORDS]

    @cached_property
    def common_lookups(self) -> list[Lookup]:
        common = self.common
        groups = [common] if len(common) > _COMBINED else []
        for size in range(_COMBINED, 1, -1):
            groups += map(list, combinations(common[:_COMBINED], size))
        groups += [[common[0], term] for term in common[_COMBINED:]]
        groups.sort(key=lambda group: -sum(term.weight for term in group))
        alone = [[term] for term in common]
        return [lookup for group in [*groups, *alone] for lookup in _bounded(group)]


@dataclass(frozen=True)
class Found:
    """A live fact, judged among the live facts that this reader may see."""

    fact: Fact
    confidence: Confidence
    disputed: bool
    """A source as strong says otherwise, and none is stronger."""
    outranked: bool
    """A stronger source says otherwise. No model is to be shown it."""


@dataclass(frozen=True)
class Recall:
    found: list[Found]
    expired: list[str]
    """The ids of the best matches that were rejected as expired, for `memory_rejected`."""


class _Match(NamedTuple):
    id: str
    topic: str
    score: float
    strength: int
    """Of its source, which orders facts that match equally well."""
    is_named: bool
    """The question has an id that is in its subject."""


class _Ranking:
    """The best matches so far, among either the live facts or the expired ones."""

    def __init__(self, query: SearchQuery, rules: Rules, limit: int) -> None:
        self._query, self._rules, self._limit = query, rules, limit
        self._terms = {term.word: term for term in query.terms}
        self._matches: list[_Match] = []

    @property
    def best(self) -> float:
        return self._matches[0].score if self._matches else 0

    def add(self, hits: Iterable[IndexHit]) -> None:
        by_id = {match.id: match for match in self._matches}
        for hit in hits:
            by_id[hit.id] = by_id.get(hit.id) or _match(self._terms, hit, self._rules.strength(hit))
        self._matches = sorted(by_id.values(), key=lambda match: (-match.score, -match.strength))

    def needs_common_words(self, best_live: float) -> bool:
        """Return whether a fact that holds only common words could still be among the results."""
        last = self._matches[self._limit - 1].score if len(self._matches) >= self._limit else 0
        most = sum(term.weight for term in self._query.common) * _IN_SUBJECT
        return most > max(self._floor(best_live), last)

    def relevant(self, best_live: float) -> list[_Match]:
        """Return the matches, without those far below the best, unless the question names their subject."""
        floor = self._floor(best_live)
        return [match for match in self._matches if match.score and (match.is_named or match.score >= floor)]

    def _floor(self, best_live: float) -> float:
        return max(best_live, self.best) * _SHARE_OF_BEST


def search(
    tx: Transaction, reader: Reader, text: str, limit: int = 20, *, with_outranked: bool = False
) -> list[Found]:
    """Find live facts, best first. Those on one topic are adjacent, and `limit` never cuts a dispute."""
    with tx.reading_indexes():  # begins a transaction block, which `use_indexes` needs and a plain read lacks
        return recall(tx, reader, text, limit, with_outranked=with_outranked, with_expired=False).found


def recall(
    tx: Transaction,
    reader: Reader,
    text: str,
    limit: int = 20,
    *,
    with_outranked: bool = False,
    with_expired: bool = True,
) -> Recall:
    """Search, and also list the matches that have expired. A run must then call `erasure.record_use`."""
    store.use_indexes(tx)
    mark, most = tenant_mark(tx.tenant_id), max(_RARE_HITS, 2 * limit)
    words = {mark + word: word for word in asked_words(text)}
    # A run waits for this, so it is two statements: one for rare words, and one for common words and facts.
    live_hits, expired_hits, counts = _look_up(
        tx,
        reader,
        _rare_words_sql(tx.dialect),
        keys=store.listed([mark, *words]),
        mark=mark,
        numbers=store.listed(word for word, plain in words.items() if is_lone_number(plain)),
        identifiers=store.listed(word for word, plain in words.items() if is_identifier(plain)),
        most_live=most,
        most_expired=most if with_expired else 0,
    )
    query, most = SearchQuery.of(mark, counts), max(_COMMON_HITS, 3 * limit)
    live, expired = _Ranking(query, reader.rules, limit), _Ranking(query, reader.rules, limit)
    live.add(live_hits)
    expired.add(expired_hits)

    matches, rows = live.relevant(live.best), list[Sequence[Any]]()
    most_live = most if live.needs_common_words(live.best) else 0
    most_expired = most if with_expired and expired.needs_common_words(live.best) else 0
    if most_live or most_expired:
        # A better hit would raise the floor, which a match with a named subject survives further down.
        named = _topics(match for match in matches if match.is_named)[:limit]
        live_hits, expired_hits, rows = _look_up(
            tx,
            reader,
            _common_words_sql(tx.dialect),
            lookups=store.listed(_spelled(tx.dialect, lookup) for lookup in query.common_lookups),
            topics=store.listed([*_topics(matches)[:limit], *named]),
            most_live=most_live,
            most_expired=most_expired,
        )
        live.add(live_hits)
        expired.add(expired_hits)
    found = _results(tx, reader, live.relevant(live.best), rows, limit, with_outranked)
    return Recall(found, [match.id for match in expired.relevant(live.best)[:limit]])


def judge(rules: Rules, on_one_topic: Sequence[Fact]) -> list[Found]:
    """Mark the disputed and the outranked among one topic's live facts, and put the strongest first."""
    sides, strongest = rules.sides(on_one_topic), max(map(rules.strength, on_one_topic))
    leading = [side for side in sides if max(map(rules.strength, side)) == strongest]
    judged = [
        Found(fact, rules.confidence(fact), side in leading and len(leading) > 1, side not in leading)
        for side in sides
        for fact in side
    ]
    return sorted(judged, key=lambda found: -rules.strength(found.fact))


def _bounded(group: Sequence[Term]) -> Iterator[Lookup]:
    """Yield the lookups for a group of common words, within the newest generations of a very common one."""
    rarest, *others = sorted(group, key=lambda term: term.facts)
    is_long = rarest.facts > _GENERATIONS_READ * store.GENERATION
    if is_long:
        newest = rarest.written // store.GENERATION
        for generation in range(newest, newest - _GENERATIONS_READ, -1):
            yield [store.in_generation(rarest.word, generation), *(term.word for term in others)]
    # One word is read whole if that is what it takes to find a fact that the reader may see.
    if not is_long or not others:
        yield [term.word for term in group]


def _match(terms: Mapping[str, Term], fact: IndexHit, strength: int) -> _Match:
    held = {word: terms[word] for word in fact.words.split() if word in terms}
    if any(term.is_identifier for term in held.values()):
        asked = {term.plain for term in held.values()}
        ids = matchable_identifiers(fact.subject, fact.attribute, fact.value, asked)
        held = {word: term for word, term in held.items() if not term.is_identifier or term.plain in ids}
    in_subject = [held[word] for word in store.subject_words(fact.words) if word in held]
    anywhere = math.fsum([term.weight for term in held.values()])
    if not in_subject:
        return _Match(fact.id, fact.topic, anywhere, strength, False)
    score = anywhere + (_IN_SUBJECT - 1) * math.fsum([term.weight for term in in_subject])
    return _Match(fact.id, fact.topic, score, strength, any(term.is_identifier for term in in_subject))


def _topics(matches: Iterable[_Match]) -> list[str]:
    return list(dict.fromkeys(match.topic for match in matches))


def _results(
    tx: Transaction,
    reader: Reader,
    matches: Sequence[_Match],
    rows: Iterable[Sequence[Any]],
    limit: int,
    with_outranked: bool,
) -> list[Found]:
    """Judge the best matches among the other live facts on their topics, which `rows` hold."""
    order = {match.id: place for place, match in enumerate(matches)}
    topics, results = _topics(matches)[:limit], list[Found]()
    wanted = set(topics)
    rows = sorted((row for row in rows if row[_TOPIC] in wanted), key=itemgetter(-1))
    live = store.by_topic(store.fact_from_row(row[:-1]) for row in rows)
    # These were not loaded if no common word was looked up, or if a long listing has many hits.
    live |= store.live_on(tx, reader, wanted - live.keys())
    for topic in topics:
        if topic not in live or len(results) >= limit:
            continue
        judged = judge(reader.rules, live[topic])
        if reader.rules.is_many_valued(judged[0].fact):
            matching = (found for found in judged if found.fact.id in order)
            judged = sorted(matching, key=lambda found: order[found.fact.id])[: limit - len(results)]
        results += [found for found in judged if with_outranked or not found.outranked]
    return results


def _look_up(
    tx: Transaction, reader: Reader, sql: str, **values: Any
) -> tuple[list[IndexHit], list[IndexHit], list[Sequence[Any]]]:
    """Run a statement from `_lookup_sql`. Return its live hits, its expired hits and its other rows."""
    parts: dict[str, list[Any]] = {"live": [], "expired": [], "other": []}
    end = 1 + len(IndexHit._fields)
    for row in map(tuple, tx.run(scope.by_hand(sql), **values, **reader.parameters).all()):
        parts[row[0]].append(row[end:] if row[0] == "other" else IndexHit(*row[1:end]))
    return parts["live"], parts["expired"], parts["other"]


@cache
def _rare_words_sql(dialect: str) -> str:
    """Build the statement that reads the counts of a question's words, and looks up each rare one."""
    quote = '"' if dialect == "sqlite" else "''"
    # Most facts that hold a lone number are no match, so they must not crowd out those that are.
    # Without a LIMIT, SQLite would drop the order.
    lookups = f"""counts AS (SELECT word, facts, written FROM {store.keyed(dialect, "fact_words", "word")}
            WHERE tenant = :scope_tenant),
        lookup AS (SELECT '{quote}' || word || '{quote}' AS value FROM counts
            WHERE facts <= {_RARE} AND word <> :mark
            ORDER BY word IN (SELECT value FROM {store.json_texts(dialect, ":numbers", "number")}),
                word NOT IN (SELECT value FROM {store.json_texts(dialect, ":identifiers", "identifier")}),
                facts, word
            LIMIT (SELECT COUNT(*) FROM counts))"""
    return _lookup_sql(dialect, lookups, ["word", "facts", "written"], "counts")


@cache
def _common_words_sql(dialect: str) -> str:
    """Build the statement that makes `:lookups`, and loads the facts on `:topics` and its hits' topics."""
    lookups = f"lookup AS (SELECT value FROM {store.json_texts(dialect, ':lookups', 'given')})"
    topics = f"""(SELECT value FROM {store.json_texts(dialect, ":topics", "given")}
        UNION SELECT topic FROM (SELECT topic FROM live LIMIT {_COMMON_HITS}) AS first_hits) AS wanted"""
    source = f"{store.keyed(dialect, 'facts', 'topic', topics)} WHERE {store.is_live(dialect)}"
    return _lookup_sql(dialect, lookups, [f"facts.{name}" for name in (*store.FIELDS, "position")], source)


def _lookup_sql(dialect: str, lookups: str, columns: Sequence[str], source: str) -> str:
    """Build one statement that finds live and expired hits, and also selects `columns` from `source`.

    `lookups` defines the table `lookup`. A fact may be hit twice. Hidden facts never crowd out a live one.
    """
    if dialect == "sqlite":
        hits = """lookup CROSS JOIN fact_search ON fact_search MATCH lookup.value
            CROSS JOIN facts ON facts.position = fact_search.rowid"""
    else:
        # OFFSET keeps the other conditions out, so that the planner has only this index to choose.
        hits = f"""lookup, LATERAL (SELECT * FROM facts
            WHERE words <> '' AND {VECTOR} @@ CAST(lookup.value AS tsquery) OFFSET 0) AS facts"""
    hit = ", ".join(f"facts.{name}" for name in IndexHit._fields)
    no_hit, no_columns = (", ".join(["NULL"] * len(names)) for names in (IndexHit._fields, columns))
    # Few facts are expired, and an event is not worth reading all the others for, so that search stops early.
    # A limit is a subquery, or PostgreSQL would plan the statement anew for each value.
    return f"""WITH {lookups},
        live AS (SELECT {hit} FROM {hits} WHERE {store.is_live(dialect)}
            LIMIT (SELECT CAST(:most_live AS integer))),
        expired AS (SELECT {hit}
            FROM (SELECT facts.* FROM {hits} LIMIT (SELECT 2 * CAST(:most_expired AS integer))) AS facts
            WHERE {store.is_live(dialect, expired=True)} LIMIT (SELECT CAST(:most_expired AS integer)))
        SELECT 'other', {no_hit}, {", ".join(columns)} FROM {source}
        UNION ALL SELECT 'live', live.*, {no_columns} FROM live
        UNION ALL SELECT 'expired', expired.*, {no_columns} FROM expired"""


def _spelled(dialect: str, lookup: Lookup) -> str:
    if dialect == "sqlite":
        return " AND ".join(f'"{word}"' for word in lookup)
    return " & ".join(f"'{word}'" for word in lookup)
