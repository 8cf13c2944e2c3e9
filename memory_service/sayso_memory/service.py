"""Writes facts, one or a million. `place` decides what a claim does to its source's earlier versions."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

from sayso import redaction
from sayso.config.model import Config
from sayso.config.values import milliseconds
from sayso.db import Transaction, jobs
from sayso.errors import BadInput, Forbidden
from sayso.keys import new_id
from sayso.models import Task
from sayso_memory import conflicts, erasure, quarantine, store, validation
from sayso_memory.models import Claim, Ending, Fact, Origin, Reader, Rules, WriteOutcome, readers_of
from sayso_memory.words import topic_of

_FEW = 8

BATCH = 2000
SWEEP = "all"
"""The subject of a tenant's one `Task.SWEEP_MEMORY`."""
SWEEP_EVERY_MS = 3_600_000
_MOST_REFUSALS_KEPT = 100


@dataclass(frozen=True)
class Refusal:
    line: int | None
    cause: str


class ClaimsRefused(BadInput):
    """Nothing was written. The message is the first cause."""

    def __init__(self, refusals: Sequence[Refusal]) -> None:
        super().__init__(refusals[0].cause)
        self.refusals = refusals


@dataclass(frozen=True, slots=True)
class Written:
    outcome: WriteOutcome
    fact: Fact
    """The row that says it. If it was there before, the writer may not be one of its readers."""


@dataclass
class WriteCounts:
    outcomes: Counter[WriteOutcome] = field(default_factory=Counter)
    expired: int = 0
    """Stored, but past their validity already."""
    conflicts_opened: int = 0
    conflicts_closed: int = 0


@dataclass(frozen=True, slots=True)
class Placement:
    outcome: WriteOutcome
    same: Fact | None = None
    """The row that already says this."""
    replaces: Sequence[Fact] = ()


def write(
    tx: Transaction,
    config: Config,
    claims: Iterable[Claim],
    *,
    dry_run: bool = False,
    vetted: bool = False,
    on_written: Callable[[Written], None] | None = None,
) -> WriteCounts:
    """Store all of the claims, in order, or none. Only two batches are in memory at a time.

    After a refusal the rest are only vetted, and `ClaimsRefused` lists the causes. That, any error from
    `claims`, and a dry run leave the transaction as it was, and usable. Claims from a run that has been
    erased raise `erasure.FactErased`. The tenant's other writers of facts wait until the commit.
    `vetted` says that the caller has put every claim to `validation`, as an import does first.
    """
    redaction.learn(config)
    rules = Rules.of(config, tx.tenant_id)
    with tx.savepoint() as savepoint:
        store.lock(tx)
        writer, batches = _Writer(tx, rules, on_written), _in_batches(claims)
        writer.write_all(batches if vetted else _vetted(rules, batches, writer.now))
        if dry_run:
            savepoint.rollback()
        elif not jobs.exists(tx, Task.SWEEP_MEMORY, SWEEP):
            jobs.schedule(tx, Task.SWEEP_MEMORY, SWEEP, at=writer.now + SWEEP_EVERY_MS)
    return writer.tally


def write_one(tx: Transaction, config: Config, claim: Claim) -> Written:
    written: list[Written] = []
    write(tx, config, [claim], on_written=written.append)
    return written[0]


def write_as(tx: Transaction, config: Config, writer: Reader, claim: Claim) -> Written:
    """Write a person's claim, unless it meets a version hidden from them: the outcome would leak that."""
    writer.rules.respell(claim)
    store.lock(tx)
    topic = topic_of(tx.tenant_id, claim.subject, claim.attribute)
    since = tx.now() if claim.observed_at is None else claim.observed_at
    known = _relevant(tx, [topic], since)
    if any(fact.system == claim.system and not writer.may_read(fact) for fact in known):
        raise Forbidden(
            "This source has a fact on this attribute that you may not read, and so may not change."
        )
    return write_one(tx, config, claim)


def _relevant(tx: Transaction, topics: Collection[str], since: int) -> list[Fact]:
    """Load the topics' current and rejected facts, and the old ones that a late claim could repeat."""
    relevant = """(facts.ending IS NULL OR facts.ending = 'rejected'
        OR (facts.ending = 'superseded' AND facts.confirmed_at >= :since))"""
    return store.select(tx, "topic", topics, relevant, since=since)


def _in_batches(claims: Iterable[Claim]) -> Iterator[list[Claim]]:
    pending = iter(claims)
    while batch := list(islice(pending, BATCH)):
        yield batch


def _vetted(rules: Rules, batches: Iterable[list[Claim]], now: int) -> Iterator[list[Claim]]:
    refusals: list[Refusal] = []
    for batch in batches:
        for claim in batch:
            rules.respell(claim)
            if len(refusals) < _MOST_REFUSALS_KEPT and (cause := validation.objection(rules, claim, now)):
                refusals.append(Refusal(claim.line, cause))
        if not refusals:
            yield batch
    if refusals:
        raise ClaimsRefused(refusals)


