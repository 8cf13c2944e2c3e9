"""The facts that bear on a question, best first. Searching never extends a validity."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sayso.config.model import Confidence
from sayso.db.transaction import Transaction
from sayso_memory import store
from sayso_memory.access import Reader
from sayso_memory.models import Fact
from sayso_memory.rules import Rules
from sayso_memory.search.lookups import Candidate, Lookup, Question, Term, candidates
from sayso_memory.search.words import matchable_identifiers

_IN_SUBJECT = 1.5
_SHARE_OF_BEST = 1 / 3
_RARE_CANDIDATES, _COMMON_CANDIDATES = 200, 60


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
    return _load(tx, reader, _ranked(tx, reader, Question.of(tx, text), limit), limit, with_outranked)


def recall(tx: Transaction, reader: Reader, text: str, limit: int = 20) -> Recall:
    """`search`, and what it would also have found but for expiry. Follow it with `uses.record_use`."""
    question = Question.of(tx, text)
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
    tx: Transaction, reader: Reader, question: Question, limit: int, *, expired: bool = False, best: float = 0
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


def _match(terms: Mapping[str, Term], fact: Candidate, strength: int) -> _Match:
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
