"""Durations, counted in fixed bands so that the counts of any periods can be added."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

# Upper bounds in seconds. Rollups store each as a label, so one may be added but never taken away.
BOUNDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 900, 1800, 3600, 14400, 86400)
BANDS = (*(str(float(bound)) for bound in BOUNDS), "+Inf")


def band_of(milliseconds: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    """With no parameters, so that it can be grouped by."""
    *bounded, beyond = (sa.literal_column(f"'{band}'", sa.Text) for band in BANDS)
    limits = (milliseconds <= sa.literal_column(str(round(bound * 1000))) for bound in BOUNDS)
    return sa.case(*zip(limits, bounded, strict=True), else_=beyond)


@dataclass(frozen=True)
class Histogram:
    counts: Sequence[int]
    """For each of `BANDS`, and not cumulative."""
    total_seconds: float

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def mean(self) -> float | None:
        return self.total_seconds / self.count if self.count else None

    def quantile(self, share: float) -> float | None:
        """In seconds, estimated as Prometheus does: evenly within its band, and at most the last bound."""
        if not self.count:
            return None
        rank = share * self.count
        for lower, upper, count in zip((0, *BOUNDS), BOUNDS, self.counts, strict=False):
            if count and rank <= count:
                return lower + (upper - lower) * rank / count
            rank -= count
        return BOUNDS[-1]
