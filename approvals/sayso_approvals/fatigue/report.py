"""The escalation report and its weekly digest: what became of the calls that planners proposed.

Each call is counted once, on the day it was proposed: by its approval if it has one, and otherwise by
its verdict. So the stages of the funnel add up even while calls are being added.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, Field

from sayso.config.model import Config, Fatigue
from sayso.config.values import milliseconds
from sayso.db import Transaction, jobs, outbox, runs, scope
from sayso.db.tables import DAY_MS, INJECTION_EVENTS, calls, events
from sayso.messages import Translator, translator_for
from sayso.models import Actor, CallStatus, Done, JobResult, Lease, Task, WaitFor
from sayso.runtime import Runtime
from sayso.slack.notices import body_of
from sayso.times import local_date, moment, optional_moment, start_of_day, utc_offsets
from sayso_approvals.fatigue import drills, stats
from sayso_approvals.fatigue.drills import DrillFigures
from sayso_approvals.fatigue.stats import ApproverStats, Period, Sign
from sayso_approvals.models import ApprovalStatus
from sayso_approvals.store import approvals, incidents

Key = TypeVar("Key")

_WITHOUT_A_RULING = {
    CallStatus.DENIED: "denied",
    CallStatus.INVALID: "invalid",
    CallStatus.REPLAYED: "replayed",
    CallStatus.FOLLOWING: "replayed",
}
_RULED = {"allow": "allowed", "deny": "denied"}
_call, _approval = calls.c, approvals.c
OUTCOME = sa.case(
    (_approval.asked_at.is_(None), sa.literal_column("'never_shown'")),
    (_approval.closed_at.is_(None), sa.literal_column("'pending'")),
    ((_approval.status == ApprovalStatus.APPROVED) & (_approval.edits > 0), sa.literal_column("'edited'")),
    else_=sa.type_coerce(_approval.status, sa.Text),
).label("outcome")
_HAS_INCIDENT = sa.exists().where(
    incidents.c.tenant == _approval.tenant, incidents.c.approval_id == _approval.id
)

_DIGEST_SUBJECT = "weekly"
_WEEK = timedelta(weeks=1)
_MOST_TOOLS = 5


class Funnel(BaseModel):
    proposed: int = Field(
        0, description="allowed + denied + replayed + invalid + dropped + never_shown + escalated."
    )
    allowed: int = Field(0, description="The gate let it through with no ask.")
    granted: int = Field(0, description="Of those allowed, the ones whose ask a grant answered.")
    denied: int = Field(0, description="The gate refused it.")
    replayed: int = Field(0, description="It repeated a known write, and got or awaits that one's result.")
    invalid: int = Field(0, description="Its arguments did not fit.")
    dropped: int = Field(0, description="It ended with no ruling, for any other reason.")
    never_shown: int = Field(0, description="An ask that has reached nobody, as when its precheck failed.")
    escalated: int = Field(0, description="approved + edited + rejected + expired + withdrawn + pending.")
    approved: int = Field(0, description="Approved as proposed.")
    edited: int = Field(0, description="Approved after an edit.")
    rejected: int = 0
    expired: int = 0
    withdrawn: int = Field(0, description="Shown, and closed before a decision.")
    pending: int = Field(0, description="Still open.")
    incidents: int = Field(0, description="Approved or edited calls with at least one incident report.")


class AsksByCause(BaseModel):
    """What first made each call an ask. They add up to `escalated`."""

    rule: int = 0
    default: int = 0
    hook: int = 0
    provenance: int = 0
    intent: int = 0
    unknown_outcome: int = 0
    repeat: int = 0
    fallback: int = 0


class Cell(NamedTuple):
    day: int
    tool: str
    rule: str | None
    stage: str
    calls: int
    cause: str | None = None
    """Only for asks that somebody was shown."""


def _unarchived(tx: Transaction, period: Period) -> Period:
    """Leave out the time of archived runs. Their asks stay and their reads do not, which skews any share."""
    return Period(max(period.since or 0, runs.archived_until(tx) or 0) or period.since, period.until)


def count(
    tx: Transaction, period: Period, tool: str | None = None, rule: str | None = None, zone: tzinfo = UTC
) -> list[Cell]:
    now, period = tx.now(), _unarchived(tx, period)
    offsets = utc_offsets(zone, min(max(period.since or 0, 0), now), now)

    def counted(table: sa.Table, *keys: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
        row = table.c
        columns = (_local_day(table, offsets), row.tool, row.rule, *keys)
        named = [column == name for column, name in ((row.tool, tool), (row.rule, rule)) if name is not None]
        query = scope.select_real(table, *columns, sa.func.count())
        return query.where(*period.on(row.created_at), *named).group_by(*columns)

    with tx.reading_indexes():
        groups = tx.run(counted(calls, _call.verdict, _call.status).where(*period.days(_call.day))).all()
    cells = [
        Cell(day, name, ruled_by, _RULED.get(verdict) or _WITHOUT_A_RULING.get(status, "dropped"), number)
        for day, name, ruled_by, verdict, status, number in groups
        if verdict != "ask"
    ]
    for day, name, ruled_by, outcome, cause, number in tx.run(counted(approvals, OUTCOME, _approval.cause)):
        cells.append(Cell(day, name, ruled_by, outcome, number, None if outcome == "never_shown" else cause))
    for day, name, ruled_by, number in tx.run(counted(approvals).where(_HAS_INCIDENT)):
        cells.append(Cell(day, name, ruled_by, "incidents", number))
    granted = counted(calls, _call.verdict).where(_call.grant_id.is_not(None))
    for day, name, ruled_by, verdict, number in tx.run(granted):
        cells.append(Cell(day, name, ruled_by, "granted", number))
        if verdict == "ask":  # it had a precheck, and so an approval that nobody was shown
            cells.append(Cell(day, name, ruled_by, "allowed", number))
            cells.append(Cell(day, name, ruled_by, "never_shown", -number))
    return cells


def _local_day(table: sa.Table, offsets: list[tuple[int, int]]) -> sa.ColumnElement[Any]:
    """Return a row's day since 1970 in a zone. In UTC it is a stored column, which is quicker to group by."""
    if not any(offset for _, offset in offsets):
        return table.c.day
    (_, first), *later = offsets
    cases = " ".join(f"WHEN created_at >= {since} THEN {offset}" for since, offset in reversed(later))
    offset = f"CASE {cases} ELSE {first} END" if later else first
    return sa.literal_column(f"(created_at + {offset}) / {DAY_MS}", sa.BigInteger)


