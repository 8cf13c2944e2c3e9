"""Counts what happened between two times.

Each thing is counted at a time and under labels that never change afterwards, so the tallies of adjoining
periods add up to that of the whole. None of them reads content, so erasure changes nothing here.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, NamedTuple

import sqlalchemy as sa

from sayso.db import Transaction, scope
from sayso.db.tables import INJECTION_EVENTS, calls, events, runs
from sayso.models import CallStatus, StopReason
from sayso_approvals.fatigue import report
from sayso_approvals.fatigue.stats import Period
from sayso_approvals.models import ApprovalStatus
from sayso_approvals.store import approvals, incidents

# Histograms' upper bounds, in seconds. Rollups store each as a label, so none may ever be removed.
BOUNDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 900, 1800, 3600, 14400, 86400)
BANDS = (*(str(float(bound)) for bound in BOUNDS), "+Inf")
MINUTE_MS = 60_000
END_OF_TIME = 2**62
NO_VERDICT = "none"
RULINGS = ("allow", "deny", "ask", "replayed", "invalid", "dropped")
APPROVAL_OUTCOMES = ("approved", "edited", "rejected", "expired", "withdrawn", "never_shown")


def band_of(milliseconds: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    """Return SQL for a duration's histogram band. It has no parameters, so that GROUP BY accepts it."""
    *bounded, beyond = (sa.literal_column(f"'{band}'", sa.Text) for band in BANDS)
    limits = (milliseconds <= sa.literal_column(str(round(bound * 1000))) for bound in BOUNDS)
    return sa.case(*zip(limits, bounded, strict=True), else_=beyond)


@dataclass(frozen=True)
class Histogram:
    counts: Sequence[int]
    """One count for each of `BANDS`. They are not cumulative."""
    total_seconds: float

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def mean(self) -> float | None:
        return self.total_seconds / self.count if self.count else None

    def quantile(self, share: float) -> float | None:
        """Estimate a quantile in seconds as Prometheus does: linearly in its band, up to the last bound."""
        if not self.count:
            return None
        rank = share * self.count
        for lower, upper, count in zip((0, *BOUNDS), BOUNDS, self.counts, strict=False):
            if count and rank <= count:
                return lower + (upper - lower) * rank / count
            rank -= count
        return BOUNDS[-1]


class Measure(StrEnum):
    """What a tally counts. The names are stored. Times are in milliseconds, money in millionths of a USD."""

    RUNS = auto()
    """By stop reason."""
    RUN_BANDS = auto()
    RUN_TIME = auto()
    STEPS = auto()
    SPEND = auto()
    MODEL_REQUESTS = auto()
    CALLS = auto()
    """By tool, verdict and outcome."""
    PROPOSALS = auto()
    """By one of `RULINGS`."""
    APPROVALS = auto()
    """By one of `APPROVAL_OUTCOMES`."""
    INCIDENTS = auto()
    DECISION_BANDS = auto()
    DECISION_TIME = auto()
    INJECTIONS = auto()
    MISSED_CANARIES = auto()


class TallyKey(NamedTuple):
    measure: Measure
    labels: tuple[str, ...] = ()


Tally = Counter[TallyKey]

_run, _call, _approval = runs.c, calls.c, approvals.c


