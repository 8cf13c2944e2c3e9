"""Lists a tenant's schedules and triggers for its operators, and pauses one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sayso.config.automations import Automation, next_tick
from sayso.config.model import Tenant
from sayso.db import Transaction, actions, automations, runs
from sayso.db.actions import ActionType
from sayso.db.automations import AutomationState, Kind
from sayso.errors import NotFound
from sayso.models import Actor, Run
from sayso.runtime import Runtime
from sayso_orchestrator.automations.schedules import move_on, timing_of


@dataclass(frozen=True)
class AutomationView:
    settings: Automation
    state: AutomationState
    last_run: Run | None


def views_of(tx: Transaction, tenant: Tenant, kind: Kind) -> list[AutomationView]:
    states = automations.all_of(tx, kind)
    last_runs = runs.by_ids(tx, [state.last_run_id for state in states.values() if state.last_run_id])
    views = []
    for name, settings in _configured(tenant, kind).items():
        state = states.get(name) or AutomationState(kind, name)
        if kind == "schedule" and state.timing != timing_of(tenant, name):  # no worker has seen it yet
            state.next_at = next_tick(tenant.schedules[name].cron, tenant.timezone, tx.now())
        views.append(AutomationView(settings, state, last_runs.get(state.last_run_id or "")))
    return views


def set_paused(runtime: Runtime, operator: Actor, kind: Kind, name: str, *, paused: bool) -> None:
    """Pause or resume. A schedule that is resumed begins with its next tick."""
    tenant = runtime.config.tenants[operator.tenant_id]
    if name not in _configured(tenant, kind):
        raise NotFound(f"There is no such {kind}.")
    with runtime.ledger.write(operator.tenant_id) as tx:
        state = automations.lock(tx, kind, name)
        if paused == bool(state.paused_by):
            return
        state = replace(state, paused_by=operator.person if paused else None)
        if kind == "schedule":
            move_on(tx, tenant, state)
        else:
            automations.save(tx, state)
        action = ActionType.AUTOMATION_PAUSED if paused else ActionType.AUTOMATION_RESUMED
        actions.record(tx, action, by=operator.person, kind=kind, name=name)


def _configured(tenant: Tenant, kind: Kind) -> Mapping[str, Automation]:
    return tenant.schedules if kind == "schedule" else tenant.triggers
