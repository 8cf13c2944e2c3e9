"""The state of each schedule and trigger: its last run, its next tick, and whether it is paused."""

from dataclasses import dataclass, fields
from typing import Literal

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import automations
from sayso.db.transaction import Transaction

Kind = Literal["schedule", "trigger"]


@dataclass
class AutomationState:
    kind: Kind
    name: str
    timing: str | None = None
    """The cron expression and time zone that `next_at` was worked out from."""
    next_at: int | None = None
    last_run_id: str | None = None
    skipped_at: int | None = None
    """When a tick last started no run. The next run clears it."""
    skipped_because: str | None = None
    paused_by: str | None = None
    storage: str | None = None
    """The storage on which `next_at` was last seen to lie ahead."""


_row = automations.c
_THIS = sa.and_(_row.kind == sa.bindparam("this_kind"), _row.name == sa.bindparam("this_name"))
_ALL = scope.select(automations, *(_row[field.name] for field in fields(AutomationState)))
_LOCK = scope.Upsert(automations, ("kind", "name"), new={}, existing={"timing": _row.timing})
_ONE = _ALL.where(_THIS)
_SAVE = scope.update(automations).where(_THIS)


def all_of(tx: Transaction, kind: Kind) -> dict[str, AutomationState]:
    return {row.name: AutomationState(*row) for row in tx.run(_ALL.where(_row.kind == kind))}


def lock(tx: Transaction, kind: Kind, name: str) -> AutomationState:
    """Return the state, and keep others from changing it until the transaction ends."""
    tx.run(_LOCK, kind=kind, name=name)
    return AutomationState(*tx.run(_ONE, this_kind=kind, this_name=name).one())


def save(tx: Transaction, state: AutomationState) -> None:
    tx.run(_SAVE, this_kind=state.kind, this_name=state.name, **vars(state))