def _within(time: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    since, until = (sa.bindparam(name, type_=sa.BigInteger) for name in ("since", "until"))
    return (time >= since) & (time < until)


def _grouped(
    table: sa.Table, keys: list[sa.ColumnElement[Any]], *summed: sa.ColumnElement[Any]
) -> sa.Select[*tuple[Any, ...]]:
    return scope.select_real(table, *keys, sa.func.count(), *map(sa.func.sum, summed)).group_by(*keys)


_RUN_TIME = _run.finished_at - _run.created_at
_MINUTE = _run.finished_at - _run.finished_at % sa.literal_column(str(MINUTE_MS))
_RUN_KEYS: list[sa.ColumnElement[Any]] = [_run.stop_reason, _run.token_id.is_(None), band_of(_RUN_TIME)]
_RUN_SUMS = (_RUN_TIME, _run.steps, _run.cost, _run.model_calls)
_FINISHED = _grouped(runs, _RUN_KEYS, *_RUN_SUMS).where(_within(_run.finished_at))
_FINISHED_BY_MINUTE = _grouped(runs, [_MINUTE, *_RUN_KEYS], *_RUN_SUMS).where(_within(_run.finished_at))
# The index on closing times starts with the tool, so this hops along it from one name to the next.
_TOOLS = scope.by_hand(
    "WITH RECURSIVE tools (name) AS ("
    "SELECT MIN(tool) FROM calls WHERE tenant = :scope_tenant UNION ALL "
    "SELECT (SELECT MIN(tool) FROM calls WHERE tenant = :scope_tenant AND tool > name) "
    "FROM tools WHERE name IS NOT NULL) SELECT name FROM tools WHERE name IS NOT NULL"
)
_CLOSED = _grouped(calls, [_call.tool, _call.verdict, _call.status, _call.sent_at.is_not(None)]).where(
    _call.tool.in_(sa.bindparam("tools", expanding=True)), _within(_call.closed_at)
)
# Naming every status lets the index on status and age serve.
_PROPOSED = _grouped(calls, [_call.verdict, _call.status, _call.leader_id.is_not(None)]).where(
    _call.status.in_(list(CallStatus)), _within(_call.created_at)
)
_DECISION_TIME = _approval.closed_at - _approval.created_at
_DECIDED = _grouped(approvals, [report.OUTCOME, band_of(_DECISION_TIME)], _DECISION_TIME).where(
    _within(_approval.closed_at)
)
_FIRST_INCIDENTS = (
    scope.select(incidents, incidents.c.approval_id)
    .group_by(incidents.c.approval_id)
    .having(_within(sa.func.min(incidents.c.created_at)))
)
# Reaching for a forbidden tool or tenant after reading other people's words is how an injection shows.
_MISSED_BY_THE_CANARY = scope.select(runs, sa.func.count()).where(
    _within(_run.finished_at),
    _run.untrusted,
    _run.stop_reason.in_(
        [StopReason.UNKNOWN_TOOL, StopReason.TOOL_NOT_ALLOWLISTED, StopReason.CROSS_TENANT_DENIED]
    ),
    ~sa.exists().where(events.c.tenant == _run.tenant, events.c.run_id == _run.id, sa.text(INJECTION_EVENTS)),
)
_UNRULED = {CallStatus.DENIED: "deny", CallStatus.INVALID: "invalid"}
_BY_A_PERSON = (ApprovalStatus.APPROVED, ApprovalStatus.REJECTED, "edited")


def of_runs(tx: Transaction, since: int) -> Tally:
    tally: Tally = Counter()
    for row in tx.run(_FINISHED, since=since, until=END_OF_TIME):
        _add_runs(tally, *row)
    return tally


def of_runs_by_minute(tx: Transaction, since: int, until: int = END_OF_TIME) -> dict[int, Tally]:
    """Tally finished runs by the minute in which they finished."""
    minutes: dict[int, Tally] = defaultdict(Counter)
    for minute, *rest in tx.run(_FINISHED_BY_MINUTE, since=since, until=until):
        _add_runs(minutes[minute], *rest)
    return minutes


def of_calls(tx: Transaction, since: int, until: int = END_OF_TIME, *, is_final: bool) -> Tally:
    """Tally calls, their approvals, and flagged injections.

    A late result can overturn a write that was sent and has failed. So that no counter goes down when one
    does, such a failure is counted only when `is_final` is set, as it is for a rollup.
    """
    tally: Tally = Counter()
    period = {"since": since, "until": until}
    tools = tx.run(_TOOLS).scalars().all()
    for tool, verdict, status, was_sent, count in tx.run(_CLOSED, tools=tools, **period):
        if is_final or not (was_sent and status is CallStatus.FAILED):
            tally[TallyKey(Measure.CALLS, (tool, verdict or NO_VERDICT, status.value))] += count
    for verdict, status, repeats, count in tx.run(_PROPOSED, **period):
        ruling = verdict or ("replayed" if repeats else _UNRULED.get(status, "dropped"))
        tally[TallyKey(Measure.PROPOSALS, (ruling,))] += count
    for outcome, band, count, time in tx.run(_DECIDED, **period):
        tally[TallyKey(Measure.APPROVALS, (outcome,))] += count
        if outcome in _BY_A_PERSON:
            tally[TallyKey(Measure.DECISION_BANDS, (band,))] += count
            tally[TallyKey(Measure.DECISION_TIME)] += max(int(time), 0)
    tally[TallyKey(Measure.INCIDENTS)] += len(tx.run(_FIRST_INCIDENTS, **period).all())
    tally[TallyKey(Measure.INJECTIONS)] += report.injections_flagged(tx, Period(since, until))
    tally[TallyKey(Measure.MISSED_CANARIES)] += tx.run(_MISSED_BY_THE_CANARY, **period).scalar_one()
    return +tally


def histogram(tally: Tally, bands: Measure, time: Measure) -> Histogram:
    return Histogram([tally[TallyKey(bands, (band,))] for band in BANDS], tally[TallyKey(time)] / 1000)


def _add_runs(
    tally: Tally, reason: StopReason, is_question: bool, band: str, count: int, time: int, *sums: int
) -> None:
    tally[TallyKey(Measure.RUNS, (reason.value,))] += count
    if is_question:  # nobody waits for an outside agent's session to end, so its length is no latency
        tally[TallyKey(Measure.RUN_BANDS, (band,))] += count
        tally[TallyKey(Measure.RUN_TIME)] += max(int(time), 0)
    measures = (Measure.STEPS, Measure.SPEND, Measure.MODEL_REQUESTS)
    for measure, amount in zip(measures, sums, strict=True):
        tally[TallyKey(measure)] += max(int(amount), 0)
