"""The audit trail: names, verdicts, counts and salted digests, chained by hash within a run."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.runs import Run
from sayso.db.scope import Transaction
from sayso.db.tables import events
from sayso.jsondata import JsonObject, canonical


class EventType(StrEnum):
    RUN_STARTED = auto()
    CONTEXT_COMPOSED = auto()
    MEMORY_RETRIEVED = auto()
    MEMORY_REJECTED = auto()
    MEMORY_WRITTEN = auto()
    CALL_PROPOSED = auto()
    PROPOSAL_REFUSED = auto()
    POLICY_DENIED = auto()
    HOOK_REMARKED = auto()
    APPROVAL_REQUESTED = auto()
    APPROVAL_VOTED = auto()
    APPROVAL_EDITED = auto()
    APPROVAL_REMINDED = auto()
    APPROVAL_ESCALATED = auto()
    APPROVAL_DECIDED = auto()
    DECISION_REFUSED = auto()
    READING_REFUSED = auto()
    PRECHECK = auto()
    WRITE_STARTED = auto()
    TOOL_OBSERVATION = auto()
    IDEMPOTENT_REPLAY = auto()
    OUTCOME_UNKNOWN = auto()
    LOOKUP = auto()
    INJECTION_FLAGGED = auto()
    INCIDENT_REPORTED = auto()
    REQUESTER_SLOWED = auto()
    ANSWER_REFUSED = auto()
    HANDOFF = auto()
    ROLLBACK = auto()
    AGENT_SWITCHED_OFF = auto()
    STOP = auto()
    CONTENT_ERASED = auto()


@dataclass(frozen=True)
class Event:
    seq: int
    type: str
    at: int
    data: JsonObject
    hash: str


_INSERT = scope.prepared(scope.insert(events))
_AFTER = (
    scope.select(events, events.c.seq, events.c.type, events.c.at, events.c.data, events.c.hash)
    .where(events.c.run_id == sa.bindparam("run_id"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
)


def chain(run: Run, kind: EventType, at: int, data: JsonObject) -> Event:
    """Make the run's next event, and move the head of its chain there."""
    run.last_seq += 1
    run.last_hash = link(run.tenant, run.id, run.last_hash, run.last_seq, kind, at, data)
    return Event(run.last_seq, kind.value, at, data, run.last_hash)


def insert(tx: Transaction, run_id: str, new: Sequence[Event]) -> None:
    tx.run_each(_INSERT, [{"run_id": run_id, **vars(event)} for event in new])


def of_run(tx: Transaction, run_id: str, *, after: int = 0, limit: int | None = None) -> list[Event]:
    query = _AFTER if limit is None else _AFTER.limit(limit)
    return [Event(*row) for row in tx.run(query, run_id=run_id, after=after)]


def link(tenant_id: str, run_id: str, previous: str, seq: int, kind: str, at: int, data: JsonObject) -> str:
    return hashlib.sha256(canonical([previous, tenant_id, run_id, seq, kind, at, data]).encode()).hexdigest()
