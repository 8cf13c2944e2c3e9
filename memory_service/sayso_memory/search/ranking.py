"""Finds the facts that bear on a question, at a cost that does not grow with the number of facts.

A database ranks only after it has fetched every match, and "pump" may match half of a million facts.
So `fact_words` says how common each word is, and a search is a list of small lookups, best first, that
stops when it has enough. All facts with a rare word are fetched. Common words are looked up together.

GIN reads all of a lookup's matches before it returns one, at a cost that follows its rarest word. So a
word that has become common is also indexed under its generation, which is a few thousand facts, and a
lookup of nothing but such words is made in the newest generations of the rarest.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from sayso.config.model import Confidence
from sayso.db import scope
from sayso.db.transaction import Transaction
from sayso_memory import store
from sayso_memory.models import Fact, Reader, Rules
from sayso_memory.search.words import (
    asked_words,
    is_identifier,
    is_lone_number,
    matchable_identifiers,
    tenant_mark,
)
from sayso_memory.tables import VECTOR

_RARE = 100
# Below this many facts all words weigh the same, so that a few hidden facts do not show in the order.
_FEW = 32
# Enough that "pump 2" leaves the other pumps far below `pump-2`.
_ID_WEIGHT = 3
_GENERATIONS_READ = 2
_COMBINED, _MOST_COMMON_WORDS = 3, 8

Lookup = Sequence[str]
"""Words that a fact must all hold."""

_IN_SUBJECT = 1.5
_SHARE_OF_BEST = 1 / 3
_RARE_CANDIDATES, _COMMON_CANDIDATES = 200, 60


@dataclass(frozen=True)
class Term:
    word: str
    """As it is indexed, with the tenant's mark."""
    plain: str
    facts: int
    written: int
    weight: float
    is_identifier: bool


class IndexHit(NamedTuple):
    id: str
    topic: str
    words: str
    system: str
    origin: str
    subject: str
    attribute: str
    value: str


@dataclass(frozen=True)
class SearchQuery:
    terms: Sequence[Term]
    """Its words that any fact holds, rarest first."""

    @classmethod
    def of(cls, tx: Transaction, text: str) -> "SearchQuery":
        mark, terms = tenant_mark(tx.tenant_id), []
        store.use_indexes(tx)
        counts = store.word_counts(tx, [mark, *(mark + word for word in asked_words(text))])
        total = max(counts.pop(mark, (0, 0))[0], _FEW * _FEW)
        for word, (facts, written) in counts.items():
            plain = word.removeprefix(mark)
            weight = math.log(1 + total / max(facts, _FEW)) * (_ID_WEIGHT if is_identifier(plain) else 1)
            terms.append(Term(word, plain, facts, written, weight, is_identifier(plain)))
        return cls(sorted(terms, key=lambda term: (term.facts, term.word)))

    @property
    def rare_lookups(self) -> list[Lookup]:
        rare = [term for term in self.terms if term.facts <= _RARE]
        # Most facts that hold a lone number are no match, so they must not crowd out those that are.
        rare.sort(key=lambda term: (is_lone_number(term.plain), not term.is_identifier))
        return [[term.word] for term in rare]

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


def _bounded(group: Sequence[Term]) -> Iterator[Lookup]:
    rarest, *others = sorted(group, key=lambda term: term.facts)
    is_long = rarest.facts > _GENERATIONS_READ * store.GENERATION
    if is_long:
        newest = rarest.written // store.GENERATION
        for generation in range(newest, newest - _GENERATIONS_READ, -1):
            yield [store.in_generation(rarest.word, generation), *(term.word for term in others)]
    # One word is read whole if that is what it takes to find a fact that the reader may see.
    if not is_long or not others:
        yield [term.word for term in group]


