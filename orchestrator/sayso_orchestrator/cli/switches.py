"""`sayso pause`, `sayso resume` and `sayso fallback`."""

from typing import Annotated

import typer

from sayso.db.actions import COMMAND_LINE
from sayso.errors import BadInput
from sayso.times import local_time
from sayso_orchestrator.api.operations import fallbacks_now, set_switched
from sayso_orchestrator.cli.options import TenantOption
from sayso_orchestrator.cli.session import choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import show
from sayso_workers.pausing import paused_now, set_paused

OneTool = Annotated[
    str | None, typer.Option(help="Only this tool's calls. By default, all of the tenant's work.")
]
EveryTenant = Annotated[
    bool, typer.Option("--all", help="Every tenant, for example after restoring a backup.")
]


def pause(tenant_id: TenantOption = None, tool: OneTool = None, every: EveryTenant = False) -> None:
    _switch_pause(tenant_id, tool, every=every, paused=True)


def resume(tenant_id: TenantOption = None, tool: OneTool = None, every: EveryTenant = False) -> None:
    _switch_pause(tenant_id, tool, every=every, paused=False)


def _switch_pause(tenant_id: str | None, tool: str | None, *, every: bool, paused: bool) -> None:
    if every and (tenant_id is not None or tool is not None):
        raise BadInput("--all means every tenant as a whole, so it takes no --tenant or --tool.")
    with open_runtime() as runtime:
        for name in runtime.config.tenants if every else [choose_tenant(runtime, tenant_id)]:
            set_paused(runtime, name, tool, paused=paused, by=COMMAND_LINE)
            names = [pause.tool or "the whole tenant" for pause in paused_now(runtime, name)]
            show(f"Paused in {name}: {', '.join(names) or 'nothing'}.")


def switch_fallback(
    agent: Annotated[
        str | None, typer.Argument(help="The agent to switch. Without it, only show the state of each agent.")
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Switch back from the fallback to the agent.")] = False,
    tenant_id: TenantOption = None,
) -> None:
    if agent is None and off:
        raise BadInput("Name the agent to bring back.")
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        if agent is not None:
            set_switched(runtime, tenant_id, agent, switched=not off, by=COMMAND_LINE)
        views, zone = fallbacks_now(runtime, tenant_id), runtime.config.tenants[tenant_id].timezone
    for view in views:
        if view.switched_at:
            cause = view.switched_by or "its own violations"
            since = f"since {local_time(view.switched_at, zone)}, by {cause}"
            show(f"{view.agent}: switched to {view.workflow or 'nothing'} {since}")
        else:
            show(f"{view.agent}: in use, with {view.workflow} as its fallback")
    if not views:
        show(f"No agent in {tenant_id} has a fallback.")