def total(cells: Iterable[Cell]) -> Funnel:
    figures: Counter[str] = Counter()
    for cell in cells:
        figures[cell.stage] += cell.calls
        if cell.stage not in ("incidents", "granted"):
            figures["proposed"] += cell.calls
        if cell.cause:
            figures["escalated"] += cell.calls
    return Funnel(**figures)


def grouped(cells: Iterable[Cell], key: Callable[[Cell], Key]) -> dict[Key, Funnel]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return {name: total(group) for name, group in groups.items()}


def asks_by_cause(cells: Iterable[Cell]) -> AsksByCause:
    by_cause = grouped(cells, lambda cell: cell.cause)
    return AsksByCause(**{cause: funnel.escalated for cause, funnel in by_cause.items() if cause})


def injections_flagged(tx: Transaction, period: Period) -> int:
    query = scope.select(events, sa.func.count()).where(sa.text(INJECTION_EVENTS), *period.on(events.c.at))
    return int(tx.run(query).scalar_one())


class Approver(ApproverStats):
    person: str
    votes: int = Field(description="All of theirs in the period.")
    signs: list[Sign] = Field(description="The thresholds that they pass now, whatever the period.")


class ToolFunnel(Funnel):
    tool: str


class RuleFunnel(Funnel):
    rule: str | None = Field(description="Null for the calls that no rule decided.")


class DayFunnel(Funnel):
    day: date = Field(description="In the tenant's time zone.")


class EscalationReport(BaseModel):
    """Only `ops` gets more than `approvers`, `drills` and `acting`."""

    funnel: Funnel | None = None
    asks_by_cause: AsksByCause | None = None
    injection_flagged: int | None = Field(None, description="In the period, whatever the tool or rule.")
    archived_until: datetime | None = Field(
        None, description="If the period has archived runs: the funnel counts only from this time on."
    )
    by_tool: list[ToolFunnel] | None = None
    by_rule: list[RuleFunnel] | None = None
    by_day: list[DayFunnel] | None = None
    approvers: list[Approver] = Field(description="In the period, whatever the tool or rule.")
    drills: DrillFigures | None = Field(
        description="In the period, whatever the tool or rule. Null unless the tenant has drills on."
    )
    acting: bool = Field(
        description="Whether the tenant has a `fatigue` section, so that signs are acted on."
    )


