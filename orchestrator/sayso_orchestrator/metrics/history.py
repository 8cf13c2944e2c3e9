"""Throughput, latency, spend and stop reasons over time. A run counts in the bucket in which it finished."""

from collections import Counter
from dataclasses import dataclass

from sayso.db.transaction import Transaction
from sayso.models.states import StopReason
from sayso_orchestrator.metrics import rollups, tallies
from sayso_orchestrator.metrics.histograms import Histogram
from sayso_orchestrator.metrics.rollups import Span
from sayso_orchestrator.metrics.tallies import Key, Measure, Tally

__all__ = ["Bucket", "History", "Span", "read", "total"]


@dataclass(frozen=True)
class Bucket:
    start: int
    """In the ledger's milliseconds."""
    stop_reasons: dict[StopReason, int]
    """Only those that occurred."""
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
    span: Span
    buckets: list[Bucket]
    """Oldest first, each `span.width` wide, with none left out."""
    total: Bucket


def read(tx: Transaction, span: Span) -> History:
    found = rollups.buckets(tx, span, tx.now())
    return History(span, [_bucket(*each) for each in found.items()], _merged(found))


def total(tx: Transaction, span: Span) -> Bucket:
    return _merged(rollups.buckets(tx, span, tx.now()))


def _merged(buckets: dict[int, Tally]) -> Bucket:
    merged: Tally = Counter()
    for tally in buckets.values():
        merged.update(tally)
    return _bucket(min(buckets), merged)


def _bucket(start: int, tally: Tally) -> Bucket:
    return Bucket(
        start=start,
        stop_reasons={
            StopReason(key.labels[0]): count for key, count in tally.items() if key.measure is Measure.RUNS
        },
        latency=tallies.histogram(tally, Measure.RUN_BANDS, Measure.RUN_TIME),
        cost=tally[Key(Measure.SPEND)],
        model_requests=tally[Key(Measure.MODEL_REQUESTS)],
    )
