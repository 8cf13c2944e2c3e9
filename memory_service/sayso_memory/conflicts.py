"""Keeps the reviews true to the facts: one for each disagreement, and one for each fact reported wrong.

Whenever a conflict opens, gains or loses a fact, closes or is erased, `Task.REVIEW_CONFLICT` is
scheduled with its id as the subject. Its handler reads it with `reviewing.read`, which raises
`NotFound` once it is erased, and posts under the outbox key `review_key(id)`, where erasure looks.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any

from sayso.db import jobs, outbox, scope
from sayso.db.transaction import Transaction
from sayso.keys import new_id
from sayso.models.job import Task
from sayso_memory import access, store
from sayso_memory.access import Reader
from sayso_memory.models import Ending, Fact
from sayso_memory.rules import Rules

_TOPICS_AT_ONCE = 2000


@dataclass(frozen=True, kw_only=True)
class Conflict:
    id: str
    topic: str
    created_at: int
    reported: str | None = None
    """The fact that someone called wrong. Without one, this is a disagreement."""
    reported_by: str | None = None
    run_id: str | None = None
    """The run whose answer was called wrong."""
    closed_at: int | None = None
    closed_by: str | None = None
    """None when the facts settled it themselves."""
    kept: str | None = None


@dataclass(frozen=True)
class Fresh:
    """Facts that have just been read, and the edits of their writer, who has yet to finish them."""

    ids: Collection[str]
    edits: store.Edits


def review_key(conflict_id: str) -> str:
    return f"review:{conflict_id}"


def direct_review_key(conflict_id: str, slack_user: str) -> str:
    """The outbox key of a steward's own copy of a review."""
    return f"{review_key(conflict_id)}:{slack_user}"


def stored_review_keys(tx: Transaction, conflict_ids: Collection[str]) -> list[str]:
    """Of every copy and part of these reviews, including those for people who are stewards no longer."""
    wanted = set(map(review_key, conflict_ids))
    stored = outbox.keys_starting(tx, review_key("")) if wanted else ()
    return [key for key in stored if ":".join(key.partition("+")[0].split(":")[:2]) in wanted]


def conflict_from(**row: Any) -> Conflict:
    return Conflict(**{field.name: row[field.name] for field in fields(Conflict)})


def open_on(tx: Transaction, topics: Collection[str]) -> list[Conflict]:
    sql = f"""SELECT conflicts.* FROM {store.keyed(tx.dialect, "conflicts", "topic")}
        WHERE tenant = :scope_tenant AND closed_at IS NULL"""
    return [conflict_from(**row) for row in tx.run(scope.by_hand(sql), keys=store.listed(topics)).mappings()]


def ids_on(tx: Transaction, topics: Collection[str]) -> Sequence[str]:
    """Open or not."""
    sql = f"""SELECT conflicts.id FROM {store.keyed(tx.dialect, "conflicts", "topic")}
        WHERE tenant = :scope_tenant"""
    return tx.run(scope.by_hand(sql), keys=store.listed(topics)).scalars().all()


def members(tx: Transaction, conflict_ids: Collection[str]) -> dict[str, dict[str, int]]:
    """By conflict, the side of each fact. For one that has closed, as they last stood."""
    sql = f"""SELECT conflict_id, fact_id, side
        FROM {store.keyed(tx.dialect, "conflict_facts", "conflict_id")} WHERE tenant = :scope_tenant"""
    found: dict[str, dict[str, int]] = {conflict_id: {} for conflict_id in conflict_ids}
    for conflict_id, fact_id, side in tx.run(scope.by_hand(sql), keys=store.listed(conflict_ids)):
        found[conflict_id][fact_id] = side
    return found


def insert(tx: Transaction, new: Sequence[Conflict], sides: Mapping[str, Mapping[str, int]]) -> None:
    """`sides` gives the facts of each new conflict, and of any other whose facts have changed."""
    store.insert_rows(tx, "conflicts", [vars(conflict) for conflict in new])
    store.delete_rows(tx, "conflict_facts", "conflict_id", sides.keys() - {each.id for each in new})
    rows = [
        {"conflict_id": conflict_id, "fact_id": fact_id, "side": side}
        for conflict_id, facts in sides.items()
        for fact_id, side in facts.items()
    ]
    store.insert_rows(tx, "conflict_facts", rows)
    announce(tx, sides)


def close(tx: Transaction, kept: Mapping[str, str | None], now: int, by: str | None = None) -> None:
    """`kept` is by conflict."""
    rows = [{"id": each, "closed_at": now, "closed_by": by, "kept": fact} for each, fact in kept.items()]
    store.update_rows(tx, "conflicts", rows)
    announce(tx, kept)


