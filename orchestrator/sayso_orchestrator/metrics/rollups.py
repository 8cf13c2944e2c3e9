"""Stores tallies ahead of time, so that no reader has to count a tenant's whole history.

The stored tallies cover everything before a time called the mark. A reader adds what has happened since, so
its figures are exact even when the background job is late. The mark is a row like the others, and one
statement reads it with them.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

import sqlalchemy as sa

from sayso.db import Ledger, Transaction, jobs, scope
from sayso.db.tables import JsonText, metadata, required, runs
from sayso.models import Done, JobResult, Lease, StopReason, Task, WaitFor
from sayso.runtime import Runtime
from sayso_orchestrator.metrics import tallies
from sayso_orchestrator.metrics.tallies import MINUTE_MS, Histogram, Measure, Tally, TallyKey

rollups = sa.Table(
    "rollups",
    metadata,
    required("tenant", key=True),
    required("width", sa.BigInteger, key=True),
    required("start", sa.BigInteger, key=True),
    required("measure", key=True),
    required("labels", JsonText, key=True),
    required("amount", sa.BigInteger),
)
CHECK_SECONDS = 20
BATCH_RUNS = 5000
# For a clock that is set back, and for sessions of another database role, whose age cannot be seen.
_MARGIN_MS = 20_000
SUBJECT = "metrics"
_OLDEST_TRANSACTION_MS = sa.text(
    "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp() - MIN(xact_start)) * 1000 AS BIGINT) "
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sayso'"
)
_END_OF_BATCH = (
    scope.select(runs, runs.c.finished_at + 1)
    .where(runs.c.finished_at >= sa.bindparam("since"))
    .order_by(runs.c.finished_at)
    .offset(sa.bindparam("most"))
    .limit(1)
)


class TimeRange(StrEnum):
    """The time that a chart covers. Its last bucket is still filling."""

    HOUR = auto()
    DAY = auto()
    WEEK = auto()

    @property
    def width(self) -> int:
        """The width of one bucket, in milliseconds."""
        return {TimeRange.HOUR: 1, TimeRange.DAY: 30, TimeRange.WEEK: 180}[self] * MINUTE_MS

    def starts(self, now: int) -> range:
        length = {TimeRange.HOUR: 1, TimeRange.DAY: 24, TimeRange.WEEK: 7 * 24}[self] * 60 * MINUTE_MS
        end = now - now % self.width + self.width
        return range(end - length, end, self.width)


_ALL_TIME = 0
_MARK = "mark"
_row = rollups.c
_AMOUNT = sa.bindparam("more", type_=sa.BigInteger)
_ADD = scope.Upsert(
    rollups,
    key=("width", "start", "measure", "labels"),
    new={"amount": _AMOUNT},
    existing={"amount": _row.amount + _AMOUNT},
)
_OF_WIDTH = _row.width == sa.bindparam("this_width")
_IS_MARK = (_row.width == _ALL_TIME) & (_row.start == 0) & (_row.measure == _MARK)
_READ = scope.select(rollups, _row.start, _row.measure, _row.labels, _row.amount).where(_OF_WIDTH | _IS_MARK)
_READ_MARK = scope.select(rollups, _row.amount).where(_IS_MARK)
_PRUNE = scope.delete(rollups).where(_OF_WIDTH, _row.start < sa.bindparam("before"))


def totals(tx: Transaction) -> Tally:
    """Return the tenant's tallies for all time. No figure ever goes down."""
    since, stored = _read(tx, _ALL_TIME)
    total = stored[0]
    total.update(tallies.of_calls(tx, since, is_final=False))
    total.update(tallies.of_runs(tx, since))
    return total


def mark(tx: Transaction) -> int:
    return int(tx.run(_READ_MARK).scalar() or 0)


def add(tx: Transaction, since: int, until: int, runs_by_minute: Mapping[int, Tally], rest: Tally) -> None:
    """Store the tallies of the period that starts at the mark, and move the mark to its end."""
    places: dict[tuple[int, int], Tally] = defaultdict(Counter, {(_ALL_TIME, 0): rest.copy()})
    now = tx.now()
    earliest = {span.width: span.starts(now)[0] for span in TimeRange}
    for minute, tally in runs_by_minute.items():
        places[_ALL_TIME, 0].update(tally)
        for width, first in earliest.items():
            if minute >= first:
                places[width, minute - minute % width].update(tally)
    rows = [
        {"width": width, "start": start, "measure": key.measure.value, "labels": key.labels, "more": amount}
        for (width, start), tally in places.items()
        for key, amount in tally.items()
        if amount
    ]
    rows.append({"width": _ALL_TIME, "start": 0, "measure": _MARK, "labels": (), "more": until - since})
    tx.run_each(_ADD, rows)
    # One bucket is spared, for a reader who read the clock just before it turned.
    tx.run_each(_PRUNE, [{"this_width": width, "before": first - width} for width, first in earliest.items()])


