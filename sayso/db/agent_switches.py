"""Which agents have been switched to their fallback, and how close the others are to it."""

from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import NOW, standings
from sayso.db.transaction import Transaction


@dataclass(frozen=True)
class AgentSwitch:
    agent: str
    switched_at: int
    switched_by: str | None
    """None when its own violations did it."""


_row = standings.c
_THIS = _row.agent == sa.bindparam("this_agent")
_COUNT = scope.Upsert(
    standings, ("agent",), new={"violations": 1}, existing={"violations": _row.violations + 1}
)
_ENSURE = scope.Upsert(standings, ("agent",), new={"violations": 0}, existing={"violations": _row.violations})
_VIOLATIONS = scope.select(standings, _row.violations).where(_THIS)
_FORGIVE = scope.delete(standings).where(_THIS, _row.switched_at.is_(None))
_SWITCH = (
    scope.update(standings)
    .where(_THIS, _row.switched_at.is_(None))
    .values(switched_at=NOW, switched_by=sa.bindparam("by"))
)
_SWITCHED = (
    scope.select(standings, _row.agent, _row.switched_at, _row.switched_by)
    .where(_row.switched_at.is_not(None))
    .order_by(_row.agent)
)


def count_violation(tx: Transaction, agent: str) -> int:
    """Return how many that makes in a row."""
    tx.run(_COUNT, agent=agent)
    return int(tx.run(_VIOLATIONS, this_agent=agent).scalar_one())


def forgive(tx: Transaction, agent: str) -> None:
    """End its run of violations. A switch stays."""
    tx.run(_FORGIVE, this_agent=agent)


def switch(tx: Transaction, agent: str, by: str | None) -> bool:
    """Return whether it had not been switched before."""
    tx.run(_ENSURE, agent=agent)
    return bool(tx.run(_SWITCH, this_agent=agent, by=by).rowcount)


def restore(tx: Transaction, agent: str) -> None:
    tx.run(scope.delete(standings).where(_THIS), this_agent=agent)


def switched(tx: Transaction) -> dict[str, AgentSwitch]:
    return {row.agent: AgentSwitch(*row) for row in tx.run(_SWITCHED)}
