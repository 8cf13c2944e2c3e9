"""What a new reading does to what its source has said before. Nothing here touches the database."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from sayso_memory.models import Ending, Fact, Origin
from sayso_memory.rules import Rules


class Outcome(StrEnum):
    ADDED = auto()
    REPLACED = auto()
    """It is stored, and supersedes its source's earlier reading."""
    RENEWED = auto()
    """An authoritative source has given the same value afresh, so the one row has a new validity."""
    UNCHANGED = auto()
    LATE = auto()
    """Its source has a newer reading, so it goes straight into history."""


@dataclass(frozen=True, slots=True)
class Placement:
    outcome: Outcome
    same: Fact | None = None
    """The row that already says this."""
    replaces: Sequence[Fact] = ()


_ADDED = Placement(Outcome.ADDED)
_FEW = 8


class Known:
    """Facts by topic. One may have thousands of values or versions, of which few bear on a new reading."""

    def __init__(self, rules: Rules, by_topic: dict[str, list[Fact]]) -> None:
        self._rules = rules
        self._by_topic = by_topic
        self._by_value: dict[tuple[str, str], list[Fact]] = {}
        self._heads: dict[str, list[Fact]] = {}
        self._sorted: Counter[str] = Counter()
        """How many of a topic's facts the two above have taken in."""

    def add(self, fact: Fact) -> None:
        self._by_topic.setdefault(fact.topic, []).append(fact)

    def bearing_on(self, new: Fact) -> list[Fact]:
        """Those that agree with it, and those that it could supersede or contradict."""
        rules, topic = self._rules, new.topic
        facts = self._by_topic.get(topic, [])
        if not facts or (len(facts) <= _FEW and not rules.is_many_valued(new)):
            return facts.copy()
        added, self._sorted[topic] = facts[self._sorted[topic] :], len(facts)
        for fact in added:
            self._by_value.setdefault((topic, rules.said(fact)), []).append(fact)
        agreeing = self._by_value.get((topic, rules.said(new)), [])
        if rules.is_many_valued(new):
            return agreeing.copy()
        heads = [fact for fact in self._heads.get(topic, []) + added if fact.ending is not Ending.SUPERSEDED]
        self._heads[topic] = heads
        return [fact for fact in agreeing if fact.ending is Ending.SUPERSEDED] + heads


def place(rules: Rules, new: Fact, known: Sequence[Fact], held_runs: Collection[str], now: int) -> Placement:
    """`known` is from `Known.bearing_on`. `held_runs` are in quarantine."""
    own = [fact for fact in known if fact.system == new.system]
    if not own:
        return _ADDED
    if new.run_id in held_runs:
        # What is set aside may neither renew nor replace what is in use.
        own = [fact for fact in own if fact.run_id == new.run_id]
    if new.origin is Origin.PROPOSED and (placement := _forestalled(rules, new, own, held_runs, now)):
        return placement
    line = [fact for fact in own if is_same_voice(fact, new)]
    heads = [fact for fact in line if fact.ending is not Ending.SUPERSEDED]
    same = next((fact for fact in heads if rules.agree(fact, new)), None)
    if same and not _needs_a_new_row(rules, new, same, known, held_runs, now):
        if not _renews(rules, new, same):
            return Placement(Outcome.UNCHANGED, same)
    elif any(head.confirmed_at > new.observed_at for head in heads):
        return _late(rules, new, line)
    else:
        same = None
    # Two values from one instant cannot be ordered. Both stand, and so conflict.
    older = [
        fact
        for fact in (line if new.origin is Origin.PROPOSED else own)
        if fact is not same
        and fact.ending is not Ending.SUPERSEDED
        and (fact.confirmed_at < new.observed_at or rules.agree(fact, new))
    ]
    return Placement(Outcome.RENEWED if same else Outcome.REPLACED if older else Outcome.ADDED, same, older)


def is_same_voice(one: Fact, other: Fact) -> bool:
    """Proposals are a weaker voice of their source, with versions of their own."""
    return (one.origin is Origin.PROPOSED) == (other.origin is Origin.PROPOSED)


def _forestalled(
    rules: Rules, proposal: Fact, own: Sequence[Fact], held_runs: Collection[str], now: int
) -> Placement | None:
    """A proposal adds nothing that its source says already, has had rejected, or has since corrected."""
    for fact in own:
        in_use = fact.ending is None and fact.run_id not in held_runs
        if (
            (in_use or fact.ending is Ending.REJECTED)
            and fact.valid_until > now
            and rules.agree(fact, proposal)
        ):
            return Placement(Outcome.UNCHANGED, fact)
    read = (fact for fact in own if not is_same_voice(fact, proposal) and fact.run_id not in held_runs)
    if any(_stands(fact, now) and fact.confirmed_at > proposal.observed_at for fact in read):
        return _late(rules, proposal, own)
    return None


def _stands(fact: Fact, now: int) -> bool:
    return fact.ending is None and fact.valid_until > now


def _renews(rules: Rules, new: Fact, same: Fact) -> bool:
    is_fresh = new.observed_at > same.confirmed_at
    return is_fresh and same.ending is None and rules.confidence(new) == "authoritative"


def _needs_a_new_row(
    rules: Rules, new: Fact, same: Fact, known: Sequence[Fact], held_runs: Collection[str], now: int
) -> bool:
    if new.observed_at <= same.confirmed_at:
        return False
    if same.ending is Ending.REJECTED:
        # It stays rejected for as long as it would have lived, and as anything stands against it.
        return same.valid_until <= now and not any(_stands(fact, now) for fact in known)
    if same.run_id in held_runs:
        return new.run_id not in held_runs
    if _renews(rules, new, same):
        # The system of record decides the spelling: firmware 1.10 may follow 1.1.
        return new.value != same.value
    return same.valid_until <= min(new.observed_at, now)


def _late(rules: Rules, new: Fact, line: Sequence[Fact]) -> Placement:
    for fact in line:
        if new.observed_at <= fact.confirmed_at and rules.agree(fact, new):
            return Placement(Outcome.UNCHANGED, fact)
    return Placement(Outcome.LATE)
