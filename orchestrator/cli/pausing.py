"""`sayso pause` and `sayso resume`."""

from orchestrator.cli.session import choose_tenant, open_runtime
from orchestrator.cli.terminal import show
from workers.pausing import paused_now, set_paused


def switch(tenant: str | None, tool: str | None, *, paused: bool) -> None:
    with open_runtime() as runtime:
        tenant = choose_tenant(runtime, tenant)
        set_paused(runtime, tenant, tool, paused=paused, by="(command line)")
        held = [each.tool or "the whole tenant" for each in paused_now(runtime, tenant)]
    show(f"Paused in {tenant}: {', '.join(held) or 'nothing'}.")
