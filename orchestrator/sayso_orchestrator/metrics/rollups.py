"""Stored tallies, so that no reader has to count a tenant's whole history.

They cover everything before a mark. A reader adds what has happened since, so its figures are exact
however late the rollups are. The mark is a row like the others, and one statement reads it with them.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from enum import StrEnum, auto

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import JsonText, metadata, required
from sayso.db.transaction import Transaction
from sayso_orchestrator.metrics import tallies
from sayso_orchestrator.metrics.tallies import MINUTE_MS, Key, Measure, Tally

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


class Span(StrEnum):
    """What a chart covers. Its last bucket is the one that is still filling."""

    HOUR = auto()
    DAY = auto()
    WEEK = auto()

    @property
    def width(self) -> int:
        """Of one bucket, in milliseconds."""
        return {Span.HOUR: 1, Span.DAY: 30, Span.WEEK: 180}[self] * MINUTE_MS

    def starts(self, now: int) -> range:
        length = {Span.HOUR: 1, Span.DAY: 24, Span.WEEK: 7 * 24}[self] * 60 * MINUTE_MS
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
    """Since the tenant began. No figure ever goes down."""
    since, stored = _read(tx, _ALL_TIME)
    total = stored[0]
    total.update(tallies.of_calls(tx, since, for_keeps=False))
    total.update(tallies.of_runs(tx, since))
    return total


def buckets(tx: Transaction, span: Span, now: int) -> dict[int, Tally]:
    """The runs that finished in each, by its start. Oldest first."""
    starts = span.starts(now)
    since, found = _read(tx, span.width)
    for minute, tally in tallies.of_runs_by_minute(tx, max(since, starts[0])).items():
        found[minute - minute % span.width].update(tally)
    return {start: found[start] for start in starts}


def mark(tx: Transaction) -> int:
    return int(tx.run(_READ_MARK).scalar() or 0)


def add(tx: Transaction, since: int, until: int, runs_by_minute: Mapping[int, Tally], rest: Tally) -> None:
    """Store the tallies of the period that starts at the mark, and move the mark to its end."""
    places: dict[tuple[int, int], Tally] = defaultdict(Counter, {(_ALL_TIME, 0): rest.copy()})
    now = tx.now()
    earliest = {span.width: span.starts(now)[0] for span in Span}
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
            found[start][Key(Measure(measure), tuple(labels))] = amount
    return since, found
