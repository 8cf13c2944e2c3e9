"""Counts the things that need an operator's attention."""

from typing import NamedTuple

import sqlalchemy as sa

from sayso.config.model import Tenant
from sayso.db import Transaction, agent_switches, outbox, pauses, pins, scope, tables
from sayso.models import CallStatus, StopReason
from sayso_approvals import incidents
from sayso_approvals.fatigue import confirmation
from sayso_memory.tables import conflict_facts, conflicts, facts
from sayso_orchestrator.metrics import rollups


class Attention(NamedTuple):
    counts: dict[str, int]
    stopped_since: int
    """The two counts of runs cover those that finished from this time on, about a day ago."""


_UNKNOWN = scope.select(tables.calls, sa.func.count()).where(
    tables.calls.c.status == sa.literal(CallStatus.UNKNOWN.value, literal_execute=True)
)
_UNDELIVERABLE = scope.select(tables.outbox, sa.func.count()).where(outbox.UNDELIVERABLE)
_LIVE_SIDES = (
    sa.select(sa.func.count(conflict_facts.c.side.distinct()))
    .join(facts, facts.c.id == conflict_facts.c.fact_id)
    .where(conflict_facts.c.conflict_id == conflicts.c.id)
    .where(facts.c.ending.is_(None), facts.c.valid_until > tables.NOW)
    .scalar_subquery()
)
# One whose facts have expired is not closed yet, but leaves nothing to settle.
_OPEN_CONFLICTS = scope.select(conflicts, sa.func.count()).where(
    conflicts.c.closed_at.is_(None), sa.case((conflicts.c.reported.is_(None), 2), else_=1) <= _LIVE_SIDES
)


def read(tx: Transaction, tenant: Tenant) -> Attention:
    """Count what needs an operator, leaving out tools and agents that are no longer configured."""
    day = rollups.history(tx, rollups.TimeRange.DAY).total
    pinned = pins.of_tools(tx, tenant, tenant.tools).values()
    counts = {
        "unknown_outcomes": tx.run(_UNKNOWN).scalar_one(),
        "pauses": len(pauses.all_of(tx)),
        "changed_contracts": sum(pin.offered is not None for pin in pinned),
        "undeliverable_messages": tx.run(_UNDELIVERABLE).scalar_one(),
        "memory_conflicts": tx.run(_OPEN_CONFLICTS).scalar_one(),  # also those that the reader may not see
        "switched_agents": len(agent_switches.switched(tx).keys() & tenant.agents.keys()),
        "incidents": incidents.count_unreviewed(tx),
        "tired_approvers": len(confirmation.flagged(tx, tenant)),
        "provider_blocked": day.stop_reasons.get(StopReason.PROVIDER_BLOCKED, 0),
        "too_many_denials": day.stop_reasons.get(StopReason.TOO_MANY_DENIALS, 0),
    }
    return Attention(counts, day.start)
