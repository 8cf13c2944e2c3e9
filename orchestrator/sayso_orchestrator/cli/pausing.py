"""`sayso pause` and `sayso resume`."""

from sayso.db.actions import COMMAND_LINE
from sayso.errors import BadInput
from sayso_orchestrator.cli.session import choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import show
from sayso_workers.pausing import paused_now, set_paused


def switch(tenant_id: str | None, tool: str | None, *, every: bool, paused: bool) -> None:
    if every and (tenant_id is not None or tool is not None):
        raise BadInput("--all means every tenant as a whole, so it takes no --tenant or --tool.")
    with open_runtime() as runtime:
        for name in runtime.config.tenants if every else [choose_tenant(runtime, tenant_id)]:
            set_paused(runtime, name, tool, paused=paused, by=COMMAND_LINE)
            held = [each.tool or "the whole tenant" for each in paused_now(runtime, name)]
            show(f"Paused in {name}: {', '.join(held) or 'nothing'}.")
