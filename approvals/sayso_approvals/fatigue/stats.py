"""Measures recent activity against the `fatigue` thresholds: an approver's votes, a requester's asks."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, Field

from sayso.config.model import LARGEST_SAMPLE, Fatigue, Tenant
from sayso.config.values import milliseconds
from sayso.db import Transaction, scope
from sayso.db.tables import DAY_MS, NOW
from sayso_approvals.store import approvals, asks, votes

Sign = Literal["load", "streak", "haste", "drift"]

_HOUR_MS = 3_600_000
_LAST_INSTANT = 2**63 - 1
_row = votes.c
_LATEST = (
    scope.select_real(votes, _row.created_at, _row.asked_at, _row.verdict)
    .where(_row.person == sa.bindparam("voter"), ~_row.is_extra)
    .where(_row.created_at >= sa.bindparam("since"), _row.created_at < sa.bindparam("until"))
    .order_by(_row.created_at.desc())
    .limit(LARGEST_SAMPLE)
)

_approval = approvals.c


@dataclass(frozen=True)
class Period:
    since: int | None = None
    until: int | None = None

    def on(self, column: sa.ColumnElement[Any]) -> Iterator[sa.ColumnElement[bool]]:
        if self.since is not None:
            yield column >= self.since
        if self.until is not None:
            yield column < self.until

    def days(self, column: sa.ColumnElement[Any]) -> Iterator[sa.ColumnElement[bool]]:
        """Yield conditions on a day column. `on` implies them, but they let an index skip other days."""
        yield column >= sa.literal((self.since or 0) // DAY_MS, sa.BigInteger)
        if self.until is not None:
            yield column <= sa.literal(self.until // DAY_MS, sa.BigInteger)


class TimedVote(NamedTuple):
    at: int
    took: int
    approved: bool
    """An edit or a rejection shows that the call was read, so neither counts."""


class ApproverStats(BaseModel):
    sample: int = Field(description=f"The votes behind these figures: the latest {LARGEST_SAMPLE} at most.")
    peak_per_hour: int = Field(description="The most votes in any sixty minutes.")
    median_seconds: float = Field(description="From being asked to voting. Less is not better.")
    p90_seconds: float
    approval_rate: float = Field(description="The share of votes that approved with no edit.")
    drift: float | None = Field(
        description="The later half's rate less the earlier half's. Null under twice `min_sample` votes."
    )
    longest_streak: int = Field(description="Approvals in a row, each within `streak_gap` of the last.")


def votes_by_person(tx: Transaction, period: Period, only: str | None) -> dict[str, int]:
    query = scope.select_real(votes, _row.person, sa.func.count()).where(*period.on(_row.created_at))
    if only is not None:
        query = query.where(_row.person == only)
    return {row[0]: row[1] for row in tx.run(query.group_by(_row.person).order_by(_row.person))}


def sample_of(tx: Transaction, person: str, period: Period) -> list[TimedVote]:
    """Return a person's latest votes, oldest first, and one for each click.

    Superseded ones count, as they took attention too.
    """
    until = _LAST_INSTANT if period.until is None else period.until
    rows = reversed(tx.run(_LATEST, voter=person, since=period.since or 0, until=until).all())
    return [TimedVote(at, max(at - asked_at, 0), verdict == "approve") for at, asked_at, verdict in rows]


def stats_of(sample: Sequence[TimedVote], limits: Fatigue) -> ApproverStats:
    """Compute the statistics of a sample, which must not be empty."""
    times, took = [vote.at for vote in sample], sorted(vote.took for vote in sample)
    half = len(sample) // 2
    return ApproverStats(
        sample=len(sample),
        peak_per_hour=max(bisect_left(times, at + _HOUR_MS) - place for place, at in enumerate(times)),
        median_seconds=statistics.median(took) / 1000,
        p90_seconds=took[math.ceil(0.9 * len(took)) - 1] / 1000,
        approval_rate=round(_rate(sample), 3),
        drift=round(_rate(sample[half:]) - _rate(sample[:half]), 3) if half >= limits.min_sample else None,
        longest_streak=_longest_streak(sample, milliseconds(limits.streak_gap)),
    )


def signs_in(sample: Sequence[TimedVote], limits: Fatigue) -> list[Sign]:
    if len(sample) < limits.min_sample:
        return []
    figures = stats_of(sample, limits)
    passed: dict[Sign, bool] = {
        "load": figures.peak_per_hour > limits.max_per_hour,
        "streak": figures.longest_streak > limits.max_streak,
        "haste": figures.median_seconds < limits.min_time_to_decide.total_seconds(),
        "drift": (figures.drift or 0) > limits.max_drift,
    }
    return [sign for sign, is_passed in passed.items() if is_passed]


def recent(tx: Transaction, person: str, limits: Fatigue, now: int) -> list[TimedVote]:
    return sample_of(tx, person, Period(since=now - milliseconds(limits.window)))


def _rate(sample: Sequence[TimedVote]) -> float:
    return sum(vote.approved for vote in sample) / len(sample)


def _longest_streak(sample: Sequence[TimedVote], gap: int) -> int:
    longest = streak = last_at = 0
    for vote in sample:
        streak = (streak + 1 if vote.at - last_at <= gap else 1) if vote.approved else 0
        longest, last_at = max(longest, streak), vote.at
    return longest


def slowed_until(tx: Transaction, tenant: Tenant, person: str) -> int | None:
    """Return when a requester who floods approvers may go on, or None if they need not wait."""
    if (limits := tenant.fatigue) is None:
        return None
    window = milliseconds(limits.flood_window)
    batch = (
        sa.select(sa.func.min(asks.c.batch))
        .where(asks.c.tenant == _approval.tenant, asks.c.approval_id == _approval.id)
        .where(asks.c.approvers == _approval.approvers)
        .scalar_subquery()
    )
    # The calls that share a card are one ask. One commit made them, so they have one time.
    one_too_many = (
        scope.select_real(approvals, _approval.created_at, sa.func.coalesce(batch, _approval.id))
        .distinct()
        .where(
            _approval.requester == person,
            _approval.created_at > NOW - window,
            _approval.asked_at.is_not(None),
        )
        .order_by(_approval.created_at.desc())
        .offset(limits.flood_asks - 1)
        .limit(1)
    )
    asked_at = tx.run(one_too_many).scalar()
    return None if asked_at is None else int(asked_at) + window
