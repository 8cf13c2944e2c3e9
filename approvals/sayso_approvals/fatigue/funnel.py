"""What became of the calls that planners proposed.

Each call is counted once, on the day it was proposed: by its approval if it has one, and otherwise by
its verdict. So the stages add up even while calls are being added.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, Field

from sayso.db import scope
from sayso.db.tables import DAY_MS, INJECTION_EVENTS, calls, events
from sayso.db.transaction import Transaction
from sayso.models.states import CallStatus
from sayso_approvals.fatigue.tables import incidents
from sayso_approvals.store import ApprovalStatus, approvals

Key = TypeVar("Key")


class Funnel(BaseModel):
    proposed: int = Field(
        0, description="allowed + denied + replayed + invalid + dropped + never_shown + escalated."
    )
    allowed: int = Field(0, description="The gate let it through with no ask.")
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
    unknown_outcome: int = 0
    repeat: int = 0
    fallback: int = 0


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
        """Implied by `on`, and lets an index of days skip the others."""
        if self.since is not None:
            yield column >= sa.literal(self.since // DAY_MS, sa.BigInteger)
        if self.until is not None:
            yield column <= sa.literal(self.until // DAY_MS, sa.BigInteger)


class Cell(NamedTuple):
    day: int
    tool: str
    rule: str | None
    stage: str
    calls: int
    cause: str | None = None
    """Only for asks that somebody was shown."""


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


def count(tx: Transaction, period: Period, tool: str | None = None, rule: str | None = None) -> list[Cell]:
    def counted(table: sa.Table, *keys: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
        row = table.c
        columns = (row.day, row.tool, row.rule, *keys)
        named = [column == name for column, name in ((row.tool, tool), (row.rule, rule)) if name is not None]
        query = scope.select(table, *columns, sa.func.count())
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
    return cells


def total(cells: Iterable[Cell]) -> Funnel:
    figures: Counter[str] = Counter()
    for cell in cells:
        figures[cell.stage] += cell.calls
        if cell.stage != "incidents":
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