_Placed = tuple[dict[str, Fact], set[tuple[str, str]]]
"""By id, the readings that others could disagree with. And each run, with a fact that it produced."""


class _Writer:
    def __init__(self, tx: Transaction, rules: Rules, on_written: Callable[[Written], None] | None) -> None:
        self.now = tx.now()
        self.tally = WriteCounts()
        self._tx = tx
        self._rules = rules
        self._on_written = on_written
        self._edits = store.Edits(tx, self.now)
        self._words_of = store.word_finder(tx.tenant_id)
        self._held_runs = store.quarantined(tx, "run")
        self._public_ids: set[str] = set()
        self._valid_for = milliseconds(rules.memory.valid_for)

    def write_all(self, batches: Iterator[list[Claim]]) -> None:
        """Write the batches. While the database takes one, a thread prepares the next."""
        if (first := next(batches, None)) is None:
            return
        ready = self._prepare(first)
        with ThreadPoolExecutor(1) as helper:
            for batch in batches:
                placed = self._place(*ready, more_to_come=True)
                # Any sooner, it would only take turns with this thread while the database stood idle.
                following = helper.submit(self._prepare, batch)
                self._store(placed)
                ready = following.result()
        self._store(self._place(*ready, more_to_come=False))
        self._edits.store()

    def _prepare(self, claims: Sequence[Claim]) -> tuple[list[Fact], list[store.Words]]:
        """Turn claims into facts and index words. This runs on a thread, so it must not use `tx`."""
        offered = [self._as_fact(claim) for claim in claims]
        self._public_ids.update(fact.id for fact, claim in zip(offered, claims, strict=True) if claim.public)
        return offered, list(map(self._words_of, offered))

    def _place(self, offered: Sequence[Fact], words: Sequence[store.Words], *, more_to_come: bool) -> _Placed:
        tx = self._tx
        store.allow_pending_words(tx, many=more_to_come)
        run_ids = {fact.run_id for fact in offered if fact.run_id}
        erasure.require_unerased(tx, run_ids)
        if self._held_runs:
            self._held_runs |= quarantine.inherit(tx, run_ids - self._held_runs)
        since = min(fact.observed_at for fact in offered)
        known = Known(self._rules, store.by_topic(_relevant(tx, {fact.topic for fact in offered}, since)))
        fresh, used = dict[str, Fact](), set[tuple[str, str]]()
        for new, its_words in zip(offered, words, strict=True):
            others = known.bearing_on(new)
            placement = place(self._rules, new, others, self._held_runs, self.now)
            fact = self._apply(new, placement)
            if fact is new:
                known.add(new)
                self._edits.add(new, its_words)
            if placement.outcome not in (WriteOutcome.UNCHANGED, WriteOutcome.LATE):
                self.tally.expired += fact.valid_until <= self.now
                if any(other is not fact for other in others):
                    fresh[fact.id] = fact
            if new.run_id:
                used.add((new.run_id, fact.id))
            self.tally.outcomes[placement.outcome] += 1
            if self._on_written:
                self._on_written(Written(placement.outcome, fact))
        self._edits.index()
        return fresh, used

    def _store(self, placed: _Placed) -> None:
        tx, (fresh, used) = self._tx, placed
        self._edits.store(more_to_come=True)
        erasure.insert_uses(tx, used, self.now)
        topics = {fact.topic for fact in fresh.values()}
        opened, closed = conflicts.reconcile(
            tx, self._rules, topics, self.now, fresh=conflicts.Fresh(fresh, self._edits)
        )
        self.tally.conflicts_opened += opened
        self.tally.conflicts_closed += closed

    def _apply(self, new: Fact, placement: Placement) -> Fact:
        if new.id in self._public_ids:
            self._public_ids.remove(new.id)
        elif placement.replaces and not new.readers and not placement.same:
            # A tool's own facts follow its `roles` of today, but only a person lifts a person's restriction.
            binding = (older for older in placement.replaces if Origin.PERSON in (older.origin, new.origin))
            new.readers = readers_of(*(acl for older in binding for acl in older.readers))
        for older in placement.replaces:
            self._edits.end(older, Ending.SUPERSEDED)
            new.supersedes = older.id
            if is_same_lineage(older, new) and self._rules.agree(older, new):
                # A new spelling is still a repeat.
                new.readers = new.readers or older.readers
                new.retain_until = new.retain_until or older.retain_until
                new.untrusted |= older.untrusted
        if placement.same:
            self._repeat(placement.same, new, renew=placement.outcome is WriteOutcome.RENEWED)
            return placement.same
        if placement.outcome is WriteOutcome.LATE:
            new.ending, new.ended_at = Ending.SUPERSEDED, self.now
        return new

    def _repeat(self, same: Fact, new: Fact, *, renew: bool) -> None:
        """Update a fact that was stated again. A repeat never makes it trusted or public."""
        if new.origin is Origin.PROPOSED or same.ending is Ending.SUPERSEDED:
            return
        before = same.confirmed_at, same.readers, same.retain_until
        if new.origin in (Origin.PERSON, same.origin):
            if new.observed_at >= same.confirmed_at or not same.readers:
                same.readers = new.readers or same.readers
            if new.observed_at >= same.confirmed_at:
                same.retain_until = new.retain_until or same.retain_until
        if renew:
            same.observed_at, same.valid_until = new.observed_at, new.valid_until
            # Models are shown the record, and it may quote a result.
            if set(new.readers) <= set(same.readers) and (same.untrusted or not new.untrusted):
                same.record = new.record or same.record
        same.confirmed_at = max(same.confirmed_at, new.observed_at)
        if before != (same.confirmed_at, same.readers, same.retain_until):
            self._edits.change(same)

    def _as_fact(self, claim: Claim) -> Fact:
        observed_at = self.now if claim.observed_at is None else claim.observed_at
        return Fact(
            id=new_id("fact"),
            topic=topic_of(self._tx.tenant_id, claim.subject, claim.attribute),
            subject=claim.subject.strip(),
            attribute=claim.attribute.strip(),
            value=claim.value.strip(),
            kind=claim.kind,
            system=claim.system,
            record=(claim.record or "").strip() or None,
            observed_at=observed_at,
            confirmed_at=observed_at,
            valid_until=observed_at + self._valid_for if claim.valid_until is None else claim.valid_until,
            retain_until=claim.retain_until,
            readers=readers_of(*claim.readers) if claim.readers else (),
            purpose=(claim.purpose or "").strip() or None,
            untrusted=claim.untrusted,
            origin=claim.origin,
            written_by=claim.written_by,
            run_id=claim.run_id,
            call_id=claim.call_id,
            created_at=self.now,
        )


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
        """Return the facts that agree with a new one, and those that it could supersede or contradict."""
        rules, topic = self._rules, new.topic
        facts = self._by_topic.get(topic, [])
        if not facts or (len(facts) <= _FEW and not rules.is_many_valued(new)):
            return facts.copy()
        added, self._sorted[topic] = facts[self._sorted[topic] :], len(facts)
        for fact in added:
            self._by_value.setdefault((topic, rules.comparable_value(fact)), []).append(fact)
        agreeing = self._by_value.get((topic, rules.comparable_value(new)), [])
        if rules.is_many_valued(new):
            return agreeing.copy()
        heads = [fact for fact in self._heads.get(topic, []) + added if fact.ending is not Ending.SUPERSEDED]
        self._heads[topic] = heads
        return [fact for fact in agreeing if fact.ending is Ending.SUPERSEDED] + heads


