"""Opens, shows and settles conflicts: one for each disagreement, and one for each fact reported wrong.

A reader sees a conflict only if the facts that they may read are enough to make it one.

Whenever a conflict changes or is erased, `Task.REVIEW_CONFLICT` is scheduled with its id. That task posts
under the outbox key `review_key(id)`, where erasure looks for it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from itertools import islice
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from sayso import errors
from sayso.config.model import Config
from sayso.db import Transaction, jobs, outbox, scope
from sayso.db.actions import ActionType, record
from sayso.db.paging import Page, Window, newest_first
from sayso.keys import new_id
from sayso.messages import Translator, translator_for
from sayso.models import Actor, Task
from sayso_memory import store, tables
from sayso_memory.models import ChangedSinceShown, Ending, Fact, Reader, Rules, digest_of
from sayso_memory.views import FactView, readable_fact, views_of

_TOPICS_AT_ONCE = 2000

ConflictStatus = Literal["open", "settled"]

_row = tables.conflicts.c
_NO_SUCH_CONFLICT = "There is no such conflict."


@dataclass(frozen=True, kw_only=True)
class FactConflict:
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
    """Return the outbox keys of all copies of these reviews, also those sent to former stewards."""
    wanted = set(map(review_key, conflict_ids))
    stored = outbox.keys_starting(tx, review_key("")) if wanted else ()
    return [key for key in stored if ":".join(key.partition("+")[0].split(":")[:2]) in wanted]


def conflict_from(**row: Any) -> FactConflict:
    return FactConflict(**{field.name: row[field.name] for field in fields(FactConflict)})


def open_on(tx: Transaction, topics: Collection[str]) -> list[FactConflict]:
    sql = f"""SELECT conflicts.* FROM {store.keyed(tx.dialect, "conflicts", "topic")}
        WHERE tenant = :scope_tenant AND closed_at IS NULL"""
    return [conflict_from(**row) for row in tx.run(scope.by_hand(sql), keys=store.listed(topics)).mappings()]


def members(tx: Transaction, conflict_ids: Collection[str]) -> dict[str, dict[str, int]]:
    """Return the side of each fact, by conflict. A closed conflict keeps its last sides."""
    sql = f"""SELECT conflict_id, fact_id, side
        FROM {store.keyed(tx.dialect, "conflict_facts", "conflict_id")} WHERE tenant = :scope_tenant"""
    found: dict[str, dict[str, int]] = {conflict_id: {} for conflict_id in conflict_ids}
    for conflict_id, fact_id, side in tx.run(scope.by_hand(sql), keys=store.listed(conflict_ids)):
        found[conflict_id][fact_id] = side
    return found


def insert(tx: Transaction, new: Sequence[FactConflict], sides: Mapping[str, Mapping[str, int]]) -> None:
    """Store new conflicts. `sides` holds their facts, and those of any other conflict that has changed."""
    store.insert_rows(tx, "conflicts", [vars(conflict) for conflict in new])
    store.delete_rows(tx, "conflict_facts", "conflict_id", sides.keys() - {conflict.id for conflict in new})
    rows = [
        {"conflict_id": conflict_id, "fact_id": fact_id, "side": side}
        for conflict_id, facts in sides.items()
        for fact_id, side in facts.items()
    ]
    store.insert_rows(tx, "conflict_facts", rows)
    announce(tx, sides)


def close(tx: Transaction, kept: Mapping[str, str | None], now: int, by: str | None = None) -> None:
    """Close conflicts. `kept` maps each to the fact that won, if any."""
    rows = [{"id": key, "closed_at": now, "closed_by": by, "kept": fact_id} for key, fact_id in kept.items()]
    store.update_rows(tx, "conflicts", rows)
    announce(tx, kept)


def announce(tx: Transaction, conflict_ids: Iterable[str]) -> None:
    jobs.schedule_many(tx, Task.REVIEW_CONFLICT, conflict_ids)


def reconcile(
    tx: Transaction, rules: Rules, topics: Collection[str], now: int, *, fresh: Fresh | None = None
) -> tuple[int, int]:
    """Open and close conflicts to match the facts, and return how many of each. Hold memory's lock."""
    if not topics:
        return 0, 0
    live, standing = store.live_on(tx, Reader(rules, None), topics), open_on(tx, topics)
    disagreements = {conflict.topic: conflict for conflict in standing if conflict.reported is None}
    if fresh:
        _overrule(rules, [live[topic] for topic in disagreements if topic in live], fresh)
    before = members(tx, [conflict.id for conflict in disagreements.values()])
    opened, changed, closed = list[FactConflict](), dict[str, dict[str, int]](), dict[str, str | None]()
    for topic in topics:
        conflict = disagreements.get(topic)
        facts = [fact for fact in live.get(topic, ()) if fact.ending is None]
        if len(sides := rules.sides(facts)) > 1:
            if conflict is None:
                opened.append(conflict := FactConflict(id=new_id("conflict"), topic=topic, created_at=now))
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
    """Reconcile every topic, after time, a quarantine or the configuration has changed which facts live."""
    sql = f"""SELECT topic FROM conflicts WHERE tenant = :scope_tenant AND closed_at IS NULL
        UNION SELECT topic FROM facts WHERE {store.is_live(tx.dialect)}
        GROUP BY topic HAVING MIN(value) <> MAX(value)"""
    topics = iter(tx.run(scope.by_hand(sql), **Reader(rules, None).parameters).scalars().all())
    store.lock(tx)
    while some := list(islice(topics, _TOPICS_AT_ONCE)):
        reconcile(tx, rules, some, now)