def _read(tx: Transaction, width: int) -> tuple[int, dict[int, Tally]]:
    since = 0
    found: dict[int, Tally] = defaultdict(Counter)
    for start, measure, labels, amount in tx.run(_READ, this_width=width):
        if measure == _MARK:
            since = amount
        else:
            found[start][TallyKey(Measure(measure), tuple(labels))] = amount
    return since, found


@dataclass(frozen=True)
class Bucket:
    start: int
    """In the ledger's milliseconds."""
    stop_reasons: dict[StopReason, int]
    """The number of runs for each stop reason that occurred."""
    latency: Histogram
    """From the question to the stop, waits for people included."""
    cost: int
    """In millionths of a USD."""
    model_requests: int

    @property
    def runs(self) -> int:
        return sum(self.stop_reasons.values())


@dataclass(frozen=True)
class History:
    span: TimeRange
    buckets: list[Bucket]
    """Oldest first, each `span.width` wide, with none left out."""
    total: Bucket


def history(tx: Transaction, span: TimeRange) -> History:
    """Tally the runs that finished in each of the span's buckets, and in all of them together."""
    starts = span.starts(tx.now())
    since, found = _read(tx, span.width)
    for minute, tally in tallies.of_runs_by_minute(tx, max(since, starts[0])).items():
        found[minute - minute % span.width].update(tally)
    total: Tally = Counter()
    for start in starts:
        total.update(found[start])
    return History(span, [_bucket(start, found[start]) for start in starts], _bucket(starts[0], total))


def _bucket(start: int, tally: Tally) -> Bucket:
    return Bucket(
        start=start,
        stop_reasons={
            StopReason(key.labels[0]): count for key, count in tally.items() if key.measure is Measure.RUNS
        },
        latency=tallies.histogram(tally, Measure.RUN_BANDS, Measure.RUN_TIME),
        cost=tally[TallyKey(Measure.SPEND)],
        model_requests=tally[TallyKey(Measure.MODEL_REQUESTS)],
    )


def start_rollups(runtime: Runtime) -> None:
    """Schedule a rollup for each tenant that has something new to count. An idle tenant costs no writes."""
    for tenant_id in runtime.config.tenants:
        with runtime.ledger.read(tenant_id) as tx:
            is_behind = _is_behind(tx)
        if is_behind:
            with runtime.ledger.write(tenant_id) as tx:
                jobs.schedule(tx, Task.ROLL_UP, SUBJECT)


def roll_up(ledger: Ledger, lease: Lease, tx: Transaction) -> JobResult:
    """Background job: tally the next batch, and move the mark past it.

    The batch and the mark are stored in one fenced commit, so nothing is counted twice. Nothing is missed
    either, because the mark never passes a time that an open transaction could still store.
    """
    settled = lease.claimed_at - _oldest_transaction_ms(ledger) - _MARGIN_MS
    with ledger.read(lease.tenant_id) as reading:
        since = mark(reading)
        end_of_batch = reading.run(_END_OF_BATCH, since=since, most=BATCH_RUNS - 1).scalar()
        until = max(since, min(settled, end_of_batch or settled))
        by_minute = tallies.of_runs_by_minute(reading, since, until)
        rest = tallies.of_calls(reading, since, until, is_final=True)
    jobs.hold(tx, lease)  # first, so that a worker which was overtaken waits for no tally's row
    add(tx, since, until, by_minute, rest)
    return WaitFor(0) if until < settled else Done()


def _is_behind(tx: Transaction) -> bool:
    since, until = mark(tx), tx.now() - _MARGIN_MS
    first_finish = tx.run(_END_OF_BATCH, since=since, most=0).scalar()
    if first_finish is not None:
        return bool(first_finish <= until)
    return bool(tallies.of_calls(tx, since, until, is_final=True))


def _oldest_transaction_ms(ledger: Ledger) -> int:
    """Return the age of the oldest open transaction. On SQLite all earlier writers ended before the claim."""
    if ledger.engine.dialect.name != "postgresql":
        return 0
    with ledger.across_tenants() as connection:
        return int(connection.scalar(_OLDEST_TRANSACTION_MS) or 0)
