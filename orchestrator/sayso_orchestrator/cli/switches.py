"""`sayso pause`, `sayso resume` and `sayso fallback`."""

from sayso.db.actions import COMMAND_LINE
from sayso.errors import BadInput
from sayso_orchestrator.api.operations import fallbacks_now, set_switched
from sayso_orchestrator.cli.session import choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import show
from sayso_workers.pausing import paused_now, set_paused


def switch_pause(tenant_id: str | None, tool: str | None, *, every: bool, paused: bool) -> None:
    if every and (tenant_id is not None or tool is not None):
        raise BadInput("--all means every tenant as a whole, so it takes no --tenant or --tool.")
    with open_runtime() as runtime:
        for name in runtime.config.tenants if every else [choose_tenant(runtime, tenant_id)]:
            set_paused(runtime, name, tool, paused=paused, by=COMMAND_LINE)
            names = [pause.tool or "the whole tenant" for pause in paused_now(runtime, name)]
            show(f"Paused in {name}: {', '.join(names) or 'nothing'}.")


def switch_fallback(tenant_id: str | None, agent: str | None, *, switched: bool) -> None:
    if agent is None and not switched:
        raise BadInput("Name the agent to bring back.")
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        if agent is not None:
            set_switched(runtime, tenant_id, agent, switched=switched, by=COMMAND_LINE)
        views = fallbacks_now(runtime, tenant_id)
    for view in views:
        if view.switched_at:
            cause = view.switched_by or "its own violations"
            since = f"since {view.switched_at:%Y-%m-%d %H:%M} UTC, by {cause}"
            show(f"{view.agent}: switched to {view.workflow or 'nothing'} {since}")
        else:
            show(f"{view.agent}: in use, with {view.workflow} as its fallback")
    if not views:
        show(f"No agent in {tenant_id} has a fallback.")
