"""Starts one run for each tick of a schedule.

Every step worker looks for due ticks. The commit that stores a run also moves its schedule on to the next
tick, under the schedule's lock. So a crash loses no tick, and two workers cannot both start one.

A tick that is overdue in a restored ledger may have run since the backup. Its run is given the storage of
the backup, so that its writes are in the same doubt as those of any run that was open there.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import structlog

from sayso.config.automations import next_tick
from sayso.config.model import Tenant
from sayso.db import Transaction, automations, runs
from sayso.db.automations import AutomationState
from sayso.errors import BacklogFull, BadInput
from sayso.models import Run
from sayso.runtime import Runtime
from sayso_orchestrator.automations.asking import asker_of, question_of
from sayso_orchestrator.runs.start import start_run

log = structlog.get_logger()

CHECK_SECONDS = 1


class _AlreadyHandled(Exception):
    """Another worker has dealt with the tick, or an operator has paused the schedule."""


def start_due_runs(runtime: Runtime, without_schedules: set[str]) -> None:
    """Do one round. `without_schedules` remembers the tenants that need no further query."""
    config = runtime.config
    # Half of a file that is being saved may hold half of a question, or lack a schedule.
    if runtime.live_config.write_delay(config):
        return
    for tenant_id, tenant in config.tenants.items():
        if tenant.schedules or tenant_id not in without_schedules:
            without_schedules.discard(tenant_id)
            _tend(runtime, tenant_id, tenant)
            if not tenant.schedules:
                without_schedules.add(tenant_id)


def timing_of(tenant: Tenant, name: str) -> str | None:
    schedule = tenant.schedules.get(name)
    return f"{schedule.cron} {tenant.timezone.key}" if schedule else None


def move_on(tx: Transaction, tenant: Tenant, state: AutomationState) -> None:
    """Save a locked schedule with its first tick after now, which passes over any that were missed."""
    schedule = tenant.schedules.get(state.name)
    next_at = next_tick(schedule.cron, tenant.timezone, tx.now()) if schedule else None
    automations.save(
        tx, replace(state, timing=timing_of(tenant, state.name), next_at=next_at, storage=tx.storage())
    )


def _tend(runtime: Runtime, tenant_id: str, tenant: Tenant) -> None:
    with runtime.ledger.read(tenant_id) as tx:
        states, now, storage = automations.all_of(tx, "schedule"), tx.now(), tx.storage()
    for name in {**states, **tenant.schedules}:
        state = states.get(name) or AutomationState("schedule", name)
        # A tick that finds the backlog full stays due, and is tried again in the next round.
        with suppress(_AlreadyHandled, BacklogFull):
            if state.timing != timing_of(tenant, name):
                with runtime.ledger.write(tenant_id) as tx:
                    _advance(tx, tenant, state, state)
            elif state.next_at is not None and state.next_at <= now and not state.paused_by:
                _tick(runtime, tenant_id, tenant, state)
            elif state.next_at is not None and state.next_at > now and state.storage != storage:
                with runtime.ledger.write(tenant_id) as tx:
                    _lock_unchanged(tx, state)
                    automations.save(tx, replace(state, storage=storage))


def _tick(runtime: Runtime, tenant_id: str, tenant: Tenant, seen: AutomationState) -> None:
    def note_run(tx: Transaction, run: Run) -> None:
        run.storage = seen.storage
        _advance(tx, tenant, seen, replace(seen, last_run_id=run.id, skipped_at=None, skipped_because=None))

    def skip(why: str) -> None:
        with runtime.ledger.write(tenant_id) as tx:
            _advance(tx, tenant, seen, replace(seen, skipped_at=seen.next_at, skipped_because=why))
        log.warning("a schedule's tick was skipped", tenant=tenant_id, schedule=seen.name, why=why)

    with runtime.ledger.read(tenant_id) as tx:
        is_open = _any_open(tx, [seen.last_run_id] if seen.last_run_id else [])
    if is_open:
        return skip("The last run was still open.")
    schedule = tenant.schedules[seen.name]
    question = replace(question_of(tenant, schedule), before_storing=note_run)
    try:
        start_run(runtime, asker_of(runtime, tenant_id, schedule), question)
    except BacklogFull:
        raise
    except BadInput as refusal:
        skip(str(refusal).partition("\n")[0])


def _advance(tx: Transaction, tenant: Tenant, seen: AutomationState, changed: AutomationState) -> None:
    _lock_unchanged(tx, seen)
    move_on(tx, tenant, changed)


def _lock_unchanged(tx: Transaction, seen: AutomationState) -> None:
    if automations.lock(tx, "schedule", seen.name) != seen:
        raise _AlreadyHandled


def _any_open(tx: Transaction, roots: Collection[str]) -> bool:
    """Whether a run is open, or one that took over from it, as after a handoff or a fallback."""
    family = [*runs.by_ids(tx, roots).values(), *runs.linked_to(tx, roots)]
    return not all(run.finished for run in family)
