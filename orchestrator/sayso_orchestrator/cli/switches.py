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
            held = [each.tool or "the whole tenant" for each in paused_now(runtime, name)]
            show(f"Paused in {name}: {', '.join(held) or 'nothing'}.")


def switch_fallback(tenant_id: str | None, agent: str | None, *, switched: bool) -> None:
    if agent is None and not switched:
        raise BadInput("Name the agent to bring back.")
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        if agent is not None:
            set_switched(runtime, tenant_id, agent, switched=switched, by=COMMAND_LINE)
        listed = fallbacks_now(runtime, tenant_id)
    for each in listed:
        if each.switched_at:
            cause = each.switched_by or "its own violations"
            since = f"since {each.switched_at:%Y-%m-%d %H:%M} UTC, by {cause}"
            show(f"{each.agent}: switched to {each.workflow or 'nothing'} {since}")
        else:
            show(f"{each.agent}: in use, with {each.workflow} as its fallback")
    if not listed:
        show(f"No agent in {tenant_id} has a fallback.")
