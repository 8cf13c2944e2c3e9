"""The one way into memory, for a single fact and for a million."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

from sayso import redaction
from sayso.config.model import Config
from sayso.config.values import milliseconds
from sayso.db import jobs
from sayso.db.transaction import Transaction
from sayso.errors import BadInput, Forbidden
from sayso.keys import new_id
from sayso.models.job import Task
from sayso_memory import conflicts, quarantine, store, uses, validation
from sayso_memory.access import Reader
from sayso_memory.models import Claim, Ending, Fact, Origin, readers_of
from sayso_memory.rules import Rules
from sayso_memory.search.words import topic_of
from sayso_memory.versions import Known, Outcome, Placement, is_same_voice, place

BATCH = 2000
SWEEP = "all"
"""The subject of a tenant's one `Task.SWEEP_MEMORY`."""
SWEEP_EVERY_MS = 3_600_000
_MOST_REFUSALS_KEPT = 100


@dataclass(frozen=True)
class Refusal:
    line: int | None
    cause: str


class Refused(BadInput):
    """Nothing was written. The message is the first cause."""

    def __init__(self, refusals: Sequence[Refusal], count: int) -> None:
        super().__init__(refusals[0].cause)
        self.refusals = refusals
        """The first hundred."""
        self.count = count


@dataclass(frozen=True, slots=True)
class Written:
    outcome: Outcome
    fact: Fact
    """The row that says it. If it was there before, the writer may not be one of its readers."""


@dataclass
class Tally:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    expired: int = 0
    """Stored, but past their validity already."""
    conflicts_opened: int = 0
    conflicts_closed: int = 0


def write(
    tx: Transaction,
    config: Config,
    claims: Iterable[Claim],
    *,
    dry_run: bool = False,
    vetted: bool = False,
    on_written: Callable[[Written], None] | None = None,
) -> Tally:
    """Store all of the claims, in order, or none. Only two batches are in memory at a time.

    After a refusal the rest are only vetted, and `Refused` lists the causes. That, any error from
    `claims`, and a dry run leave the transaction as it was, and usable. Claims from a run that has been
    erased raise `uses.FactErased`. The tenant's other writers of facts wait until the commit.
    `vetted` says that the caller has put every claim to `vetting`, as an import does first.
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
    """Not over a version that is hidden from the writer: the outcome would confirm a guess at it."""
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
    """Of history, only what a late arrival could be a repeat of."""
    relevant = """(facts.ending IS NULL OR facts.ending = 'rejected'
        OR (facts.ending = 'superseded' AND facts.confirmed_at >= :since))"""
    return store.select(tx, "topic", topics, relevant, since=since)


def _in_batches(claims: Iterable[Claim]) -> Iterator[list[Claim]]:
    pending = iter(claims)
    while batch := list(islice(pending, BATCH)):
        yield batch


def _vetted(rules: Rules, batches: Iterable[list[Claim]], now: int) -> Iterator[list[Claim]]:
    refusals, refused = list[Refusal](), 0
    for batch in batches:
        for claim in batch:
            if cause := validation.objection(rules, claim, now):
                refused += 1
                if refused <= _MOST_REFUSALS_KEPT:
                    refusals.append(Refusal(claim.line, cause))
        if not refused:
            yield batch
    if refused:
        raise Refused(refusals, refused)


@dataclass(frozen=True)
class _Placed:
    fresh: dict[str, Fact]
    """By id, the readings that others could disagree with."""
    used: set[tuple[str, str]]
    """Each run, with a fact that it produced."""


class _Writer:
    def __init__(self, tx: Transaction, rules: Rules, on_written: Callable[[Written], None] | None) -> None:
        self.now = tx.now()
        self.tally = Tally()
        self._tx = tx
        self._rules = rules
        self._on_written = on_written
        self._edits = store.Edits(tx, self.now)
        self._words_of = store.word_finder(tx.tenant_id)
        self._held_runs = quarantine.held(tx, "run")
        self._public_ids: set[str] = set()
        self._valid_for = milliseconds(rules.memory.valid_for)

    def write_all(self, batches: Iterator[list[Claim]]) -> None:
        """While the database takes one batch, a thread makes the next one ready. A lone batch starts none."""
        if (first := next(batches, None)) is None:
            return
        ready = self._made_ready(first)
        with ThreadPoolExecutor(1) as helper:
            for batch in batches:
                placed = self._place(*ready, more_to_come=True)
                # Any sooner, it would only take turns with this thread while the database stood idle.
                following = helper.submit(self._made_ready, batch)
                self._store(placed)
                ready = following.result()
        self._store(self._place(*ready, more_to_come=False))
        self._edits.store()

    def _made_ready(self, claims: Sequence[Claim]) -> tuple[list[Fact], list[store.Words]]:
        """It must not use the transaction."""
        offered = [self._as_fact(claim) for claim in claims]
        self._public_ids.update(fact.id for fact, claim in zip(offered, claims, strict=True) if claim.public)
        return offered, list(map(self._words_of, offered))

    def _place(self, offered: Sequence[Fact], words: Sequence[store.Words], *, more_to_come: bool) -> _Placed:
        tx = self._tx
        store.allow_pending_words(tx, many=more_to_come)
        run_ids = {fact.run_id for fact in offered if fact.run_id}
        uses.require_unerased(tx, run_ids)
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
            if placement.outcome not in (Outcome.UNCHANGED, Outcome.LATE):
                self.tally.expired += fact.valid_until <= self.now
                if any(other is not fact for other in others):
                    fresh[fact.id] = fact
            if new.run_id:
                used.add((new.run_id, fact.id))
            self.tally.outcomes[placement.outcome] += 1
            if self._on_written:
                self._on_written(Written(placement.outcome, fact))
        self._edits.index()
        return _Placed(fresh, used)

    def _store(self, placed: _Placed) -> None:
        tx, fresh = self._tx, placed.fresh
        self._edits.store(more_to_come=True)
        uses.insert(tx, placed.used, self.now)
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
            if is_same_voice(older, new) and self._rules.agree(older, new):
                # A new spelling is still a repeat.
                new.readers = new.readers or older.readers
                new.retain_until = new.retain_until or older.retain_until
                new.untrusted |= older.untrusted
        if placement.same:
            self._repeat(placement.same, new, renew=placement.outcome is Outcome.RENEWED)
            return placement.same
        if placement.outcome is Outcome.LATE:
            new.ending, new.ended_at = Ending.SUPERSEDED, self.now
        return new

    def _repeat(self, same: Fact, new: Fact, *, renew: bool) -> None:
        """Saying it again never makes it trusted or public. A tool's roles do not replace a person's."""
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