def candidates(
    tx: Transaction, reader: Reader, lookups: Sequence[Lookup], most: int, *, expired: bool = False
) -> list[IndexHit]:
    """A fact may come more than once. For live ones, no number of hidden facts can crowd one out."""
    if not lookups:
        return []
    asked = store.json_texts(tx.dialect, ":lookups", "lookup")
    if tx.dialect == "sqlite":
        spelled = [" AND ".join(f'"{word}"' for word in lookup) for lookup in lookups]
        matches = f"""{asked} CROSS JOIN fact_search ON fact_search MATCH lookup.value
            CROSS JOIN facts ON facts.position = fact_search.rowid"""
    else:
        spelled = [" & ".join(f"'{word}'" for word in lookup) for lookup in lookups]
        # OFFSET keeps the other conditions out, so that the planner has only this index to choose.
        matches = f"""{asked}, LATERAL (SELECT * FROM facts
            WHERE words <> '' AND {VECTOR} @@ CAST(lookup.value AS tsquery) OFFSET 0) AS facts"""
    if expired:
        # Few facts are expired, and an event is not worth reading all the others for.
        matches = f"(SELECT facts.* FROM {matches} LIMIT 2 * :most) AS facts"
    sql = f"""SELECT facts.id, facts.topic, facts.words, facts.system, facts.origin,
        facts.subject, facts.attribute, facts.value FROM {matches}
        WHERE {store.is_live(tx.dialect, expired=expired)} LIMIT :most"""
    rows = tx.run(scope.by_hand(sql), lookups=store.listed(spelled), most=most, **reader.parameters)
    return [IndexHit(*row) for row in rows.all()]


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


def search(
    tx: Transaction, reader: Reader, text: str, limit: int = 20, *, with_outranked: bool = False
) -> list[Found]:
    """Facts on one `topic` are adjacent, and a dispute is never cut: the last may run past `limit`."""
    return _load(tx, reader, _ranked(tx, reader, SearchQuery.of(tx, text), limit), limit, with_outranked)


def recall(tx: Transaction, reader: Reader, text: str, limit: int = 20) -> Recall:
    """`search`, and what it would also have found but for expiry. Follow it with `uses.record_use`."""
    question = SearchQuery.of(tx, text)
    ranked = _ranked(tx, reader, question, limit)
    expired = _ranked(tx, reader, question, limit, expired=True, best=ranked[0].score if ranked else 0)
    return Recall(_load(tx, reader, ranked, limit, False), [each.id for each in expired[:limit]])


def judge(rules: Rules, on_one_topic: Sequence[Fact]) -> list[Found]:
    """Strongest first."""
    sides, strongest = rules.sides(on_one_topic), max(map(rules.strength, on_one_topic))
    leading = [side for side in sides if max(map(rules.strength, side)) == strongest]
    judged = [
        Found(fact, rules.confidence(fact), side in leading and len(leading) > 1, side not in leading)
        for side in sides
        for fact in side
    ]
    return sorted(judged, key=lambda found: -rules.strength(found.fact))


def _ranked(
    tx: Transaction,
    reader: Reader,
    question: SearchQuery,
    limit: int,
    *,
    expired: bool = False,
    best: float = 0,
) -> list[_Match]:
    """Without those far below the best, unless they hold an id that was asked about."""
    terms, scored = {term.word: term for term in question.terms}, dict[str, _Match]()

    def look_up(lookups: Sequence[Lookup], most: int) -> list[_Match]:
        for each in candidates(tx, reader, lookups, most, expired=expired):
            scored[each.id] = scored.get(each.id) or _match(terms, each, reader.rules.strength(each))
        return sorted(scored.values(), key=lambda match: (-match.score, -match.strength))

    ranked = look_up(question.rare_lookups, max(_RARE_CANDIDATES, 2 * limit))
    to_beat = max(_floor(ranked, best), ranked[limit - 1].score if len(ranked) >= limit else 0)
    if sum(term.weight for term in question.common) * _IN_SUBJECT > to_beat:
        ranked = look_up(question.common_lookups, max(_COMMON_CANDIDATES, 3 * limit))
    floor = _floor(ranked, best)
    return [match for match in ranked if match.score and (match.is_named or match.score >= floor)]


def _floor(ranked: Sequence[_Match], best: float) -> float:
    return max(best, ranked[0].score if ranked else 0) * _SHARE_OF_BEST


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


def _load(
    tx: Transaction, reader: Reader, ranked: Sequence[_Match], limit: int, with_outranked: bool
) -> list[Found]:
    topics = list(dict.fromkeys(each.topic for each in ranked))[:limit]
    order = {each.id: place for place, each in enumerate(ranked)}
    live, found = store.live_on(tx, reader, topics), list[Found]()
    for topic in topics:
        if topic not in live or len(found) >= limit:
            continue
        judged = judge(reader.rules, live[topic])
        if reader.rules.is_many_valued(judged[0].fact):
            matching = (each for each in judged if each.fact.id in order)
            judged = sorted(matching, key=lambda each: order[each.fact.id])[: limit - len(found)]
        found += [each for each in judged if with_outranked or not each.outranked]
    return found