def _follow_reports(tx: Transaction, rules: Rules, reviews: Iterable[FactConflict]) -> list[str]:
    """Move each report to any new version that repeats its value. Return the reports that have no fact left.

    A fact in quarantine keeps its report, since it may come back.
    """
    reports = {review: review.reported for review in reviews if review.reported}
    reported = {fact.id: fact for fact in store.select(tx, "id", set(reports.values()), "TRUE")}
    topics, condition = {report.topic for report in reports}, store.is_unexpired(tx.dialect)
    current = store.by_topic(store.select(tx, "topic", topics, condition, **Reader(rules, None).parameters))

    def latest_version(fact: Fact) -> str | None:
        for other in current.get(fact.topic, ()):
            is_repeat = other.system == fact.system and rules.agree(other, fact)
            if other.id == fact.id or (fact.ending is Ending.SUPERSEDED and is_repeat):
                return other.id
        return None

    gone, moved = [], {}
    for report, fact_id in reports.items():
        if (latest := latest_version(reported[fact_id])) is None:
            gone.append(report.id)
        elif latest != fact_id:
            moved[report.id] = latest
    store.update_rows(tx, "conflicts", [{"id": key, "reported": latest} for key, latest in moved.items()])
    insert(tx, [], {key: {latest: 0} for key, latest in moved.items()})
    return gone


def _overrule(rules: Rules, in_conflict: Iterable[list[Fact]], fresh: Fresh) -> None:
    """Reject what weaker sources said before a fresh authoritative reading. Equals need a person."""
    for facts in in_conflict:
        readings = [
            fact for fact in facts if fact.id in fresh.ids and rules.confidence(fact) == "authoritative"
        ]
        for reading in readings if len(rules.sides(facts)) > 1 else ():
            for rival in facts:
                is_weaker = rival.ending is None and rules.strength(rival) < rules.strength(reading)
                if is_weaker and rival.observed_at < reading.observed_at and not rules.agree(rival, reading):
                    fresh.edits.end(rival, Ending.REJECTED)
    fresh.edits.store(more_to_come=True)


class ConflictView(BaseModel, val_temporal_unit="milliseconds"):
    id: str
    status: ConflictStatus
    cause: Literal["disagreement", "reported"]
    subject: str
    attribute: str
    facts: list[FactView]
    digest: str = Field(description="Of these facts. Send it with a settlement, to settle no others.")
    reported_by: str | None
    run_id: str | None = Field(description="The run whose answer was called wrong.")
    kept: str | None
    settled_by: str | None = Field(description="Null when a fresh reading, expiry or quarantine settled it.")
    created_at: datetime
    settled_at: datetime | None


def read(tx: Transaction, reader: Reader, conflict_id: str) -> ConflictView:
    # Each statement reads the clock afresh, so its facts may expire between the two.
    if not (views := _views(tx, reader, [_get(tx, reader, conflict_id)])):
        raise errors.NotFound(_NO_SUCH_CONFLICT)
    return views[0]


def read_page(tx: Transaction, reader: Reader, window: Window, status: ConflictStatus) -> Page[ConflictView]:
    query = _visible(tx, reader).where(_row.closed_at.is_(None) if status == "open" else _row.closed_at >= 0)
    page = newest_first(tx, tables.conflicts, query, window, conflict_from)
    return Page(_views(tx, reader, page.items), page.next)