def place(rules: Rules, new: Fact, known: Sequence[Fact], held_runs: Collection[str], now: int) -> Placement:
    """Decide whether a new fact adds, replaces, renews or repeats. `held_runs` are in quarantine."""
    own = [fact for fact in known if fact.system == new.system]
    if not own:
        return Placement(WriteOutcome.ADDED)
    if new.run_id in held_runs:
        # What is set aside may neither renew nor replace what is in use.
        own = [fact for fact in own if fact.run_id == new.run_id]
    if new.origin is Origin.PROPOSED and (placement := _forestalled(rules, new, own, held_runs, now)):
        return placement
    line = [fact for fact in own if is_same_lineage(fact, new)]
    heads = [fact for fact in line if fact.ending is not Ending.SUPERSEDED]
    same = next((fact for fact in heads if rules.agree(fact, new)), None)
    if same and not _needs_a_new_row(rules, new, same, known, held_runs, now):
        if not _renews(rules, new, same):
            return Placement(WriteOutcome.UNCHANGED, same)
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
    outcome = WriteOutcome.RENEWED if same else WriteOutcome.REPLACED if older else WriteOutcome.ADDED
    return Placement(outcome, same, older)


def is_same_lineage(one: Fact, other: Fact) -> bool:
    """Return whether both or neither are proposals, which have their own versions within a source."""
    return (one.origin is Origin.PROPOSED) == (other.origin is Origin.PROPOSED)


def _forestalled(
    rules: Rules, proposal: Fact, own: Sequence[Fact], held_runs: Collection[str], now: int
) -> Placement | None:
    """Place a proposal that its source already states, has had rejected, or has since corrected."""
    for fact in own:
        in_use = fact.ending is None and fact.run_id not in held_runs
        still_counts = (in_use or fact.ending is Ending.REJECTED) and fact.valid_until > now
        if still_counts and rules.agree(fact, proposal):
            return Placement(WriteOutcome.UNCHANGED, fact)
    read = (fact for fact in own if not is_same_lineage(fact, proposal) and fact.run_id not in held_runs)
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
            return Placement(WriteOutcome.UNCHANGED, fact)
    return Placement(WriteOutcome.LATE)