def report_for(
    runtime: Runtime, reader: Actor, period: Period, tool: str | None, rule: str | None
) -> EscalationReport:
    tenant = runtime.config.tenants[reader.tenant_id]
    limits = tenant.fatigue
    with runtime.ledger.read(reader.tenant_id) as tx:
        only = None if reader.is_ops else reader.person
        approvers = _approvers(tx, period, limits or Fatigue(), only)
        drilled = drills.figures(tx, period, only) if limits and limits.drills else None
        if not reader.is_ops:
            return EscalationReport(approvers=approvers, drills=drilled, acting=limits is not None)
        counted = _unarchived(tx, period)
        cells, flagged = count(tx, counted, tool, rule, tenant.timezone), injections_flagged(tx, counted)
    by_tool, by_rule, days = (grouped(cells, attrgetter(key)) for key in ("tool", "rule", "day"))
    tools = [ToolFunnel(tool=key, **vars(funnel)) for key, funnel in by_tool.items()]
    rules = [RuleFunnel(rule=key, **vars(funnel)) for key, funnel in by_rule.items()]
    return EscalationReport(
        funnel=total(cells),
        archived_until=None if counted == period else optional_moment(counted.since),
        asks_by_cause=asks_by_cause(cells),
        injection_flagged=flagged,
        by_tool=sorted(tools, key=lambda match: (-match.escalated, match.tool)),
        by_rule=sorted(rules, key=lambda match: (-match.escalated, match.rule or "")),
        by_day=[DayFunnel(day=moment(day * DAY_MS).date(), **vars(days[day])) for day in sorted(days)],
        approvers=approvers,
        drills=drilled,
        acting=limits is not None,
    )


def _approvers(tx: Transaction, period: Period, limits: Fatigue, only: str | None) -> list[Approver]:
    since, approvers = tx.now() - milliseconds(limits.window), []
    covers_the_window = period.until is None and (period.since or 0) <= since
    for person, votes in stats.votes_by_person(tx, period, only).items():
        sample = stats.sample_of(tx, person, period)
        latest = sample if covers_the_window else stats.sample_of(tx, person, Period(since))
        signs = stats.signs_in([vote for vote in latest if vote.at >= since], limits)
        measured = stats.stats_of(sample, limits)
        approvers.append(Approver(person=person, votes=votes, signs=signs, **vars(measured)))
    return approvers


def post_digest(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    """Post last week's digest once, with nobody's own figures, and wait for next Monday."""
    config, tenant_id = runtime.config, lease.tenant_id
    if (channel := _channel_of(config, tenant_id)) is None:
        return Done()
    zone = config.tenants[tenant_id].timezone
    today = local_date(lease.claimed_at, zone)
    monday = today - timedelta(days=today.weekday())
    # The key is the same in every zone, so a change of zone posts no week twice.
    key, words = f"digest:{start_of_day(monday, UTC)}", None
    with runtime.ledger.snapshot(tenant_id) as reading:
        if outbox.get(reading, key) is None:
            words = _digest_text(reading, translator_for(config, tenant_id), monday - _WEEK, zone)
    if words:
        outbox.put(tx, key, outbox.Address(channel), body_of(words))
    return WaitFor(max(start_of_day(monday + _WEEK, zone) - tx.now(), 0) / 1000)


def start_digests(runtime: Runtime, started: dict[str, str | None]) -> None:
    """Schedule the digest of each tenant whose channel has changed since this process last looked."""
    config = runtime.config
    for tenant_id in config.tenants.keys() | started.keys():
        if started.get(tenant_id) != (channel := _channel_of(config, tenant_id)):
            with runtime.ledger.write(tenant_id) as tx:
                jobs.schedule(tx, Task.POST_DIGEST, _DIGEST_SUBJECT)
            started[tenant_id] = channel


def _channel_of(config: Config, tenant_id: str) -> str | None:
    tenant = config.tenants.get(tenant_id)
    return tenant.fatigue.digest_channel if config.slack and tenant and tenant.fatigue else None


def _digest_text(tx: Transaction, say: Translator, monday: date, zone: tzinfo) -> str | None:
    """Write a week's digest, or return None if it had no calls."""
    week = Period(start_of_day(monday, zone), start_of_day(monday + _WEEK, zone))
    if not (cells := count(tx, week)):
        return None
    funnel = total(cells)
    other = funnel.replayed + funnel.invalid + funnel.dropped + funnel.never_shown
    lines = [
        say("digest_title", tenant=tx.tenant_id, monday=monday),
        say("digest_calls", **vars(funnel), other=other),
        say("digest_asks", **vars(funnel)),
        say("digest_causes", **vars(asks_by_cause(cells))),
        say("digest_warnings", incidents=funnel.incidents, flagged=injections_flagged(tx, week)),
    ]
    tools = grouped(cells, lambda cell: cell.tool)
    asked = sorted((-funnel.escalated, tool) for tool, funnel in tools.items() if funnel.escalated)
    lines += [say("digest_tool", tool=tool, **vars(tools[tool])) for _, tool in asked[:_MOST_TOOLS]]
    return "\n".join(lines)