def resolve(
    tx: Transaction,
    config: Config,
    steward: Actor,
    conflict_id: str,
    keep: str | None,
    digest: str | None = None,
) -> ConflictView:
    """Reject what disagrees with `keep`, or with None, all of it.

    `digest` is that of the view which the steward was shown. Facts that were hidden from that view, or
    that the steward may not read, are left alone and get a review of their own.
    """
    reader, say = Reader.of(config, steward), translator_for(config, steward.tenant_id)
    store.lock(tx)
    conflict, role = _get(tx, reader, conflict_id), reader.rules.memory.stewards.role
    if role not in steward.roles and not steward.is_ops:
        raise errors.Forbidden(f"Settling a conflict needs the role {role}.")
    if conflict.closed_at is not None:
        raise errors.Conflict(say("conflict_settled"))
    sides = members(tx, [conflict.id])[conflict.id]
    condition = store.is_unexpired(tx.dialect) if conflict.reported else store.is_live(tx.dialect)
    if not (facts := store.select(tx, "id", sides, condition, **reader.parameters)):
        raise errors.NotFound(_NO_SUCH_CONFLICT)
    if digest is not None:
        facts = _as_shown(say, facts, digest)
    if keep is not None and keep not in (fact.id for fact in facts):
        raise errors.BadInput("`keep` must be one of this conflict's live facts.")
    edits = store.Edits(tx, tx.now())
    for fact in facts:
        if keep is None or sides[fact.id] != sides[keep]:
            edits.end(fact, Ending.REJECTED)
    edits.store()
    close(tx, {conflict.id: keep}, edits.now, steward.person)
    record(tx, ActionType.CONFLICT_SETTLED, by=steward.person, conflict=conflict.id, kept=keep)
    reconcile(tx, reader.rules, [conflict.topic], edits.now)
    return read(tx, reader, conflict.id)


def report_wrong(
    tx: Transaction, config: Config, reporter: Actor, fact_id: str, run_id: str | None = None
) -> ConflictView:
    """Open a review, unless this fact has one. It stays in use until a steward decides."""
    reader = Reader.of(config, reporter)
    store.lock(tx)
    topic = readable_fact(tx, reader, fact_id).topic
    if not store.select(tx, "id", [fact_id], store.is_live(tx.dialect), **reader.parameters):
        raise errors.Conflict(translator_for(config, reporter.tenant_id)("fact_out_of_use"))
    report = next((conflict for conflict in open_on(tx, [topic]) if conflict.reported == fact_id), None)
    if report is None:
        report = FactConflict(
            id=new_id("conflict"),
            topic=topic,
            created_at=tx.now(),
            reported=fact_id,
            reported_by=reporter.person,
            run_id=run_id,
        )
        insert(tx, [report], {report.id: {fact_id: 0}})
    return read(tx, reader, report.id)


def _as_shown(say: Translator, facts: list[Fact], digest: str) -> list[Fact]:
    """Return the facts that have this digest: all of them, or the public ones, as on a channel's card."""
    for shown in (facts, [fact for fact in facts if not fact.readers]):
        if shown and digest_of(fact.id for fact in shown) == digest:
            return shown
    raise ChangedSinceShown(say("conflict_changed"))


def _visible(tx: Transaction, reader: Reader) -> sa.Select[*tuple[Any, ...]]:
    enough_sides = f"""(
        SELECT COUNT(DISTINCT side) FROM conflict_facts JOIN facts ON facts.id = conflict_facts.fact_id
        WHERE conflict_id = conflicts.id AND CASE
            WHEN conflicts.closed_at IS NOT NULL THEN {store.is_readable(tx.dialect)}
            WHEN conflicts.reported IS NOT NULL THEN {store.is_unexpired(tx.dialect)}
            ELSE {store.is_live(tx.dialect)} END
        ) >= CASE WHEN conflicts.reported IS NULL THEN 2 ELSE 1 END"""
    return scope.select(tables.conflicts).where(sa.text(enough_sides).bindparams(**reader.parameters))


def _get(tx: Transaction, reader: Reader, conflict_id: str) -> FactConflict:
    if (row := tx.run(_visible(tx, reader).where(_row.id == conflict_id)).mappings().first()) is None:
        raise errors.NotFound(_NO_SUCH_CONFLICT)
    return conflict_from(**row)


def _views(tx: Transaction, reader: Reader, shown: Sequence[FactConflict]) -> list[ConflictView]:
    sides = members(tx, [conflict.id for conflict in shown])
    readable = store.readable(tx, reader, {fact_id for side in sides.values() for fact_id in side})
    known, views = {fact.id: fact for fact in views_of(tx, reader, readable)}, []
    for conflict in shown:
        facts = [known[fact_id] for fact_id in sorted(sides[conflict.id]) if fact_id in known]
        kept = conflict.kept if any(fact.id == conflict.kept for fact in facts) else None
        if not (conflict.closed_at or conflict.reported):
            facts = [fact for fact in facts if fact.status == "live"]
        if facts:
            view = ConflictView(
                **vars(conflict) | {"kept": kept},
                status="open" if conflict.closed_at is None else "settled",
                cause="reported" if conflict.reported else "disagreement",
                subject=facts[0].subject,
                attribute=facts[0].attribute,
                facts=facts,
                digest=digest_of(fact.id for fact in facts),
                settled_by=conflict.closed_by,
                settled_at=conflict.closed_at,
            )
            views.append(view)
    return views
