"""The facts that bear on a question, best first. Searching never extends a validity."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from memory_service import store
from memory_service.access import Reader
from memory_service.facts import Fact
from memory_service.lookups import Candidate, Question, candidates
from memory_service.rules import Rules
from memory_service.words import indexed_words
from sayso.config.memory import Confidence
from sayso.ledger.scope import Tx

_IN_SUBJECT = 1.5
_SHARE_OF_BEST = 1 / 3
_RARE_CANDIDATES, _COMMON_CANDIDATES = 300, 60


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


def search(
    tx: Tx, reader: Reader, text: str, limit: int = 20, *, with_outranked: bool = False
) -> list[Found]:
    """Facts on one `topic` are adjacent, and a dispute is never cut: the last may run past `limit`."""
    return _load(tx, reader, _ranked(tx, reader, Question.of(tx, text), limit), limit, with_outranked)


def recall(tx: Tx, reader: Reader, text: str, limit: int = 20) -> Recall:
    """`search`, and what it would also have found but for expiry. Follow it with `uses.record_use`."""
    question = Question.of(tx, text)
    ranked = _ranked(tx, reader, question, limit)
    expired = _ranked(tx, reader, question, limit, expired=True, best=ranked[0][0] if ranked else 0)
    return Recall(_load(tx, reader, ranked, limit, False), [each.id for _, each in expired[:limit]])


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
    tx: Tx, reader: Reader, question: Question, limit: int, *, expired: bool = False, best: float = 0
) -> list[tuple[float, Candidate]]:
    """Without those far below the best, unless they hold an id that was asked about."""
    found = candidates(tx, reader, question.rare_lookups, max(_RARE_CANDIDATES, 2 * limit), expired=expired)
    scored = sorted(_scored(question, found), key=lambda each: -each[0])
    best = max(best, scored[0][0] if scored else 0)
    to_beat = max(best * _SHARE_OF_BEST, scored[limit - 1][0] if len(scored) >= limit else 0)
    if sum(term.weight for term in question.common) * _IN_SUBJECT > to_beat:
        most = max(_COMMON_CANDIDATES, 3 * limit)
        found += candidates(tx, reader, question.common_lookups, most, expired=expired)
        scored = sorted(_scored(question, found), key=lambda each: -each[0])
        best = max(best, scored[0][0] if scored else 0)
    return [(score, each) for score, named, each in scored if named or score >= best * _SHARE_OF_BEST]


def _scored(question: Question, found: Iterable[Candidate]) -> Iterator[tuple[float, bool, Candidate]]:
    terms, subjects = {term.word: term for term in question.terms}, dict[str, set[str]]()
    for each in {each.id: each for each in found}.values():
        if (in_subject := subjects.get(each.subject)) is None:
            in_subject = subjects[each.subject] = {
                question.mark + word for word in indexed_words(each.subject)
            }
        held = [terms[word] for word in sorted(terms.keys() & each.words.split())]
        score = sum(term.weight * (_IN_SUBJECT if term.word in in_subject else 1) for term in held)
        yield score, any(term.is_identifier and term.word in in_subject for term in held), each


def _load(
    tx: Tx, reader: Reader, ranked: Sequence[tuple[float, Candidate]], limit: int, with_outranked: bool
) -> list[Found]:
    topics = list(dict.fromkeys(each.topic for _, each in ranked))[:limit]
    order = {each.id: place for place, (_, each) in enumerate(ranked)}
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
