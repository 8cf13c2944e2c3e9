"""Finds candidates in the full-text index, at a cost that does not grow with the number of facts.

A database ranks only after it has fetched every match, and "pump" may match half of a million facts.
So `fact_words` says how common each word is, and a search is a list of small lookups, best first, that
stops when it has enough. All facts with a rare word are fetched. Common words are looked up together.

GIN reads all of a lookup's matches before it returns one, at a cost that follows its rarest word. So a
word that has become common is also indexed under its generation, which is a few thousand facts, and a
lookup of nothing but such words is made in the newest generations of the rarest.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from sayso.db import scope
from sayso.db.transaction import Transaction
from sayso_memory import access, store
from sayso_memory.access import Reader
from sayso_memory.search.words import asked_words, is_identifier, is_lone_number, tenant_mark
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


@dataclass(frozen=True)
class Term:
    word: str
    """As it is indexed, with the tenant's mark."""
    plain: str
    facts: int
    written: int
    weight: float
    is_identifier: bool


class Candidate(NamedTuple):
    id: str
    topic: str
    words: str
    system: str
    origin: str
    subject: str
    attribute: str
    value: str


@dataclass(frozen=True)
class Question:
    terms: Sequence[Term]
    """Its words that any fact holds, rarest first."""

    @classmethod
    def of(cls, tx: Transaction, text: str) -> "Question":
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
) -> list[Candidate]:
    """A fact may come more than once. For live ones, no number of hidden facts can crowd one out."""
    if not lookups:
        return []
    asked = access.each(tx.dialect, ":lookups", "lookup")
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
        WHERE {access.live(tx.dialect, expired=expired)} LIMIT :most"""
    rows = tx.run(scope.by_hand(sql), lookups=store.listed(spelled), most=most, **reader.parameters)
    return [Candidate(*row) for row in rows.all()]