def announce(tx: Transaction, conflict_ids: Iterable[str]) -> None:
    jobs.schedule_many(tx, Task.REVIEW_CONFLICT, conflict_ids)


def reconcile(
    tx: Transaction, rules: Rules, topics: Collection[str], now: int, *, fresh: Fresh | None = None
) -> tuple[int, int]:
    """Return how many opened and closed. The caller holds the lock."""
    if not topics:
        return 0, 0
    live, standing = store.live_on(tx, Reader(rules, None), topics), open_on(tx, topics)
    disagreements = {each.topic: each for each in standing if each.reported is None}
    if fresh:
        _overrule(rules, [live[topic] for topic in disagreements if topic in live], fresh)
    before = members(tx, [each.id for each in disagreements.values()])
    opened, changed, closed = list[Conflict](), dict[str, dict[str, int]](), dict[str, str | None]()
    for topic in topics:
        conflict = disagreements.get(topic)
        facts = [fact for fact in live.get(topic, ()) if fact.ending is None]
        if len(sides := rules.sides(facts)) > 1:
            if conflict is None:
                opened.append(conflict := Conflict(id=new_id("conflict"), topic=topic, created_at=now))
            current = {fact.id: number for number, side in enumerate(sides) for fact in side}
            if current != before.get(conflict.id):
                changed[conflict.id] = current
        elif conflict:
            closed[conflict.id] = max(facts, key=rules.strength).id if facts else None
    closed |= dict.fromkeys(_follow_reports(tx, rules, standing))
    close(tx, closed, now)
    insert(tx, opened, changed)
    return len(opened), len(closed)


def reconcile_all(tx: Transaction, rules: Rules, now: int) -> None:
    """After what changes facts' standing without writing them: time, quarantine, or the configuration."""
    sql = f"""SELECT topic FROM conflicts WHERE tenant = :scope_tenant AND closed_at IS NULL
        UNION SELECT topic FROM facts WHERE {access.live(tx.dialect)}
        GROUP BY topic HAVING MIN(value) <> MAX(value)"""
    topics = iter(tx.run(scope.by_hand(sql), **Reader(rules, None).parameters).scalars().all())
    store.lock(tx)
    while some := list(islice(topics, _TOPICS_AT_ONCE)):
        reconcile(tx, rules, some, now)


def _follow_reports(tx: Transaction, rules: Rules, reviews: Iterable[Conflict]) -> list[str]:
    """Move each report to any new version that repeats its value. Return the reports that have no fact left.

    A fact in quarantine keeps its report, since it may come back.
    """
    reports = {review: review.reported for review in reviews if review.reported}
    reported = {fact.id: fact for fact in store.select(tx, "id", set(reports.values()), "TRUE")}
    topics, condition = {report.topic for report in reports}, access.unexpired(tx.dialect)
    current = store.by_topic(store.select(tx, "topic", topics, condition, **Reader(rules, None).parameters))

    def latest_version(fact: Fact) -> str | None:
        for other in current.get(fact.topic, ()):
            is_repeat = other.system == fact.system and rules.agree(other, fact)
            if other.id == fact.id or (fact.ending is Ending.SUPERSEDED and is_repeat):
                return other.id
        return None

    latest = {report: latest_version(reported[fact_id]) for report, fact_id in reports.items()}
    moved = {
        report.id: fact_id for report, fact_id in latest.items() if fact_id and fact_id != report.reported
    }
    if moved:
        store.update_rows(
            tx, "conflicts", [{"id": key, "reported": fact_id} for key, fact_id in moved.items()]
        )
        insert(tx, [], {key: {fact_id: 0} for key, fact_id in moved.items()})
    return [report.id for report, fact_id in latest.items() if fact_id is None]


def _overrule(rules: Rules, in_conflict: Iterable[list[Fact]], fresh: Fresh) -> None:
    """A fresh reading from an authority rejects what weaker sources said before it. Equals need a person."""
    for facts in in_conflict:
        readings = [
            each for each in facts if each.id in fresh.ids and rules.confidence(each) == "authoritative"
        ]
        for reading in readings if len(rules.sides(facts)) > 1 else ():
            for rival in facts:
                is_weaker = rival.ending is None and rules.strength(rival) < rules.strength(reading)
                if is_weaker and rival.observed_at < reading.observed_at and not rules.agree(rival, reading):
                    fresh.edits.end(rival, Ending.REJECTED)
    fresh.edits.store(more_to_come=True)
